// Joins the page to the engine. It asks for a frame only once it has drawn the last one.

import { Camera } from "./camera.js";
import { Pane } from "./pane.js";
import * as panel from "./panel.js";

const { $ } = panel;
const camera = new Camera();
const panes = [];
const socket = new WebSocket(new URL("frames", location.href.replace(/^http/, "ws")));
let state = null;
let isDrawDue = false;

const ask = (action, value) => socket.send(JSON.stringify({ do: action, value }));

function draw() {
  if (isDrawDue || !state) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    camera.fit(panes[0].canvas.clientWidth, panes[0].canvas.clientHeight);
    panes.forEach((pane) => pane.draw());
    document.body.dataset.drawn = state.tick;
  });
}

function showControls() {
  const { span, choice } = state;
  const sheet = state.panes[0].sheet;
  document.title = `${state.panes.map(({ name }) => name).join(" | ")} - Retick`;
  $("message").textContent = state.message;
  if ($("play").playing !== state.playing) $("play").textContent = state.playing ? "Pause" : "Play";
  $("play").playing = state.playing;
  for (const id of ["play", "step", "reset", "speed"]) $(id).disabled = !state.canRun;
  $("save").disabled = !state.canSave;
  $("save").title = state.canSave ? "" : "Start the viewer with --output FILE";
  const speeds = state.speeds.map((speed) => [speed, speed ? `${speed}\u00d7` : "flat out"]);
  panel.showMenu($("speed"), speeds, state.speed);
  $("tick").readOnly = $("timeline").hidden = !span;
  panel.setValue($("tick"), state.tick);
  if (span) {
    [$("timeline").min, $("timeline").max] = span;
    panel.setValue($("timeline"), state.tick);
  }
  $("colour-row").hidden = !state.panes.some(({ groups }) => groups.length);
  panel.showMenu($("colour"), state.colours, choice.colour);
  $("grid-row").hidden = !state.grids.length;
  panel.showMenu($("grid"), [...state.grids, ["none", "none"]], choice.grid);
  $("slice-row").hidden = !sheet || (sheet.layers === 1 && choice.axis === "z");
  $("axis").value = choice.axis;
  $("layer").max = (sheet?.layers ?? 1) - 1;
  panel.setValue($("layer"), choice.layer ?? 0);
}

function showPanel() {
  const hint = state.isPicking ? "It does not exist at this tick." : "Click to see fields.";
  panel.showLegends(state.panes.at(-1).legends);
  $("differences-box").hidden = !state.differences.length;
  panel.showList($("differences"), state.differences);
  panel.showTable($("picked"), state.panes.map(({ picked }) => picked), hint);
  panel.showPlots(state.plots, Number(state.tick));
  panel.showTable($("provenance"), [state.provenance], "None is recorded.");
}

function receive({ data }) {
  const start = 4 + new DataView(data).getUint32(0, true);
  const before = state;
  state = JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, start - 4)));
  if (before?.choice.axis !== state.choice.axis) camera.face(state.choice.axis);
  state.panes.forEach((each, index) => {
    panes[index] ??= new Pane($("panes"), camera, { moved: draw, picked: (id) => ask("pick", id) });
    panes[index].show(each, (Type, offset, length) => new Type(data, start + offset, length));
    camera.include(each.low, each.high);
  });
  showControls();
  showPanel();
  draw();
  requestAnimationFrame(() => socket.send("next"));
}

function fit() {
  camera.face(state.choice.axis);
  state.panes.forEach(({ low, high }) => camera.include(low, high));
  draw();
}

socket.binaryType = "arraybuffer";
socket.onopen = () => socket.send("next");
socket.onmessage = receive;
socket.onclose = () => ($("message").textContent = "The viewer has ended.");
window.onerror = (message) => void ($("message").textContent = message);
new ResizeObserver(draw).observe($("panes"));

$("play").onclick = () => ask(state.playing ? "pause" : "play");
for (const id of ["step", "reset", "save"]) $(id).onclick = () => ask(id);
for (const id of ["colour", "grid", "axis"]) $(id).onchange = () => ask(id, $(id).value);
$("speed").onchange = () => ask("speed", Number($("speed").value));
$("layer").oninput = () => ask("layer", Number($("layer").value));
$("timeline").oninput = () => ask("seek", $("timeline").value);
$("tick").onchange = () => {
  ask("seek", $("tick").value.trim());
  $("tick").blur();
};
$("fit").onclick = fit;
document.onkeydown = (event) => {
  const button = { " ": "play", ".": "step" }[event.key];
  if (button && event.target === document.body) {
    event.preventDefault();
    $(button).click();
  }
};
