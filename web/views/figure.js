import { el } from "../lib/dom.js";
import { formatValue, isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";

/**
 * The time of a wrong answer is shown struck through, so that nobody quotes it.
 * @param {Outcome} outcome @param {number | undefined} value @param {string} unit
 */
export function figureView(outcome, value, unit) {
  const text = formatValue(value, unit);
  if (!isFigure(value)) return el("span", { class: "muted" }, text);
  if (isGood(outcome)) return el("span", { class: "figure" }, text);
  return el("s", { class: "muted", title: "The answer was wrong, so this does not count" }, text);
}
