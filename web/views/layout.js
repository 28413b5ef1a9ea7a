// The pieces that every page is laid out with.

import { el } from "../lib/dom.js";
import { href } from "../lib/router.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/** @param {Child} title @param {Child} subtitle @param {Child[]} actions */
export const titleView = (title, subtitle, ...actions) =>
  el(
    "div",
    { class: "title" },
    el("div", {}, el("h1", {}, title), subtitle && el("p", { class: "muted" }, subtitle)),
    el("div", { class: "row" }, ...actions),
  );

/** @param {Child} title @param {Child} aside @param {Child[]} content */
export const sectionView = (title, aside, ...content) =>
  el(
    "section",
    {},
    el("div", { class: "heading" }, el("h2", {}, title), el("div", { class: "muted" }, aside)),
    ...content,
  );

/** Labelled values. Those that are absent are left out. @param {[string, Child][]} facts */
export const factsView = (facts) =>
  el(
    "dl",
    { class: "facts card" },
    facts
      .filter(([, value]) => value || value === 0)
      .map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))),
  );

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [style] classes of its cells: "number" aligns right, "wide" may wrap
 */

/**
 * @template Row
 * @param {string} label
 * @param {(Column<Row> | false)[]} maybeColumns
 * @param {Row[]} rows
 * @param {(row: Row) => Child[]} [notesOf] lines to put under a row, across the table
 */
export function tableView(label, maybeColumns, rows, notesOf = () => []) {
  const columns = maybeColumns.filter((column) => column !== false);
  const head = columns.map(({ title, style }) => el("th", { scope: "col", class: style }, title));
  const bodies = rows.map((row) => {
    const notes = notesOf(row);
    const cells = columns.map(({ cell, style, title }) =>
      el("td", { class: style, "data-title": title }, cell(row)),
    );
    return el(
      "tbody",
      {},
      el("tr", {}, cells),
      notes.length > 0 &&
        el("tr", { class: "notes" }, el("td", { colspan: columns.length }, ...notes)),
    );
  });
  // It can take focus so that the keyboard can scroll it in a narrow window.
  return el(
    "div",
    { class: "table card", role: "group", "aria-label": label, tabindex: 0 },
    el("table", {}, el("thead", {}, el("tr", {}, head)), bodies),
  );
}

/** In a narrow window its rows become cards, so that no value is out of sight. @param {HTMLElement} table */
export function stacking(table) {
  table.classList.add("stacking");
  return table;
}

/** Links that choose between views of a page. @param {string} label @param {[string, string, boolean][]} choices text, address, chosen */
export const choicesView = (label, choices) =>
  el(
    "nav",
    { class: "choices", "aria-label": label },
    choices.map(([text, to, chosen]) =>
      el("a", { href: to, "aria-current": chosen && "true" }, text),
    ),
  );

/** @param {string} path @param {Query} query @param {string | null} next a list's cursor */
export const pagerView = (path, query, next) =>
  Boolean(query.cursor || next) &&
  el(
    "nav",
    { class: "row", "aria-label": "Pages" },
    Boolean(query.cursor) &&
      el("a", { class: "button", href: href(path, { ...query, cursor: null }) }, "First page"),
    next && el("a", { class: "button", href: href(path, { ...query, cursor: next }) }, "Next page"),
  );

/** @param {string} text @param {HTMLElement} control */
export const fieldView = (text, control) => el("label", {}, el("span", {}, text), control);

/**
 * @param {[string, string][]} options value and text
 * @param {string | undefined} chosen
 * @param {(value: string) => void} [onChange]
 */
export const selectView = (options, chosen, onChange) =>
  el(
    "select",
    { onchange: (event) => onChange?.(event.target.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
