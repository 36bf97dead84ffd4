// One world on one canvas: drawing it, moving the camera, and finding the body under a click.

import { dot } from "./camera.js";
import { BODY, SHEET, WALL } from "./shaders.js";

const STRIDE = 7; // floats to a body: its centre, axis and radius
const ARROW = 1;
const CLICK_PIXELS = 5;

function link(gl, sources) {
  const program = gl.createProgram();
  [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((kind, index) => {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, sources[index]);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    throw new Error(gl.getAttachedShaders(program).map((s) => gl.getShaderInfoLog(s)).join(""));
  }
  return program;
}

export class Pane {
  constructor(parent, camera, { moved, picked }) {
    const box = parent.appendChild(document.createElement("div"));
    box.className = "pane";
    this.canvas = box.appendChild(document.createElement("canvas"));
    this.title = box.appendChild(document.createElement("span"));
    this.camera = camera;
    const gl = (this.gl = this.canvas.getContext("webgl2", { antialias: false }));
    if (!gl) {
      throw new Error("This browser has no WebGL 2. Turn it on, or use retick render.");
    }
    [this.body, this.sheet, this.wall] = [BODY, SHEET, WALL].map((sources) => link(gl, sources));
    this.buffers = [gl.createBuffer(), gl.createBuffer()];
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) {
      gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
    }
    this.listen(moved, picked);
  }

  // `array(Type, offset, length)` reads the message that `state` came in.
  show(state, array) {
    this.state = state;
    this.array = array;
    this.title.textContent = state.name;
  }

  draw() {
    const { gl, canvas, state, array } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.max(1, Math.round(side * devicePixelRatio)),
    );
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
    }
    gl.viewport(0, 0, width, height);
    gl.clearColor(1, 1, 1, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.disable(gl.DEPTH_TEST);
    if (state.sheet) {
      const { width: columns, height: rows, image, corner, across, up } = state.sheet;
      const at = this.use(this.sheet, 0);
      const texels = array(Uint8Array, image, 3 * columns * rows);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, columns, rows, 0, gl.RGB, gl.UNSIGNED_BYTE, texels);
      Object.entries({ origin: corner, across, up }).forEach(([k, v]) => gl.uniform3fv(at(k), v));
      gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    }
    this.use(this.wall, 1);
    this.upload(0, array(Float32Array, state.walls.points, 6 * state.walls.count));
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
    gl.drawArrays(gl.LINES, 0, 2 * state.walls.count);
    gl.enable(gl.DEPTH_TEST);
    for (const { shape, count, geometry, colours } of state.groups) {
      gl.uniform1i(this.use(this.body, 4)("arrow"), shape === ARROW);
      this.upload(0, array(Float32Array, geometry, STRIDE * count));
      [3, 3, 1].forEach((n, i) => gl.vertexAttribPointer(i, n, gl.FLOAT, false, 4 * STRIDE, 12 * i));
      this.upload(1, array(Uint8Array, colours, 4 * count));
      gl.vertexAttribPointer(3, 4, gl.UNSIGNED_BYTE, true, 0, 0);
      gl.drawArraysInstanced(gl.TRIANGLE_STRIP, 0, 4, count);
    }
  }

  // Sets a program up, and returns what finds its uniforms.
  use(program, attributes) {
    const { gl, camera, canvas } = this;
    const at = (name) => gl.getUniformLocation(program, name);
    gl.useProgram(program);
    gl.uniformMatrix3fv(at("turn"), false, Object.values(camera.axes).flat());
    gl.uniform3fv(at("centre"), camera.centre);
    gl.uniform3f(at("lens"), camera.scale * devicePixelRatio, canvas.width / 2, canvas.height / 2);
    gl.uniform1f(at("depth"), camera.depth);
    for (let index = 0; index < 4; index++) {
      index < attributes ? gl.enableVertexAttribArray(index) : gl.disableVertexAttribArray(index);
      gl.vertexAttribDivisor(index, program === this.body ? 1 : 0);
    }
    return at;
  }

  upload(index, data) {
    this.gl.bindBuffer(this.gl.ARRAY_BUFFER, this.buffers[index]);
    this.gl.bufferData(this.gl.ARRAY_BUFFER, data, this.gl.STREAM_DRAW);
  }

  // The id of the foremost body at (x, y) pixels from the middle, or else of one close by.
  find(x, y) {
    const { axes, centre, scale } = this.camera;
    let best = { id: null, gap: CLICK_PIXELS, z: -Infinity };
    for (const { count, geometry, ids } of this.state.groups) {
      const all = this.array(Float32Array, geometry, STRIDE * count);
      for (let row = 0; row < count; row++) {
        const body = all.subarray(STRIDE * row, STRIDE * (row + 1));
        const at = centre.map((v, i) => body[i] - v);
        const [dx, dy] = [x - scale * dot(at, axes.right), y - scale * dot(at, axes.up)];
        const [ax, ay] = [axes.right, axes.up].map((axis) => scale * dot(body.subarray(3), axis));
        const t = Math.min(Math.max((dx * ax + dy * ay) / (ax * ax + ay * ay || 1), -1), 1);
        const gap = Math.max(Math.hypot(dx - t * ax, dy - t * ay) - scale * body[6], 0);
        const z = dot(at, axes.out);
        if (gap < best.gap || (gap === best.gap && z > best.z)) {
          best = { id: String(this.array(BigUint64Array, ids, count)[row]), gap, z };
        }
      }
    }
    return best.id;
  }

  listen(moved, picked) {
    const { canvas, camera } = this;
    const place = (e) => [e.offsetX - canvas.clientWidth / 2, canvas.clientHeight / 2 - e.offsetY];
    let travelled = null;
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onpointerdown = (event) => {
      travelled = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (travelled === null) return;
      travelled += Math.hypot(event.movementX, event.movementY);
      if (travelled < CLICK_PIXELS) return;
      const turns = event.buttons & 2 || event.shiftKey;
      camera[turns ? "turn" : "pan"](event.movementX, -event.movementY);
      moved();
    };
    canvas.onpointerup = (event) => {
      if (travelled < CLICK_PIXELS && event.button === 0) picked(this.find(...place(event)));
      travelled = null;
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      camera.zoom(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 500)), ...place(event));
      moved();
    };
  }
}
