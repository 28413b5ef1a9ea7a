// Which cases an operator's charts show, and where. Nothing here touches the page.

import { formatParam, naturally } from "../lib/format.js";

const MIN_SWEEP_SHARE = 0.75;

/** @typedef {{ label: string, cases: Standing[] }} ImplLine */
/** @typedef {{ name: string, values: string[], value: string }} HeldParam */

/** A case that lacks a param has "(absent)" for its value. @param {Standing} row @param {string} name */
export const valueOf = ({ params }, name) =>
  Object.hasOwn(params, name) ? formatParam(params[name]) : "(absent)";

/** @param {Standing[]} cases @param {string} name */
export const valuesOf = (cases, name) =>
  [...new Set(cases.map((row) => valueOf(row, name)))].sort(naturally);

/**
 * One line for each impl or each device model, and for each timing: those are never joined.
 * Baselines come last.
 * @param {Standing[]} cases @param {"impl" | "device"} by
 */
export function linesOf(cases, by = "impl") {
  const several = new Set(cases.map(({ timing }) => timing)).size > 1;
  const baselines = new Set(cases.map(({ baseline }) => baseline));
  /** @type {Map<string, ImplLine>} */
  const lines = new Map();
  for (const row of cases) {
    const name = by === "impl" ? (row.impl ?? row.operator) : (row.device ?? "no device");
    const label = name + (several && row.timing ? ` (${row.timing})` : "");
    if (!lines.has(label)) lines.set(label, { label, cases: [] });
    lines.get(label)?.cases.push(row);
  }
  /** @param {ImplLine} line */
  const rank = ({ cases: [{ impl }] }) => (baselines.has(impl) ? 2 : Number(impl !== "tuned"));
  return [...lines.values()].sort((a, b) => rank(a) - rank(b) || naturally(a.label, b.label));
}

/** Equal for the cases that one line would draw at one value of `x`. @param {Standing} row @param {string} x */
const pointKey = (row, x) => JSON.stringify([row.impl, row.device, row.timing, valueOf(row, x)]);

/** @param {Standing[]} cases @param {string} x */
const pointCount = (cases, x) => new Set(cases.map((row) => pointKey(row, x))).size;

/**
 * The value of a param that leaves the most points, if the param puts two cases on one point, or
 * if that value is a sweep's and the others are stray shapes, which would put a kink in its line.
 * @param {Standing[]} cases @param {string} x @param {string} name
 */
function fullestValue(cases, x, name) {
  /** @type {Map<string, Set<string>>} */
  const points = new Map(valuesOf(cases, name).map((value) => [value, new Set()]));
  if (points.size < 2) return [];
  for (const row of cases) points.get(valueOf(row, name))?.add(pointKey(row, x));
  const options = [...points].map(([value, { size }]) => ({
    name,
    values: [...points.keys()],
    value,
    size,
  }));
  const fullest = options.reduce((a, b) => (b.size >= a.size ? b : a));
  const total = pointCount(cases, x);
  const splits = options.reduce((sum, { size }) => sum + size, 0) > total;
  return splits || fullest.size >= MIN_SWEEP_SHARE * total ? [fullest] : [];
}

/**
 * Holds params fixed until each line has one case at each value of `x`, each time the param that
 * loses the fewest points. A param that only follows `x`, as in a list of real shapes, stays free.
 * @param {Standing[]} cases @param {string} x @param {string[]} varying @param {Record<string, string>} query
 */
function holdParams(cases, x, varying, query) {
  /** @type {HeldParam[]} */
  const held = [];
  for (;;) {
    const candidates = varying.flatMap((name) => (name === x ? [] : fullestValue(cases, x, name)));
    if (candidates.length === 0) return { held, cases };
    const {
      name,
      values,
      value: fullest,
    } = candidates.reduce((a, b) => (b.size >= a.size ? b : a));
    const value = values.includes(query[`at.${name}`]) ? query[`at.${name}`] : fullest;
    held.push({ name, values, value });
    cases = cases.filter((row) => valueOf(row, name) === value);
  }
}

/**
 * The cases to plot, and the param to plot them against: by default the number that gives the
 * most points.
 * @param {Standing[]} all @param {Record<string, string>} query `x`, and `at.NAME` for those held
 */
export function sliceOf(all, query) {
  const names = [...new Set(all.flatMap(({ params }) => Object.keys(params)))];
  const unsorted = names.filter((name) => valuesOf(all, name).length > 1);
  const varying = unsorted
    .map((name) => ({
      name,
      isNumber: Number(all.some(({ params }) => typeof params[name] === "number")),
      count: valuesOf(holdParams(all, name, unsorted, {}).cases, name).length,
    }))
    .sort((a, b) => b.isNumber - a.isNumber || b.count - a.count)
    .map(({ name }) => name);
  if (varying.length === 0) return null;
  const x = varying.includes(query.x) ? query.x : varying[0];
  const { held, cases } = holdParams(all, x, unsorted, query);
  const free = varying.filter((name) => name !== x && valuesOf(cases, name).length > 1);
  return { x, varying, held, free, cases };
}

/** Round values that span these, at most about `most` of them. @param {number} low @param {number} high */
export function logTicks(low, high, most = 7) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  /** @type {number[]} */
  let ticks = [];
  for (const digits of [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]]) {
    const all = Array.from({ length: last - first + 3 }, (_, index) =>
      digits.map((digit) => Number(`${digit}e${first + index - 1}`)),
    ).flat();
    const start = all.findIndex((tick) => tick > low) - 1;
    ticks = all.slice(start, all.findIndex((tick) => tick > high) + 1);
    if (ticks.length <= most) break;
  }
  return ticks;
}
