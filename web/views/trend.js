// A series' history as a uPlot chart.

import { el, replace } from "../lib/dom.js";
import { formatDateTime, formatValue, isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { themeColor } from "../lib/theme.js";
import uPlot from "../uplot/uPlot.esm.js";
import { badge, outcomeBadge } from "./badges.js";
import { figureView, uncertaintyView } from "./figure.js";
import { commitView } from "./commit.js";
import { pointLabeller, trendColumns, valueRange } from "./trend-data.js";
import { drawLoneIntervals, drawMarks, LANE_PX, loneIndices } from "./trend-marks.js";

const HEIGHT_PX = 340;
const LEAST_DRAG_PX = 6;
// With less room than this for each point, dots would hide the line.
const DOT_SPACE_PX = 9;

/** 1, 2, 5, 10, 20…: steps such as 2.5 would need a fourth digit. @param {number} from @param {number} to powers of ten */
const roundSteps = (from, to) =>
  Array.from({ length: to - from }, (_, index) =>
    [1, 2, 5].map((digit) => Number(`${digit}e${from + index}`)),
  ).flat();

/** @param {Point[]} points @param {string} unit @returns {uPlot.Axis[]} */
function axesFor(points, unit) {
  const look = {
    stroke: () => themeColor("muted"),
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { stroke: () => themeColor("line"), width: 1, size: 5 },
  };
  const labelOf = pointLabeller(points);
  return [
    {
      ...look,
      size: 46,
      space: 125,
      incrs: roundSteps(0, 5),
      grid: { show: false },
      values: (_, indices) => indices.map(labelOf),
    },
    {
      ...look,
      size: 62 + 7 * unit.length,
      space: 44,
      incrs: roundSteps(-9, 18),
      grid: { stroke: () => themeColor("line"), width: 1 },
      values: (_, values) => values.map((v) => (points.some(isGood) ? formatValue(v, unit) : "")),
    },
  ];
}

/** @param {Point[]} points @returns {uPlot.Series[]} */
function linesFor(points) {
  const accent = () => themeColor("accent");
  const edge = { stroke: "transparent", points: { show: false } };
  /** @type {uPlot.Series.Points} */
  const dots = {
    show: true,
    size: 6,
    fill: accent,
    filter: (chart) => (chart.width / points.length < DOT_SPACE_PX ? loneIndices(points) : null),
  };
  return [{}, { stroke: accent, width: 1.75, points: dots }, edge, edge];
}

/** @param {Point} point @param {string} unit */
const readoutOf = (point, unit) => [
  isFigure(point.value) && figureView(point, point.value, unit),
  outcomeBadge(point),
  isFigure(point.ci_low) && uncertaintyView(point.value, point.ci_low, point.ci_high, unit),
  el("span", {}, `Run #${point.run}`),
  el("span", { class: "muted" }, commitView(point), `, dated ${formatDateTime(point.time)}`),
];

const legendView = () =>
  el(
    "figcaption",
    { class: "row muted" },
    el("span", { class: "key line" }, "Median"),
    el("span", { class: "key band" }, "95% interval"),
    badge("failed", "wrong answer"),
    badge("error", "error"),
    badge("skipped", "skipped"),
    el("span", { class: "hint" }, "One step for each result. Click to open it, drag to zoom."),
  );

/** @param {uPlot} chart @param {(index: number) => void} onClick a press that is not a drag */
function listenForClicks(chart, onClick) {
  let pressedAt = NaN;
  chart.over.addEventListener("mousedown", (event) => (pressedAt = event.clientX));
  chart.over.addEventListener("mouseup", (event) => {
    const still = event.button === 0 && Math.abs(event.clientX - pressedAt) < LEAST_DRAG_PX;
    if (still && isFigure(chart.cursor.idx)) onClick(chart.cursor.idx);
  });
}

/**
 * @param {object} trend
 * @param {Point[]} trend.points at least one
 * @param {string} trend.unit
 * @param {(point: Point) => void} trend.onOpen
 * @param {(points: Point[]) => void} trend.onZoom
 * @param {AbortSignal} trend.signal destroys the chart
 */
export function trendView({ points, unit, onOpen, onZoom, signal }) {
  const last = points.length - 1;
  const readout = el("div", { class: "row readout" }, readoutOf(points[last], unit));
  const label = "Trend chart. The table of points below has the same figures.";
  const plot = el("div", { class: "plot", role: "img", "aria-label": label });

  /** @param {uPlot} chart */
  function zoom(chart) {
    const { left, width } = chart.select;
    const [from, to] = [left, left + width].map((x) => chart.posToVal(x, "x"));
    const chosen = points.filter((_, index) => index >= from && index <= to);
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width >= LEAST_DRAG_PX && chosen.length > 0) onZoom(chosen);
  }

  /** @type {uPlot.Options} */
  const options = {
    width: 600,
    height: HEIGHT_PX,
    padding: [LANE_PX, 24, 0, 0],
    legend: { show: false },
    scales: {
      x: { time: false, range: [-0.5, last + 0.5] },
      y: { range: (_, low, high) => valueRange(low, high) },
    },
    axes: axesFor(points, unit),
    series: linesFor(points),
    bands: [{ series: [2, 3], fill: () => themeColor("band") }],
    cursor: { y: false, points: { show: false }, drag: { setScale: false } },
    hooks: {
      draw: [(chart) => drawLoneIntervals(chart, points), (chart) => drawMarks(chart, points)],
      setCursor: [({ cursor }) => replace(readout, readoutOf(points[cursor.idx ?? last], unit))],
      setSelect: [zoom],
    },
  };
  const chart = new uPlot(options, trendColumns(points), plot);
  listenForClicks(chart, (index) => onOpen(points[index]));

  const resizes = new ResizeObserver(() => {
    if (plot.clientWidth > 0) chart.setSize({ width: plot.clientWidth, height: HEIGHT_PX });
  });
  resizes.observe(plot);
  addEventListener("themechange", () => chart.redraw(false), { signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    chart.destroy();
  });
  return el("figure", { class: "trend card" }, readout, plot, legendView());
}
