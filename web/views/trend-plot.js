// One uPlot chart over a layout of points: its axes, its lines, and its life on the page.

import { el } from "../lib/dom.js";
import { DAY_MS } from "../lib/format.js";
import { themeColor } from "../lib/theme.js";
import uPlot from "../uplot/uPlot.esm.js";
import { loneIndices, slotLabeller } from "./trend-data.js";

/** @typedef {import("./trend-data.js").Layout} Layout */
/** @typedef {(number | null | undefined)[]} Column */

// With less room than this for each point, dots would hide the line.
const DOT_SPACE_PX = 9;
// As the keys of styles/charts.css, so that lines differ by more than colour.
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];

/** 1, 2, 5, 10, 20…: steps such as 2.5 would need a fourth digit. @param {number} from @param {number} to powers of ten */
const roundSteps = (from, to) =>
  Array.from({ length: to - from }, (_, index) =>
    [1, 2, 5].map((digit) => Number(`${digit}e${from + index}`)),
  ).flat();

const axisLook = () => ({
  stroke: () => themeColor("muted"),
  // uPlot reads only a whole size, to space lines and to scale for the screen.
  font: `12px ${getComputedStyle(document.body).fontFamily}`,
  ticks: { stroke: () => themeColor("line"), width: 1, size: 4 },
});

/** @param {number[]} times @param {number} step */
function dateLabels(times, step) {
  const format = new Intl.DateTimeFormat(
    undefined,
    step >= 28 * DAY_MS ? { month: "short", year: "numeric" } : { month: "short", day: "numeric" },
  );
  return times.map((time) => format.format(time));
}

/** @param {Layout} layout @returns {uPlot.Axis} */
export function historyAxis({ byTime, slots }) {
  const look = { ...axisLook(), grid: { show: false } };
  if (byTime) {
    const incrs = [1, 2, 4, 7, 15, 30, 60, 90, 180, 365, 730, 1825].map((days) => days * DAY_MS);
    /** @type {uPlot.Axis.DynamicValues} */
    const values = (_, times, _axis, _space, step) => dateLabels(times, step);
    return { ...look, size: 28, space: 72, incrs, values };
  }
  const labelOf = slotLabeller(slots);
  const incrs = roundSteps(0, 5);
  return { ...look, size: 44, space: 125, incrs, values: (_, indices) => indices.map(labelOf) };
}

/** @param {(value: number) => string} format @param {number} size @returns {uPlot.Axis} */
export const valueAxis = (format, size, space = 40) => ({
  ...axisLook(),
  size,
  space,
  incrs: roundSteps(-12, 18),
  grid: { stroke: () => themeColor("grid"), width: 1 },
  values: (_, values) => values.map(format),
});

/** @param {Column} column @param {number} index @returns {uPlot.Series} */
export function lineFor(column, index) {
  const color = () => themeColor(`line-${index}`);
  /** @type {uPlot.Series.Points} */
  const points = {
    show: true,
    size: 5.5,
    fill: color,
    filter: (chart) => (chart.width / column.length < DOT_SPACE_PX ? loneIndices(column) : null),
  };
  const dash = DASHES[index].map((length) => length * devicePixelRatio);
  return { stroke: color, width: index === 0 ? 1.75 : 1.4, dash, points };
}

/**
 * The chart fills its node, whose height the style sheet sets, and ends with the signal.
 * @param {string} style @param {Layout} layout @param {Column[]} columns
 * @param {Omit<uPlot.Options, "width" | "height"> & { y: uPlot.Scale }} options
 * @param {AbortSignal} signal
 */
export function mountPlot(style, layout, columns, { y, ...options }, signal) {
  const node = el("div", { class: `plot ${style}` });
  const scales = { x: { time: layout.byTime, range: layout.range }, y };
  const chart = new uPlot(
    { width: 600, height: 200, ms: 1, legend: { show: false }, scales, ...options },
    [layout.xs, ...columns],
    node,
  );
  const resizes = new ResizeObserver(() => {
    if (node.clientWidth > 0) chart.setSize({ width: node.clientWidth, height: node.clientHeight });
  });
  resizes.observe(node);
  addEventListener("themechange", () => chart.redraw(false), { signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    chart.destroy();
  });
  return { node, chart };
}
