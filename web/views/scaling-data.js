// Which cases an operator's charts show, and where. Nothing here touches the page.

import { naturally } from "../lib/format.js";

/** @typedef {{ label: string, cases: Standing[] }} ImplLine */

/** @param {Standing[]} cases @param {string} name */
export const valuesOf = (cases, name) =>
  [
    ...new Set(
      cases.filter(({ params }) => name in params).map(({ params }) => String(params[name])),
    ),
  ].sort(naturally);

/** One line for each impl, and for each of its timings: those are never joined. Baselines come last. @param {Standing[]} cases */
export function linesOf(cases) {
  const several = new Set(cases.map(({ timing }) => timing)).size > 1;
  const baselines = new Set(cases.map(({ baseline }) => baseline));
  /** @type {Map<string, ImplLine>} */
  const lines = new Map();
  for (const row of cases) {
    const label = (row.impl ?? row.operator) + (several && row.timing ? ` (${row.timing})` : "");
    if (!lines.has(label)) lines.set(label, { label, cases: [] });
    lines.get(label)?.cases.push(row);
  }
  /** @param {ImplLine} line */
  const rank = ({ cases: [{ impl }] }) => (baselines.has(impl) ? 2 : Number(impl !== "tuned"));
  return [...lines.values()].sort((a, b) => rank(a) - rank(b) || naturally(a.label, b.label));
}

/** Whether some line would have two cases at one value of `x`. @param {Standing[]} cases @param {string} x @param {string} name */
function splitsPoints(cases, x, name) {
  const seen = new Map();
  return cases.some(({ impl, timing, params }) => {
    const key = JSON.stringify([impl, timing, params[x]]);
    if (!seen.has(key)) seen.set(key, String(params[name]));
    return seen.get(key) !== String(params[name]);
  });
}

/**
 * Picks the param to plot against, and holds others fixed until each line has one case at each of
 * its values. A param that only follows it, as in a list of real shapes, stays free.
 * @param {Standing[]} all @param {Record<string, string>} query `x`, and `at.NAME` for those held
 */
export function sliceOf(all, query) {
  const names = [...new Set(all.flatMap(({ params }) => Object.keys(params)))];
  /** @param {string} name */
  const isNumber = (name) => Number(all.some(({ params }) => typeof params[name] === "number"));
  const varying = names
    .map((name) => ({ name, count: valuesOf(all, name).length }))
    .filter(({ count }) => count > 1)
    .sort((a, b) => isNumber(b.name) - isNumber(a.name) || b.count - a.count)
    .map(({ name }) => name);
  const x = varying.includes(query.x) ? query.x : varying[0];
  let cases = all.filter(({ params }) => x in params);
  const held = [];
  for (const name of [...names].sort((a, b) => varying.indexOf(b) - varying.indexOf(a))) {
    if (name === x || !splitsPoints(cases, x, name)) continue;
    /** @param {string} value */
    const having = (value) => cases.filter(({ params }) => String(params[name]) === value);
    const values = valuesOf(cases, name);
    const fullest = values.reduce((a, b) => (having(b).length >= having(a).length ? b : a));
    const value = values.includes(query[`at.${name}`]) ? query[`at.${name}`] : fullest;
    held.push({ name, values, value });
    cases = having(value);
  }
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
