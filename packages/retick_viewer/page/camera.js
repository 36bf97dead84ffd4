// An orthographic view that pans, zooms and turns. Two panes share one.

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

const ANGLES = { x: [Math.PI / 2, Math.PI / 2], y: [0, Math.PI / 2], z: [0, 0] };

export class Camera {
  centre = [0, 0, 0];
  scale = 1; // pixels to a unit
  depth = 1;
  yaw = 0;
  tilt = 0;
  follows = true; // keeps everything in sight, until the user moves it
  box = null;

  get axes() {
    const [c, s] = [Math.cos(this.yaw), Math.sin(this.yaw)];
    const [ct, st] = [Math.cos(this.tilt), Math.sin(this.tilt)];
    return { right: [c, s, 0], up: [-s * ct, c * ct, st], out: [s * st, -c * st, ct] };
  }

  face(axis) {
    [this.yaw, this.tilt] = ANGLES[axis];
    this.follows = true;
    this.box = null;
  }

  // The box only grows, so that the picture does not breathe.
  include(low, high) {
    const [least, most] = this.box ?? [low, high];
    this.box = [low.map((v, i) => Math.min(v, least[i])), high.map((v, i) => Math.max(v, most[i]))];
  }

  fit(width, height) {
    const [low, high] = this.box;
    const sides = high.map((v, i) => v - low[i]);
    if (this.follows) {
      const reach = (axis) => Math.max(dot(axis.map(Math.abs), sides), 1e-6);
      this.centre = low.map((v, i) => v + sides[i] / 2);
      this.scale = 0.96 * Math.min(width / reach(this.axes.right), height / reach(this.axes.up));
    }
    const away = Math.hypot(...low.map((v, i) => v - this.centre[i]));
    this.depth = 2 * (Math.hypot(...sides) + away) + 1e-6;
  }

  pan(dx, dy) {
    const { right, up } = this.axes;
    this.centre = this.centre.map((v, i) => v - (dx * right[i] + dy * up[i]) / this.scale);
    this.follows = false;
  }

  // About the point that is (x, y) pixels from the middle.
  zoom(factor, x, y) {
    this.pan(-x, -y);
    this.scale *= factor;
    this.pan(x, y);
  }

  turn(dx, dy) {
    this.yaw -= dx / 150;
    this.tilt = Math.min(Math.max(this.tilt + dy / 150, 0), Math.PI);
  }
}
