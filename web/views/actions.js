// Buttons that change something, and say so where the service refuses.

import { getFile } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { failureNotice } from "./states.js";

const KEEP_DOWNLOAD_MS = 60_000;

/**
 * @param {string} label
 * @param {HTMLElement} problem where a refusal is shown
 * @param {string} failure its headline
 * @param {() => Promise<unknown>} act
 */
export function actionButton(label, problem, failure, act) {
  /** @param {MouseEvent} event */
  async function onclick({ detail: clicks }) {
    // By the second click of a double click, another button may have taken this one's place.
    if (button.ariaBusy || clicks > 1) return;
    button.ariaBusy = "true"; // unlike `disabled`, this keeps the keyboard's focus
    replace(problem);
    await act().catch((error) => replace(problem, failureNotice(failure, error)));
    button.ariaBusy = null;
  }
  const button = el("button", { type: "button", onclick }, label);
  return button;
}

/** @param {string} label @param {string} name @param {string} path @param {() => Query} queryNow */
export function downloadButton(label, name, path, queryNow = () => ({})) {
  const problem = el("span", { role: "alert" });
  const save = () => saveFile(name, path, queryNow());
  return el("span", {}, actionButton(label, problem, "It was not saved.", save), problem);
}

/** A plain link could not send the token. @param {string} name @param {string} path @param {Query} query */
export async function saveFile(name, path, query = {}) {
  const url = URL.createObjectURL(await getFile(path, query));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_DOWNLOAD_MS);
}
