import { el } from "../lib/dom.js";
import { ABSENT, formatInterval, formatPercent, formatValue, isFigure } from "../lib/format.js";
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

/**
 * The wider side of an interval, as a share: three digits seldom tell its ends apart.
 * @param {number | undefined} value @param {number | undefined} low @param {number | undefined} high
 * @param {string} unit
 */
export function uncertaintyView(value, low, high, unit) {
  if (!value || !isFigure(low) || !isFigure(high)) return ABSENT;
  const share = Math.max(value - low, high - value) / Math.abs(value);
  const title = formatInterval(low, high, unit);
  return el("span", { title }, `±${formatPercent(share && Math.max(share, 0.001))}`);
}
