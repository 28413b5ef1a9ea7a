import { el } from "../lib/dom.js";
import { formatAge, formatDateTime } from "../lib/format.js";

const REFRESH_MS = 20_000;

/** "5 min ago", with the exact time on hover. @param {string} time */
export const ageView = (time) =>
  el("time", { class: "age", datetime: time, title: formatDateTime(time) }, formatAge(time));

/** A tab left open overnight must not go on saying "just now". */
export function keepTimesFresh() {
  setInterval(() => {
    for (const node of document.querySelectorAll("time.age"))
      node.textContent = formatAge(node.getAttribute("datetime") ?? "");
  }, REFRESH_MS);
}
