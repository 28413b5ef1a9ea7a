// Changes, and what else differed. A sign and a word go with every colour.

import { el } from "../lib/dom.js";
import {
  ABSENT,
  formatAny,
  formatBytes,
  formatChange,
  formatPercent,
  formatTime,
  isFigure,
} from "../lib/format.js";
import { badge } from "./badges.js";

/** @param {number} ratio after over before @param {Measure} measure */
const isWorse = (ratio, { better }) => (better === "higher" ? ratio < 1 : ratio > 1);

/** A change that is not known to exceed the noise gets neither colour nor word. @param {number | null | undefined} ratio @param {Measure} measure */
export function changeView(ratio, measure, real = true) {
  if (!isFigure(ratio) || ratio <= 0) return el("span", { class: "muted" }, ABSENT);
  if (!real) return el("span", { class: "change" }, formatChange(ratio));
  const worse = isWorse(ratio, measure);
  const words = (measure.metric ?? "time") === "time" ? ["faster", "slower"] : ["better", "worse"];
  return el(
    "span",
    { class: `change real ${worse ? "bad" : "good"}` },
    formatChange(ratio),
    el("small", {}, ` (${words[Number(worse)]})`),
  );
}

/** For a change in accuracy. @param {Partial<Change>} change */
export const toleranceUsedText = ({ tolerance_used_before: before, tolerance_used_after: after }) =>
  isFigure(after) && `${formatPercent(before)} → ${formatPercent(after)} of tolerance`;

/** Alerts' kinds, comparisons' changes, and gates. @type {Record<string, keyof typeof import("./badges.js").LOOKS>} */
const LOOK_OF = {
  broken: "failed",
  regression: "worse",
  regressed: "worse",
  accuracy: "flag",
  missing: "skipped",
  improvement: "better",
  improved: "better",
  fixed: "good",
  pass: "good",
  fail: "failed",
  inconclusive: "flag",
};

/** @param {string} kind */
export const lookOf = (kind) => LOOK_OF[kind] ?? "plain";

/** @param {string} kind */
export const kindBadge = (kind, text = kind) => badge(lookOf(kind), text);

/** @type {Record<string, string>} */
const NAMES = {
  local_bytes: "spills",
  shared_bytes: "shared memory",
  sm_clock_mhz: "SM clock, MHz",
  memory_clock_mhz: "memory clock, MHz",
  throttle_reasons: "throttled by",
  device_id: "device",
  host_ns: "CPU time per call",
  min_change: "minimum change",
};

/** @param {Difference} difference */
function formatDifference({ what, base, head }) {
  /** @param {unknown} value */
  function format(value) {
    if (typeof value === "number" && what.endsWith("bytes")) return formatBytes(value);
    if (typeof value === "number" && what === "host_ns") return formatTime(value);
    const isSize = Array.isArray(value) && value.length > 0 && value.every(Number.isInteger);
    return isSize ? value.join("×") : formatAny(value);
  }
  const [before, after] = [format(base), format(head)];
  const values =
    before === after ? `${formatAny(base)} → ${formatAny(head)}` : `${before} → ${after}`;
  return { name: Object.hasOwn(NAMES, what) ? NAMES[what] : what, values };
}

/** @param {Difference[] | undefined} differences @param {number} [of] series, where they are counted */
export const differencesView = (differences = [], of = 0) =>
  differences.length > 0 &&
  el(
    "ul",
    { class: "differences", "aria-label": "What else changed" },
    differences.map((difference) => {
      const { name, values } = formatDifference(difference);
      const count = difference.series_count;
      return el(
        "li",
        { title: difference.kernel },
        `${name} `,
        el("strong", {}, values),
        count !== undefined && of > 1 && ` in ${count} of ${of}`,
      );
    }),
  );

/** A bar from the middle: right is worse, and the end is a factor of `reach`. @param {number | null} ratio @param {Measure} measure @param {boolean} real @param {number} reach */
export function changeBar(ratio, measure, real, reach) {
  if (!isFigure(ratio) || ratio <= 0) return null;
  const worse = isWorse(ratio, measure);
  const fill = el("span", { class: real ? (worse ? "bad" : "good") : "plain" });
  fill.style.width = `${Math.min(Math.abs(Math.log(ratio)) / Math.log(reach), 1) * 50}%`;
  fill.style[worse ? "left" : "right"] = "50%";
  return el("span", { class: "diverging", "aria-hidden": "true" }, fill);
}
