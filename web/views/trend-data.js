// From a series' points to what the trend chart plots. Nothing here touches the page.

import { isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";

// The axis spans at least this share of the value, so that noise does not look like a change and
// three significant digits tell its labels apart.
const LEAST_SPAN = 0.08;
const HEADROOM = 0.12;
const DAY_MS = 86_400_000;

/**
 * Position, value, and the interval's upper and lower ends. A point that is not good is null in
 * each, which breaks the line and the band. Points are evenly spaced because history is in the
 * order of commits, and several results may share one time.
 * @param {Point[]} points
 * @returns {[number[], ...(number | null)[][]]}
 */
export function trendColumns(points) {
  /** @param {"value" | "ci_low" | "ci_high"} field */
  const column = (field) => points.map((point) => (isGood(point) ? (point[field] ?? null) : null));
  return [[...points.keys()], column("value"), column("ci_high"), column("ci_low")];
}

/** @param {number | null} low @param {number | null} high @returns {[number, number]} */
export function valueRange(low, high) {
  if (!isFigure(low) || !isFigure(high)) return [0, 1];
  const span = Math.max((high - low) * (1 + 2 * HEADROOM), Math.abs(high) * LEAST_SPAN) || 1;
  const foot = (low + high - span) / 2;
  return [low >= 0 ? Math.max(foot, 0) : foot, foot + span];
}

/**
 * Labels a point with its run and, as coarsely as tells them apart, its date. Runs of one commit
 * share that commit's date.
 * @param {Point[]} points
 */
export function pointLabeller(points) {
  const times = points.map((point) => Date.parse(point.time));
  const span = Math.max(...times) - Math.min(...times);
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = { month: "short", day: "numeric", hourCycle: "h23" };
  if (span > 300 * DAY_MS) parts.year = "numeric";
  if (span < 7 * DAY_MS) parts.hour = parts.minute = "2-digit";
  if (span < DAY_MS / 144) parts.second = "2-digit";
  const format = new Intl.DateTimeFormat(undefined, parts);
  /** @param {number} index */
  const dateOf = (index) => (span > 0 ? `\n${format.format(times[index])}` : "");
  return (/** @type {number} */ index) =>
    index in points ? `#${points[index].run}${dateOf(index)}` : "";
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
