// Putting text on the clipboard.

import { el } from "../lib/dom.js";

const FEEDBACK_MS = 2000;

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Browsers keep that API from pages served over plain HTTP, as a service on a lab network is.
  const focused = document.activeElement;
  const holder = document.body.appendChild(el("textarea", { class: "unseen" }, text));
  holder.select();
  const copied = document.execCommand("copy");
  holder.remove();
  if (focused instanceof HTMLElement) focused.focus();
  if (!copied) throw new Error("the browser refused");
}

/** @param {string} label @param {() => string | Promise<string>} textOf */
export function copyButton(label, textOf) {
  async function onclick() {
    try {
      await copy(await textOf());
      button.textContent = "Copied";
    } catch {
      button.textContent = "Could not copy";
    }
    setTimeout(() => (button.textContent = label), FEEDBACK_MS);
  }
  const button = el("button", { type: "button", "aria-live": "polite", onclick }, label);
  return button;
}

/** A shell command, ready to be copied. @param {string} command */
export const commandView = (command) =>
  el(
    "div",
    { class: "command card" },
    el("code", {}, command),
    copyButton("Copy", () => command),
  );
