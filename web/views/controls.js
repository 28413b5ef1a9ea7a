// Controls whose value lives in the address, and the key numbers at the top of a page.

import { el, replace } from "../lib/dom.js";
import { currentAddress, navigateWith, refresh } from "../lib/router.js";
import { fieldView, selectView } from "./layout.js";
import { failureNotice } from "./states.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {[label: string, value: Child, detail?: Child]} Tile */

/** @param {string} label @param {string} name of the field @param {[string, string][]} options @param {string} [chosen] */
export function querySelect(label, name, options, chosen = currentAddress().query[name]) {
  const select = selectView(options, chosen, (value) => navigateWith({ [name]: value }));
  select.name = name;
  return fieldView(label, select);
}

/** It takes effect on Enter. @param {string} label @param {string} name @param {string} placeholder */
export function queryInput(label, name, placeholder, size = 26) {
  const value = currentAddress().query[name];
  const apply = () => navigateWith({ [name]: input.value.trim() });
  const input = el("input", { type: "search", name, value, placeholder, size, onchange: apply });
  input.addEventListener("input", () => input.value || apply());
  return fieldView(label, input);
}

/** @param {Child[]} controls */
export const toolbarView = (...controls) => el("div", { class: "toolbar" }, ...controls);

/** Those without a value are left out. @param {Tile[]} tiles */
export const tilesView = (tiles) =>
  el(
    "dl",
    { class: "tiles card" },
    tiles
      .filter(([, value]) => value)
      .map(([label, value, detail]) =>
        el(
          "div",
          {},
          el("dt", {}, label),
          el("dd", { class: "value" }, value),
          detail && el("dd", { class: "muted" }, detail),
        ),
      ),
  );

/** A share from 0 to 1 as a bar, beside its number. @param {number} share @param {string} tone */
export function meterView(share, tone = "info") {
  const fill = el("span", { class: tone });
  fill.style.width = `${Math.min(Math.max(share, 0), 1) * 100}%`;
  return el("span", { class: "gauge", "aria-hidden": "true" }, fill);
}

/**
 * Runs a write and shows the page anew; or says why not, and keeps what was typed. Until then,
 * further writes that share `problem` are ignored, so that a double click makes one.
 * @param {() => Promise<unknown>} change @param {HTMLElement} problem
 */
export async function submit(change, problem) {
  if (problem.ariaBusy) return;
  problem.ariaBusy = "true";
  try {
    await change();
    refresh();
  } catch (error) {
    problem.ariaBusy = null;
    replace(problem, failureNotice("That was not saved.", error));
  }
}
