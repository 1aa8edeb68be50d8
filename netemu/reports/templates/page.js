"use strict";
const charts = JSON.parse(document.getElementById("charts").textContent);

const SYMBOLS = {
  circle: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", square: "M-4-4h8v8h-8z", diamond: "M-5 0L0-5L5 0L0 5z",
  "triangle-up": "M-5 4L0-5L5 4z", "triangle-down": "M-5-4L0 5L5-4z", "triangle-left": "M4-5L-5 0L4 5z",
  cross: "M-5-2h3v-3h4v3h3v4h-3v3h-4v-3h-3z",
};

// With a series hidden, the top of the axis comes down to the others, which it may have flattened.
function lowerTop(spec) {
  const axes = spec.layer.map((layer) => layer.encoding.y).filter((y) => y?.type === "quantitative");
  const rows = [spec, ...spec.layer].flatMap((part) => part.data?.values ?? []);
  const shown = rows.flatMap((row) => (row.series === undefined ? row.at : [row.y, row.high].flat()));
  const most = Math.max(...shown.filter(Number.isFinite));
  for (const { scale } of axes) {
    const [floor, top] = scale.domain;
    if (most > floor) scale.domain[1] = Math.min(top, scale.type ? most * 1.2 : most + 0.04 * (most - floor));
  }
}

function drawPanel(panel, box, width, hidden, ownLegend) {
  const spec = structuredClone(panel.spec);
  if (spec.data) spec.data.values = spec.data.values.filter((row) => !hidden.has(row.series));
  if (hidden.size) lowerTop(spec);
  const height = panel.aspect ? width * panel.aspect : panel.height;
  const view = { ...charts.theme.view, discreteWidth: width, discreteHeight: height };
  Object.assign(spec, {
    width,
    height,
    autosize: { type: panel.aspect ? "fit-x" : "fit", contains: "padding" },
    params: [{ name: "room", value: width }],
    config: { ...charts.theme, view, legend: { ...charts.theme.legend, disable: !ownLegend } },
  });
  // `ast` has Vega interpret its expressions, as the page allows no eval.
  return vegaEmbed(box, spec, { actions: false, renderer: "svg", ast: true, mode: "vega-lite" });
}

function showFigure(figure, views) {
  const holder = figure.querySelector(".panels"), menu = figure.querySelector("select");
  const buttons = [...figure.querySelectorAll(".legend button")];
  const ownLegend = figure.dataset.series === "0";
  let drawn = [], drawnWidth = 0;

  async function draw() {
    const off = buttons.filter((button) => button.ariaPressed === "false");
    const hidden = new Set(off.map((button) => button.value));
    const panels = views[menu ? menu.selectedIndex : 0];
    drawn.forEach(async (chart) => (await chart).finalize());
    drawnWidth = holder.clientWidth;
    const boxes = panels.map((panel) =>
      Object.assign(document.createElement("div"), { className: panel.wide ? "panel wide" : "panel" }));
    // Held while the panels are empty, so that the page does not jump.
    holder.style.minHeight = `${holder.clientHeight}px`;
    holder.replaceChildren(...boxes);
    const widths = boxes.map((box) => box.clientWidth);
    figure.ariaBusy = "true";
    drawn = panels.map((panel, k) => drawPanel(panel, boxes[k], widths[k], hidden, ownLegend));
    await Promise.all(drawn);
    holder.style.minHeight = "";
    figure.ariaBusy = "false";
  }

  menu?.addEventListener("change", () => {
    figure.querySelector(".caption").textContent = menu.value;
    draw();
  });
  for (const button of buttons) {
    button.querySelector(".symbol").setAttribute("d", SYMBOLS[button.dataset.shape]);
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.ariaPressed === "false");
      draw();
    });
  }
  const fit = () => holder.clientWidth !== drawnWidth && draw();
  addEventListener("resize", fit);
  matchMedia("print").addEventListener("change", fit);
  draw();
}

// Cells are written for people, so "900 ms" must sort before "1.2 s".
const PREFIXES = { n: 1e-9, µ: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };
const QUANTITY = /^(-?[\d,]*\.?\d+(?:e[-+]?\d+)?) ?(?:([nµumkMGT])(?:s|B|bit|J)\b)?/;
const alphabet = new Intl.Collator(undefined, { numeric: true });

function quantity(text) {
  const found = QUANTITY.exec(text);
  if (!found) return NaN;
  return Number(found[1].replaceAll(",", "")) * (PREFIXES[found[2]?.replace("u", "µ")] ?? 1);
}

function sortBy(heading, body) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: quantity(text) };
  });
  keyed.sort((a, b) =>
    isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number || alphabet.compare(a.text, b.text)));
  body.append(...keyed.map((each) => each.row));
}

for (const table of document.querySelectorAll(".table")) {
  const body = table.querySelector("tbody");
  for (const heading of table.querySelectorAll("th")) {
    heading.addEventListener("click", () => sortBy(heading, body));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading, body));
  }
  table.querySelector("input")?.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join("\n").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}
document.querySelectorAll("figure").forEach((figure, place) => showFigure(figure, charts.figures[place]));
