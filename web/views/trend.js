// History as a chart that follows the mouse and the arrow keys, with the accuracy beneath it.

import { el, replace } from "../lib/dom.js";
import { formatPercent, isFigure } from "../lib/format.js";
import { themeColor } from "../lib/theme.js";
import { columnOf, layOut, valueRange } from "./trend-data.js";
import { drawEvents, drawLevel, drawLoneIntervals, drawOutcomes, LANE_PX } from "./trend-marks.js";
import { historyAxis, lineFor, mountPlot, valueAxis } from "./trend-plot.js";

/** @typedef {import("../uplot/uPlot.esm.js").default} uPlot */
/** @typedef {import("../uplot/uPlot.esm.js").default.Options} Options */
/** @typedef {import("./trend-data.js").Layout} Layout */
/** @typedef {import("../lib/dom.js").Child} Child */
/**
 * @typedef {object} Trend
 * @property {TrendPoint[][]} lines the first has a point at least, and up to three overlay it
 * @property {(value: number) => string} format
 * @property {(points: (TrendPoint | null | undefined)[]) => Child} readoutOf given each line's point
 * @property {Child} legend
 * @property {import("./trend-marks.js").Mark[]} [marks] those that matter most first
 * @property {number} [level] a value to draw a rule at
 * @property {boolean} [short]
 * @property {(point: TrendPoint) => void} onOpen
 * @property {(points: TrendPoint[]) => void} [onZoom]
 * @property {AbortSignal} signal destroys the charts
 */

const MIN_DRAG_PX = 6;
const RIGHT_MARGIN_PX = 20;
// One wrong answer can use its tolerance a million times over, which would flatten all the rest.
const MAX_TOLERANCE_DRAWN = 2;
let chartsMade = 0;

/** @param {uPlot} chart @param {(index: number) => void} onClick a press that is not a drag */
function listenForClicks(chart, onClick) {
  let pressedAt = NaN;
  chart.over.addEventListener("mousedown", (event) => (pressedAt = event.clientX));
  chart.over.addEventListener("mouseup", (event) => {
    const still = event.button === 0 && Math.abs(event.clientX - pressedAt) < MIN_DRAG_PX;
    if (still && isFigure(chart.cursor.idx)) onClick(chart.cursor.idx);
  });
}

/** @param {Layout} layout @param {Trend["onZoom"]} onZoom @returns {(chart: uPlot) => void} */
const zoomer =
  ({ slots, xs }, onZoom) =>
  (chart) => {
    const { left, width } = chart.select;
    const [from, to] = [left, left + width].map((x) => chart.posToVal(x, "x"));
    const chosen = slots.flatMap(({ points: [point] }, index) =>
      point && xs[index] >= from && xs[index] <= to ? [point] : [],
    );
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width >= MIN_DRAG_PX && chosen.length > 0) onZoom?.(chosen);
  };

/** @param {Trend} trend @param {Layout} layout @param {Options["cursor"]} cursor @param {number} axisPx */
function mainPlot({ lines, format, marks = [], level, short, signal }, layout, cursor, axisPx) {
  const values = lines.map((_, line) => columnOf(layout.slots, line, "value"));
  const [high, low] = /** @type {const} */ (["ci_high", "ci_low"]).map((end) =>
    columnOf(layout.slots, 0, end),
  );
  const edge = { stroke: "transparent", points: { show: false } };
  const hasValues = values.some((column) => column.some(isFigure));
  /** @param {uPlot} chart */
  function decorate(chart) {
    if (level) drawLevel(chart, level, "muted");
    drawLoneIntervals(chart, layout);
    drawEvents(chart, layout, marks);
    drawOutcomes(chart, layout);
  }
  return mountPlot(
    short ? "short" : "tall",
    layout,
    [high, low, ...values],
    {
      padding: [(marks.length > 0 ? 2 : 1) * LANE_PX, RIGHT_MARGIN_PX, 0, 0],
      y: { range: (_, least, most) => valueRange(least, most) },
      axes: [historyAxis(layout), valueAxis((value) => (hasValues ? format(value) : ""), axisPx)],
      series: [{}, edge, edge, ...values.map(lineFor)],
      bands: [{ series: [1, 2], fill: () => themeColor("band") }],
      cursor,
      hooks: { draw: [decorate] },
    },
    signal,
  );
}

/** @param {number} share */
const toleranceLabel = (share) =>
  `${share < MAX_TOLERANCE_DRAWN ? "" : "≥"}${formatPercent(share)}`;

/** @param {Trend} trend @param {Layout} layout @param {Options["cursor"]} cursor @param {number} axisPx */
function accuracyPlot({ lines, signal }, layout, cursor, axisPx) {
  const used = lines.map((_, line) =>
    columnOf(layout.slots, line, "tolerance_used").map(
      (share) => share && Math.min(share, MAX_TOLERANCE_DRAWN),
    ),
  );
  if (!used.some((column) => column.some(isFigure))) return null;
  return mountPlot(
    "beneath",
    layout,
    used,
    {
      padding: [8, RIGHT_MARGIN_PX, 8, 0],
      y: { range: (_, _least, most) => [0, Math.max(most, 1) * 1.08] },
      axes: [{ show: false }, valueAxis(toleranceLabel, axisPx, 18)],
      series: [{}, ...used.map(lineFor)],
      cursor,
      hooks: { draw: [(chart) => drawLevel(chart, 1, "bad")] },
    },
    signal,
  );
}

/** @param {Trend} trend */
export function trendView(trend) {
  const { lines, format, readoutOf, onOpen, onZoom } = trend;
  const layout = layOut(lines);
  const { slots, xs } = layout;
  const own = [...slots.keys()].filter((index) => slots[index].points[0]);
  const newest = own[own.length - 1];
  let shown = newest;
  const readout = el("div", { class: "readout" }, readoutOf(slots[shown].points));
  /** @param {number} index */
  const show = (index) => replace(readout, readoutOf(slots[(shown = index)].points));
  /** @param {number} index */
  function open(index) {
    const point = slots[index].points.find(Boolean);
    if (point) onOpen(point);
  }

  const cursor = {
    y: false,
    points: { show: false },
    drag: { setScale: false, x: Boolean(onZoom) },
    sync: {
      key: `trend ${chartsMade++}`,
      filters: { pub: (/** @type {string} */ type) => type === "mousemove" },
    },
  };
  const sample = lines[0].find((point) => isFigure(point.value))?.value ?? 0;
  const axisPx = Math.min(22 + 7 * Math.max(format(sample).length, 6), 150);
  const main = mainPlot(trend, layout, cursor, axisPx);
  const beneath = accuracyPlot(trend, layout, cursor, axisPx);
  for (const { chart } of beneath ? [main, beneath] : [main]) {
    listenForClicks(chart, open);
    chart.hooks.setSelect = [zoomer(layout, onZoom)];
  }
  main.chart.hooks.setCursor = [(chart) => show(chart.cursor.idx ?? newest)];

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const [at, step] = [own.findIndex((index) => index >= shown), event.shiftKey ? 10 : 1];
    const to = { ArrowLeft: at - step, ArrowRight: at + step, Home: 0, End: Infinity }[event.key];
    if (event.key === "Enter") open(shown);
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const index = own[Math.min(Math.max(to, 0), own.length - 1)];
    main.chart.setCursor({ left: main.chart.valToPos(xs[index], "x"), top: 1 });
    readout.ariaLive = "polite";
    show(index);
  }

  const label = "Trend chart. Arrow keys step through its points, and Enter opens one.";
  const plots = el(
    "div",
    { role: "group", "aria-label": label, tabindex: 0, onkeydown },
    main.node,
    beneath && [el("p", { class: "caption" }, "Tolerance used; over 100% fails"), beneath.node],
  );
  const legend = el("figcaption", { class: "row muted" }, trend.legend);
  return el("figure", { class: "trend card" }, readout, plots, legend);
}
