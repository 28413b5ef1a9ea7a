// What the trend chart draws beyond its line: points that are not good, and lone intervals.

import { isFigure } from "../lib/format.js";
import { isGood, kindOf } from "../lib/outcome.js";
import { themeColor } from "../lib/theme.js";
import { LOOKS } from "./badges.js";

/** @typedef {import("../uplot/uPlot.esm.js").default} uPlot */

// Marks stand in a lane above the plot, where none can be read as a value.
export const LANE_PX = 26;
const MARK_RADIUS_PX = 4.5;

/** @type {Record<string, (pen: CanvasRenderingContext2D, x: number, y: number, r: number) => void>} */
const SHAPES = {
  skipped: (pen, x, y, r) => pen.arc(x, y, r, 0, 2 * Math.PI),
  failed(pen, x, y, r) {
    pen.moveTo(x - r, y - r);
    pen.lineTo(x + r, y + r);
    pen.moveTo(x + r, y - r);
    pen.lineTo(x - r, y + r);
  },
  error(pen, x, y, r) {
    pen.moveTo(x, y - r);
    pen.lineTo(x + r, y + r);
    pen.lineTo(x - r, y + r);
    pen.closePath();
    pen.fill();
  },
};

/** Good points with no good neighbour: no line or band reaches them. @param {Point[]} points */
export function loneIndices(points) {
  const good = points.map(isGood);
  return [...good.keys()].filter((index) => good[index] && !good[index - 1] && !good[index + 1]);
}

/** @param {uPlot} chart @param {Point[]} points */
export function drawMarks(chart, points) {
  const { ctx: pen, bbox } = chart;
  const scale = devicePixelRatio;
  /** @type {Record<string, string>} */
  const colors = { bad: themeColor("bad"), warn: themeColor("warn") };
  pen.save();
  pen.lineWidth = 1.75 * scale;
  points.forEach((point, index) => {
    const kind = kindOf(point);
    if (kind === "good") return;
    const x = chart.valToPos(index, "x", true);
    pen.strokeStyle = pen.fillStyle = colors[LOOKS[kind].tone];
    pen.globalAlpha = 0.22;
    pen.fillRect(x - scale, bbox.top, 2 * scale, bbox.height);
    pen.globalAlpha = 1;
    pen.beginPath();
    SHAPES[kind](pen, x, bbox.top - (LANE_PX / 2) * scale, MARK_RADIUS_PX * scale);
    pen.stroke();
  });
  pen.restore();
}

/** @param {uPlot} chart @param {Point[]} points */
export function drawLoneIntervals(chart, points) {
  const width = 10 * devicePixelRatio;
  chart.ctx.save();
  chart.ctx.fillStyle = themeColor("band");
  for (const index of loneIndices(points)) {
    const { ci_low, ci_high } = points[index];
    if (!isFigure(ci_low) || !isFigure(ci_high)) continue;
    const [top, foot] = [ci_high, ci_low].map((value) => chart.valToPos(value, "y", true));
    chart.ctx.fillRect(chart.valToPos(index, "x", true) - width / 2, top, width, foot - top);
  }
  chart.ctx.restore();
}
