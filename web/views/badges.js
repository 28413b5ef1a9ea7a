// States and outcomes. Each has a sign and a word, so that colour never carries the meaning alone.

import { el } from "../lib/dom.js";
import { formatCode, formatCount } from "../lib/format.js";
import { kindOf } from "../lib/outcome.js";

/** The trend chart marks points with the same signs and tones. */
export const LOOKS = {
  good: { tone: "good", sign: "✓" },
  failed: { tone: "bad", sign: "✕" },
  error: { tone: "bad", sign: "▲" },
  skipped: { tone: "warn", sign: "○" },
  absent: { tone: "warn", sign: "○" },
  worse: { tone: "bad", sign: "▼" },
  better: { tone: "good", sign: "★" },
  flag: { tone: "warn", sign: "!" },
  busy: { tone: "info", sign: "●" },
  plain: { tone: "plain", sign: "" },
};

/** @param {keyof LOOKS} look @param {string} text */
export function badge(look, text) {
  const { tone, sign } = LOOKS[look];
  const mark = sign && el("span", { class: "sign", "aria-hidden": "true" }, sign);
  return el("span", { class: `badge ${tone}` }, mark, text);
}

/** @param {Outcome} outcome */
export function outcomeBadge(outcome) {
  const { status, reason, verdict = "unchecked" } = outcome;
  if (status !== "measured")
    return badge(kindOf(outcome), reason ? `${status}: ${formatCode(reason)}` : status);
  return badge(verdict === "unchecked" ? "plain" : kindOf(outcome), formatCode(verdict));
}

/** `done` stays neutral: it says that every case has a result, not that all are good. */
const STATE_LOOKS = /** @type {Record<string, keyof LOOKS>} */ ({
  running: "busy",
  paused: "flag",
  failed: "error",
  cancelled: "skipped",
});

/** @param {string} state of a run, a job or a device */
export const stateBadge = (state) => badge(STATE_LOOKS[state] ?? "plain", state);

/** @param {Run["counts"]} counts */
export function countsView({ measured, failed_verdicts, error, skipped }) {
  const good = measured - failed_verdicts;
  return el(
    "span",
    { class: "row tight" },
    failed_verdicts > 0 && badge("failed", `${failed_verdicts} failed`),
    error > 0 && badge("error", formatCount(error, "error")),
    skipped > 0 && badge("skipped", `${skipped} skipped`),
    good > 0 && badge("good", `${good} good`),
  );
}

/** @param {Progress} progress */
export const progressView = ({ done, total }) =>
  el(
    "span",
    { class: "progress" },
    el("progress", { value: done, max: Math.max(total, 1), "aria-label": "Cases done" }),
    `${done} of ${total}`,
  );
