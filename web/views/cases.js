// Tables of cases. What all the rows of a table share is said once, above it.

import { el } from "../lib/dom.js";
import { formatParam, formatParams, naturally } from "../lib/format.js";

/** @typedef {Case & { device?: string, project?: string }} Row */

/** @param {Params} params @param {(name: string) => boolean} wanted */
const pick = (params, wanted) =>
  Object.fromEntries(Object.entries(params).filter(([name]) => wanted(name)));

/** The params that all of these have in common, and each one's others. @param {Case[]} cases */
export function splitParams(cases) {
  const params = cases[0]?.params ?? {};
  const shared = pick(params, (name) =>
    cases.every((row) => formatParam(row.params[name]) === formatParam(params[name])),
  );
  /** @param {Case} row */
  const paramsOf = (row) => formatParams(pick(row.params, (name) => !Object.hasOwn(shared, name)));
  return { shared, paramsOf };
}

/**
 * @template {Row} R
 * @param {R[]} members
 */
function describeGroup(members) {
  const { operator, device, project } = members[0];
  const { shared, paramsOf } = splitParams(members);
  // The impls of one shape stand side by side, where they can be compared.
  const rows = [...members].sort(
    (a, b) => naturally(paramsOf(a), paramsOf(b)) || naturally(a.impl ?? "", b.impl ?? ""),
  );
  const owner = project && project !== "builtin" ? `${project} / ` : "";
  return {
    title: owner + operator,
    subtitle: [
      el("code", {}, formatParams(shared)),
      formatParams(shared) && device && " on ",
      device,
    ],
    rows,
    paramsOf,
  };
}

/**
 * One group for each operator on each device.
 * @template {Row} R
 * @param {R[]} rows
 */
export function groupCases(rows) {
  /** @type {Map<string, R[]>} */
  const groups = new Map();
  for (const row of rows) {
    const key = JSON.stringify([row.project, row.operator, row.device]);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(row);
  }
  return [...groups.values()].map(describeGroup);
}

/**
 * @param {{ title: import("../lib/dom.js").Child, subtitle: import("../lib/dom.js").Child }} group
 * @param {Node} table
 */
export const groupView = ({ title, subtitle }, table) =>
  el(
    "div",
    { class: "group" },
    el("div", { class: "row" }, el("h3", {}, title), el("span", { class: "muted" }, subtitle)),
    table,
  );
