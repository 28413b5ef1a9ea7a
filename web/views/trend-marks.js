// What a trend chart draws beyond its lines: points that are not good, events, lone intervals.

import { isFigure } from "../lib/format.js";
import { isGood, kindOf } from "../lib/outcome.js";
import { themeColor } from "../lib/theme.js";
import { LOOKS } from "./badges.js";
import { columnOf, loneIndices, placeOf } from "./trend-data.js";

/** @typedef {import("../uplot/uPlot.esm.js").default} uPlot */
/** @typedef {import("./trend-data.js").Layout} Layout */
/** @typedef {{ time: string, run_time?: string, result?: number, commit?: string, label: string, tone: string }} Mark */

// Outcomes and events each stand in a lane above the plot, where none can be read as a value.
export const LANE_PX = 20;
const MARK_RADIUS_PX = 4;

/** @typedef {(pen: CanvasRenderingContext2D, x: number, y: number, r: number) => void} Shape */
/** @type {Shape} */
const ring = (pen, x, y, r) => pen.arc(x, y, r, 0, 2 * Math.PI);
/** @type {Record<string, Shape>} */
const SHAPES = {
  skipped: ring,
  absent: ring,
  flag(pen, x, y, r) {
    pen.moveTo(x, y - r - 1);
    pen.lineTo(x, y + r / 3);
    pen.moveTo(x, y + r * 0.75);
    pen.lineTo(x, y + r * 1.25);
  },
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

/** An overlay's marks have its colour, and no stripe. @param {uPlot} chart @param {Layout} layout */
export function drawOutcomes(chart, { slots, xs }) {
  const { ctx: pen, bbox } = chart;
  const scale = devicePixelRatio;
  /** @type {Record<string, string>} */
  const colors = {};
  pen.save();
  pen.setLineDash([]);
  pen.lineWidth = 1.6 * scale;
  slots.forEach(({ points }, index) => {
    const line = points.findIndex((point) => point && (point.throttled || !isGood(point)));
    const point = points[line];
    if (!point) return;
    const kind = isGood(point) ? "flag" : kindOf(point);
    const x = chart.valToPos(xs[index], "x", true);
    const token = line === 0 ? LOOKS[kind].tone : `line-${line}`;
    pen.strokeStyle = pen.fillStyle = colors[token] ??= themeColor(token);
    pen.globalAlpha = 0.16;
    if (line === 0 && kind !== "flag") pen.fillRect(x - scale, bbox.top, 2 * scale, bbox.height);
    pen.globalAlpha = 1;
    pen.beginPath();
    SHAPES[kind](pen, x, bbox.top - (LANE_PX / 2) * scale, MARK_RADIUS_PX * scale);
    pen.stroke();
  });
  pen.restore();
}

/** A label is left out where an earlier one has its room. @param {uPlot} chart @param {Layout} layout @param {Mark[]} marks */
export function drawEvents(chart, layout, marks) {
  const { ctx: pen, bbox } = chart;
  const scale = devicePixelRatio;
  const top = bbox.top - LANE_PX * scale;
  /** @type {[number, number][]} */
  const taken = [];
  /** @type {Record<string, string>} */
  const colors = {};
  pen.save();
  pen.font = `600 ${11 * scale}px ${getComputedStyle(document.body).fontFamily}`;
  pen.textAlign = "left";
  pen.textBaseline = "bottom";
  pen.lineWidth = scale;
  pen.setLineDash([3 * scale, 3 * scale]);
  for (const mark of marks) {
    const place = placeOf(layout, mark);
    if (place === null) continue;
    const x = Math.round(chart.valToPos(place, "x", true)) + 0.5;
    pen.strokeStyle = pen.fillStyle = colors[mark.tone] ??= themeColor(mark.tone);
    pen.beginPath();
    pen.moveTo(x, top);
    pen.lineTo(x, bbox.top + bbox.height);
    pen.stroke();
    const { width } = pen.measureText(`${mark.label} `);
    const left = [x - width / 2, x, x - width]
      .map((start) => Math.min(start, pen.canvas.width - width))
      .find((start) => taken.every(([from, to]) => start > to || start + width < from));
    if (left === undefined) continue;
    taken.push([left, left + width]);
    pen.fillText(mark.label, left, top - 2 * scale);
  }
  pen.restore();
}

/** @param {uPlot} chart @param {Layout} layout */
export function drawLoneIntervals(chart, { slots, xs }) {
  const width = 10 * devicePixelRatio;
  chart.ctx.save();
  chart.ctx.fillStyle = themeColor("band");
  for (const index of loneIndices(columnOf(slots, 0, "value"))) {
    const { ci_low, ci_high } = slots[index].points[0] ?? {};
    if (!isFigure(ci_low) || !isFigure(ci_high)) continue;
    const [top, foot] = [ci_high, ci_low].map((value) => chart.valToPos(value, "y", true));
    chart.ctx.fillRect(chart.valToPos(xs[index], "x", true) - width / 2, top, width, foot - top);
  }
  chart.ctx.restore();
}

/** A level to compare the line with, where it is in view. @param {uPlot} chart @param {number} value @param {string} tone */
export function drawLevel(chart, value, tone) {
  const { ctx: pen, bbox } = chart;
  const y = chart.valToPos(value, "y", true);
  if (y < bbox.top || y > bbox.top + bbox.height) return;
  pen.save();
  pen.fillStyle = themeColor(tone);
  pen.fillRect(bbox.left, Math.round(y), bbox.width, devicePixelRatio);
  pen.restore();
}
