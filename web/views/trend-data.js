// From series' points to what a trend chart plots. Nothing here touches the page.

import { DAY_MS, isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";

// The axis spans at least this share of the value, so that noise does not look like a change and
// three significant digits tell its labels apart.
const MIN_SPAN = 0.08;
const HEADROOM = 0.12;
// A line breaks at a pause that is both this long and this many times its usual one.
const MIN_PAUSE_MS = 4 * DAY_MS;
const PAUSE_FACTOR = 4;

/**
 * One place along the axis. For each line it has a point, null for a break, or nothing.
 * @typedef {{ time: number, runTime: number, points: (TrendPoint | null | undefined)[] }} Slot
 */

/** @typedef {"time" | "run_time"} Clock */

/** @param {number[]} times */
function longestUsualPause(times) {
  const pauses = times.slice(1).map((time, index) => time - times[index]);
  const usual = pauses.sort((a, b) => a - b)[Math.floor((pauses.length - 1) * 0.9)];
  return Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * usual);
}

/**
 * Which time dates the points. It is when they were measured, unless that would put them out of
 * the order of history, or would squeeze a long history that was measured afterwards.
 * @param {TrendPoint[][]} lines @returns {Clock}
 */
function clockOf(lines) {
  /** @param {Clock} clock */
  const timesOf = (clock) => lines.map((points) => points.map((point) => Date.parse(point[clock])));
  /** @param {number[][]} times */
  const span = (times) => Math.max(...times.flat()) - Math.min(...times.flat());
  const measured = timesOf("run_time");
  const inOrder = measured.every((times) => times.slice(1).every((time, at) => time >= times[at]));
  return inOrder && 2 * span(measured) >= span(timesOf("time")) ? "run_time" : "time";
}

/** @param {TrendPoint[][]} lines @param {Clock} clock */
function slotsOf(lines, clock) {
  /** @type {Map<string, Slot>} */
  const slots = new Map();
  /** @param {string} key @param {number} time @param {number} runTime */
  const slotAt = (key, time, runTime) =>
    slots.get(key) ?? /** @type {Slot} */ (slots.set(key, { time, runTime, points: [] }).get(key));
  lines.forEach((points, line) => {
    const times = points.map((point) => Date.parse(point[clock]));
    const longest = longestUsualPause(times);
    let repeat = 0;
    points.forEach((point, index) => {
      const [before, time] = [times[index - 1], times[index]];
      const runTime = Date.parse(point.run_time);
      // Commits can be far apart where their runs are not.
      const unmeasuredMs = Math.abs(runTime - Date.parse(points[index - 1]?.run_time));
      if (time - before > longest && unmeasuredMs > MIN_PAUSE_MS)
        slotAt(`pause ${before} ${time}`, (before + time) / 2, 0).points[line] = null;
      repeat = points[index - 1]?.run === point.run ? repeat + 1 : 0;
      slotAt(`${point.run} ${repeat}`, time, runTime).points[line] = point;
    });
  });
  const all = [...slots.values()];
  return lines.length > 1 ? all.sort((a, b) => a.time - b.time || a.runTime - b.runTime) : all;
}

/**
 * Points stand at their dates where that leaves them room. Otherwise they are evenly spaced.
 * @param {TrendPoint[][]} lines
 */
export function layOut(lines) {
  const clock = clockOf(lines);
  const slots = slotsOf(lines, clock);
  const [start, count] = [slots[0].time, slots.length];
  const span = slots[count - 1].time - start;
  const stretches = new Set(slots.map(({ time }) => Math.floor(((time - start) / span) * count)));
  const byTime = span >= 6 * DAY_MS && stretches.size * lines.length >= 0.5 * count;
  let last = -Infinity;
  const xs = slots.map(({ time }, index) => (byTime ? (last = Math.max(time, last + 1)) : index));
  const margin = byTime ? span / count / 2 : 0.5;
  /** @type {[number, number]} */
  const range = [xs[0] - margin, xs[count - 1] + margin];
  return { slots, xs, byTime, range, clock };
}

/** @typedef {ReturnType<typeof layOut>} Layout */

/**
 * As uPlot takes it: null breaks the line, and undefined is a place of another line's.
 * @param {Slot[]} slots @param {number} line
 * @param {"value" | "ci_low" | "ci_high" | "tolerance_used"} field
 */
export const columnOf = (slots, line, field) =>
  slots.map(({ points }) => {
    const point = points[line];
    if (!point) return point;
    // A wrong answer's time means nothing, but its error is what one came to see.
    return isGood(point) || field === "tolerance_used" ? (point[field] ?? null) : null;
  });

/** Values with a break or an end on both sides: no line reaches them. @param {(number | null | undefined)[]} column */
export function loneIndices(column) {
  const own = [...column.keys()].filter((index) => column[index] !== undefined);
  return own.filter(
    (index, at) =>
      isFigure(column[index]) && !isFigure(column[own[at - 1]]) && !isFigure(column[own[at + 1]]),
  );
}

/**
 * Where a mark stands, or null outside the chart. A change stands at its result, and a note on a
 * commit at the commit's first point.
 * @param {Layout} layout @param {import("./trend-marks.js").Mark} mark
 */
export function placeOf({ slots, xs, byTime, range, clock }, mark) {
  const key = mark.result ? "result" : "commit";
  const own = slots.findIndex(({ points }) => mark[key] && points[0]?.[key] === mark[key]);
  if (own >= 0) return xs[own];
  const time = Date.parse(mark[clock] ?? mark.time);
  if (byTime) return time < range[0] || time > range[1] ? null : time;
  const next = slots.findIndex((slot) => slot.time >= time);
  if (next < 0 || (next === 0 && slots[0].time > time)) return null;
  // Its own point, where it has one, is out of view.
  if (slots[next].time === time) return mark.result ? null : next;
  return next - 0.5;
}

/** @param {number | null} low @param {number | null} high @returns {[number, number]} */
export function valueRange(low, high) {
  if (!isFigure(low) || !isFigure(high)) return [0, 1];
  const span = Math.max((high - low) * (1 + 2 * HEADROOM), Math.abs(high) * MIN_SPAN) || 1;
  const foot = (low + high - span) / 2;
  const floored = low >= 0 ? Math.max(foot, 0) : foot;
  return [floored, floored + span];
}

/**
 * Labels an evenly spaced point with its run and, as coarsely as tells them apart, when it ran.
 * @param {Slot[]} slots
 */
export function slotLabeller(slots) {
  const times = slots.map(({ runTime }) => runTime).filter(Boolean);
  const span = Math.max(...times) - Math.min(...times);
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = { month: "short", day: "numeric", hourCycle: "h23" };
  if (span > 300 * DAY_MS) parts.year = "numeric";
  if (span < 7 * DAY_MS) parts.hour = parts.minute = "2-digit";
  if (span < DAY_MS / 144) parts.second = "2-digit";
  const format = new Intl.DateTimeFormat(undefined, parts);
  return (/** @type {number} */ index) => {
    const point = slots[index]?.points.find(Boolean);
    if (!point) return "";
    return `#${point.run}${span > 0 ? `\n${format.format(slots[index].runTime)}` : ""}`;
  };
}

/** Adds a point for each run that should have had one and did not. @param {TrendPoint[]} points @param {Change[]} changes */
export function withAbsences(points, changes) {
  const all = [...points];
  for (const { kind, result, run, time, run_time, commit } of changes) {
    if (kind !== "missing" || result) continue;
    /** @param {TrendPoint} point */
    const isLater = (point) =>
      (Date.parse(point.time) - Date.parse(time) ||
        Date.parse(point.run_time) - Date.parse(run_time)) > 0;
    const next = all.findIndex(isLater);
    /** @type {TrendPoint} */
    const absence = { status: "absent", result: 0, run, time, run_time, commit };
    all.splice(next < 0 ? all.length : next, 0, absence);
  }
  return all;
}
