// Tables of cases. What all the rows of a table share is said once, above it.

import { el } from "../lib/dom.js";
import { formatParams } from "../lib/format.js";

/** @typedef {Case & { device: string, project?: string }} Row */

const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** @param {Params} params @param {(name: string) => boolean} wanted */
const pick = (params, wanted) =>
  Object.fromEntries(Object.entries(params).filter(([name]) => wanted(name)));

/**
 * @template {Row} R
 * @param {R[]} members
 */
function describeGroup(members) {
  const { operator, device, project, params } = members[0];
  const shared = pick(params, (name) => members.every((row) => row.params[name] === params[name]));
  /** @param {R} row */
  const paramsOf = (row) => formatParams(pick(row.params, (name) => !(name in shared)));
  // The impls of one shape stand side by side, where they can be compared.
  const rows = [...members].sort(
    (a, b) => naturally(paramsOf(a), paramsOf(b)) || naturally(a.impl, b.impl),
  );
  const owner = project && project !== "builtin" ? `${project} / ` : "";
  return {
    title: owner + operator,
    subtitle: [el("code", {}, formatParams(shared)), formatParams(shared) && " on ", device],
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
 * @param {{ title: string, subtitle: import("../lib/dom.js").Child }} group
 * @param {Node} table
 */
export const groupView = ({ title, subtitle }, table) =>
  el(
    "div",
    { class: "group" },
    el("div", { class: "row" }, el("h3", {}, title), el("span", { class: "muted" }, subtitle)),
    table,
  );
