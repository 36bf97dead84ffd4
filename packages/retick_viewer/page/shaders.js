// Every body is one instanced quad. An orthographic view shows a capsule as a stadium, so its
// outline, shading and depth are all worked out per pixel.

const VIEW = `#version 300 es
uniform mat3 turn;
uniform vec3 centre;
uniform vec3 lens; // pixels to a unit, and half of the canvas
uniform float depth;
vec3 seen(vec3 point) { return (point - centre) * turn; }
vec4 placed(vec2 pixel, float z) { return vec4(pixel / lens.yz, -z / depth, 1.0); }
vec2 corner() { return vec2(gl_VertexID & 1, gl_VertexID >> 1); }
`;
const PIXEL = `#version 300 es
precision highp float;
out vec4 shown;
`;

export const BODY = [
  `${VIEW}
  layout(location = 0) in vec3 middle;
  layout(location = 1) in vec3 axis;
  layout(location = 2) in float radius;
  layout(location = 3) in vec4 colour;
  out vec2 local;
  flat out vec4 tint;
  flat out vec2 size;
  flat out vec3 depths;
  void main() {
    vec3 at = seen(middle), way = axis * turn;
    size = vec2(length(way.xy) * lens.x, max(radius * lens.x, 0.8));
    vec2 along = size.x > 1e-3 ? normalize(way.xy) : vec2(1.0, 0.0);
    tint = vec4(colour.rgb, floor(colour.a * 255.0 + 0.5));
    local = (corner() * 2.0 - 1.0) * (vec2(size.x + size.y, size.y) + (tint.a > 0.0 ? 7.0 : 0.0));
    depths = vec3(at.z, size.x > 1e-3 ? way.z / size.x : 0.0, radius) / depth;
    gl_Position = placed(at.xy * lens.x + along * local.x + vec2(-along.y, along.x) * local.y, 0.0);
  }`,
  `${PIXEL}
  uniform bool arrow;
  in vec2 local;
  flat in vec4 tint;
  flat in vec2 size;
  flat in vec3 depths;
  void main() {
    float spine = clamp(local.x, -size.x, size.x);
    vec2 offset = (local - vec2(spine, 0.0)) / size.y;
    float beyond = (length(offset) - 1.0) * size.y;
    bool inside = beyond <= 0.0;
    if (arrow && size.x > 1.5) {
      float t = local.x / size.x, side = abs(offset.y);
      inside = side <= (1.0 - t) / 2.0 && t >= -0.5 - side / 2.0 && side <= 1.0;
    }
    float height = sqrt(max(1.0 - dot(offset, offset), 0.0));
    gl_FragDepth = 0.5 - 0.5 * (depths.x + depths.y * spine + depths.z * height);
    if (inside) {
      shown = vec4(tint.rgb * (arrow || size.y < 2.0 ? 1.0 : 0.55 + 0.5 * height), 1.0);
    } else if (tint.a > 0.0 && beyond > 1.5 && beyond < 3.5) {
      shown = tint.a > 1.5 ? vec4(0.0, 0.0, 0.0, 1.0) : vec4(1.0, 0.0, 1.0, 1.0);
      gl_FragDepth = 0.0;
    } else {
      discard;
    }
  }`,
];

export const SHEET = [
  `${VIEW}
  uniform vec3 origin, across, up;
  out vec2 place;
  void main() {
    place = corner();
    gl_Position = placed(seen(origin + across * place.x + up * place.y).xy * lens.x, 0.0);
  }`,
  `${PIXEL}
  uniform sampler2D image;
  in vec2 place;
  void main() { shown = texture(image, place); }`,
];

export const WALL = [
  `${VIEW}
  layout(location = 0) in vec3 point;
  void main() { gl_Position = placed(seen(point).xy * lens.x, 0.0); }`,
  `${PIXEL}
  void main() { shown = vec4(0.2, 0.2, 0.2, 1.0); }`,
];
