// The side panel. Names come from files that anyone may have written, so they only ever go into
// text nodes.

export const $ = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

const short = (value) => String(Number(value.toPrecision(5)));

// Rebuilds an element only when its data has changed, which keeps selections and open menus.
function fill(element, data, build) {
  const signature = JSON.stringify(data);
  if (element.signature !== signature) {
    element.signature = signature;
    element.replaceChildren(...build());
  }
}

// Leaves alone a control that the user is holding.
export function setValue(control, value) {
  if (!control.matches(":active") && !(control.type === "text" && control.matches(":focus"))) {
    control.value = value;
  }
}

export function showMenu(select, options, value) {
  fill(select, options, () => options.map(([key, label]) => new Option(label, key)));
  if (select.chosen !== value || select.selectedIndex < 0) select.value = select.chosen = value;
}

export function showLegends(legends) {
  const entry = (colour, name) => {
    const swatch = make("span", "swatch");
    swatch.style.background = colour;
    return make("li", "", swatch, name);
  };
  const build = ({ title, colours, names, bounds, more }) => {
    if (!bounds) {
      const rest = more ? [make("li", "", `and ${more} more`)] : [];
      const list = make("ul", "", ...names.map((name, i) => entry(colours[i], name)), ...rest);
      return [make("h2", "", title), list];
    }
    const ramp = make("div", "ramp");
    ramp.style.background = `linear-gradient(to right, ${colours.join()})`;
    const ends = make("div", "ends", ...bounds.map((bound) => make("span", "", short(bound))));
    return [make("h2", "", title), ramp, ends];
  };
  fill($("legends"), legends, () => legends.flatMap(build));
}

export function showList(list, lines) {
  fill(list, lines, () => lines.map((line) => make("li", "", line)));
}

// A column for each record, or `otherwise` if they are all empty.
export function showTable(table, records, otherwise) {
  const maps = records.map((record) => new Map(Object.entries(record ?? {})));
  const names = [...new Set(maps.flatMap((map) => [...map.keys()]))];
  const row = (name) => {
    const values = maps.map((map) => map.get(name) ?? "absent");
    const kind = new Set(values).size > 1 ? "differs" : "";
    return make("tr", "", make("th", "", name), ...values.map((value) => make("td", kind, value)));
  };
  fill(table, [records, otherwise], () =>
    names.length ? names.map(row) : [make("tr", "", make("th", "", otherwise))],
  );
}

export function showPlots(plots, tick) {
  const box = $("plots");
  const names = plots.map(({ name }) => name);
  const heading = (name) => make("div", "ends", make("h2", "", name), make("span", ""));
  fill(box, names, () => names.map((name) => make("div", "", heading(name), make("canvas", ""))));
  const ticks = plots.flatMap(({ points }) => [points[0][0], points.at(-1)[0]]);
  const span = [Math.min(tick, ...ticks), Math.max(tick, ...ticks)];
  plots.forEach(({ points }, index) => {
    const now = points.findLast(([at]) => at <= tick) ?? points[0];
    box.children[index].querySelector("span").textContent = short(now[1]);
    drawPlot(box.children[index].querySelector("canvas"), points, span, tick);
  });
}

function drawPlot(canvas, points, [first, last], tick) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const values = points.map(([, value]) => value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const x = (at) => 1 + ((width - 2) * (at - first)) / (last - first || 1);
  const y = (value) => height - 1 - ((height - 2) * (value - low)) / (high - low || 1);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, width, height);
  pen.fillStyle = "#999";
  pen.fillRect(x(tick) - 0.5, 0, 1, height);
  pen.fillText(short(high), 3, 12);
  pen.fillText(short(low), 3, height - 3);
  pen.fillStyle = pen.strokeStyle = "#0072b2";
  pen.beginPath();
  points.forEach(([at, value], index) => {
    // No line crosses a stretch that was jumped over.
    const gap = at - (points[index - 1]?.[0] ?? -Infinity);
    pen[gap > Math.max(1, (last - first) / 5) ? "moveTo" : "lineTo"](x(at), y(value));
    pen.fillRect(x(at) - 1, y(value) - 1, 2, 2);
  });
  pen.stroke();
}
