// From series' points to what a trend chart plots. Nothing here touches the page.

import { isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";

// The axis spans at least this share of the value, so that noise does not look like a change and
// three significant digits tell its labels apart.
const MIN_SPAN = 0.08;
const HEADROOM = 0.12;
const DAY_MS = 86_400_000;
// A line breaks at a pause that is both this long and this many times its usual one.
const MIN_PAUSE_MS = 4 * DAY_MS;
const PAUSE_FACTOR = 4;

/**
 * One place along the axis. For each line it has a point, null for a break, or nothing.
 * @typedef {{ time: number, runTime: number, points: (TrendPoint | null | undefined)[] }} Slot
 */

/** @param {number[]} times */
function longestUsualPause(times) {
  const pauses = times.slice(1).map((time, index) => time - times[index]);
  const usual = pauses.sort((a, b) => a - b)[Math.floor((pauses.length - 1) * 0.9)];
  return Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * usual);
}

/** @param {TrendPoint[][]} lines */
function slotsOf(lines) {
  /** @type {Map<string, Slot>} */
  const slots = new Map();
  /** @param {string} key @param {number} time @param {number} runTime */
  const slotAt = (key, time, runTime) =>
    slots.get(key) ?? /** @type {Slot} */ (slots.set(key, { time, runTime, points: [] }).get(key));
  lines.forEach((points, line) => {
    const times = points.map((point) => Date.parse(point.time));
    const longest = longestUsualPause(times);
    let repeat = 0;
    points.forEach((point, index) => {
      const [before, time] = [times[index - 1], times[index]];
      if (time - before > longest)
        slotAt(`pause ${before} ${time}`, (before + time) / 2, 0).points[line] = null;
      repeat = points[index - 1]?.run === point.run ? repeat + 1 : 0;
      const runTime = Date.parse(point.run_time ?? point.time);
      slotAt(`${point.run} ${repeat}`, time, runTime).points[line] = point;
    });
  });
  const all = [...slots.values()];
  return lines.length > 1 ? all.sort((a, b) => a.time - b.time || a.runTime - b.runTime) : all;
}

/**
 * Points stand at their dates where that leaves them room. Otherwise they are evenly spaced:
 * every run of one commit has the same date.
 * @param {TrendPoint[][]} lines
 */
export function layOut(lines) {
  const slots = slotsOf(lines);
  const [start, count] = [slots[0].time, slots.length];
  const span = slots[count - 1].time - start;
  const stretches = new Set(slots.map(({ time }) => Math.floor(((time - start) / span) * count)));
  const byTime = span >= 6 * DAY_MS && stretches.size * lines.length >= 0.5 * count;
  let last = -Infinity;
  const xs = slots.map(({ time }, index) => (byTime ? (last = Math.max(time, last + 1)) : index));
  const margin = byTime ? span / count / 2 : 0.5;
  /** @type {[number, number]} */
  const range = [xs[0] - margin, xs[count - 1] + margin];
  return { slots, xs, byTime, range };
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

/** Where a mark stands, or null outside the chart. @param {Layout} layout @param {{ time: string, result?: number }} mark */
export function placeOf({ slots, xs, byTime, range }, mark) {
  const own = slots.findIndex(({ points }) => mark.result && points[0]?.result === mark.result);
  if (own >= 0) return xs[own];
  const time = Date.parse(mark.time);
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
 * Labels an evenly spaced point with its run and, as coarsely as tells them apart, its date.
 * @param {Slot[]} slots
 */
export function slotLabeller(slots) {
  const span = slots[slots.length - 1].time - slots[0].time;
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = { month: "short", day: "numeric", hourCycle: "h23" };
  if (span > 300 * DAY_MS) parts.year = "numeric";
  if (span < 7 * DAY_MS) parts.hour = parts.minute = "2-digit";
  if (span < DAY_MS / 144) parts.second = "2-digit";
  const format = new Intl.DateTimeFormat(undefined, parts);
  return (/** @type {number} */ index) => {
    const point = slots[index]?.points.find(Boolean);
    if (!point) return "";
    return `#${point.run}${span > 0 ? `\n${format.format(slots[index].time)}` : ""}`;
  };
}

/**
 * The points from one result to another. A period alone cannot part the runs of one commit.
 * @param {PointList} history @param {string | undefined} first @param {string | undefined} last
 * @returns {PointList}
 */
export function between(history, first, last) {
  const ids = history.items.map(({ result }) => String(result));
  const start = Math.max(ids.indexOf(first ?? ""), 0);
  const items = history.items.slice(start, ids.indexOf(last ?? "") + 1 || undefined);
  return { ...history, items, total: history.thinned ? history.total : items.length };
}

/** Adds a point for each run that should have had one and did not. @param {TrendPoint[]} points @param {Change[]} changes */
export function withAbsences(points, changes) {
  const all = [...points];
  for (const { kind, result, run, time, run_time, commit } of changes) {
    if (kind !== "missing" || result) continue;
    const next = all.findIndex((point) => Date.parse(point.time) > Date.parse(time));
    /** @type {TrendPoint} */
    const absence = { status: "absent", result: 0, run, time, run_time, commit };
    all.splice(next < 0 ? all.length : next, 0, absence);
  }
  return all;
}
