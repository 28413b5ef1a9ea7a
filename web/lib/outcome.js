// What a result or a run amounts to. The service says which verdicts are good; until it has, none is.

/** Filled by api.js. @type {Set<string>} */
export const goodVerdicts = new Set();

/** @param {Outcome} outcome @returns {"good" | "failed" | "error" | "skipped" | "absent"} */
export function kindOf({ status, verdict = "unchecked" }) {
  if (status !== "measured") return status;
  return goodVerdicts.has(verdict) ? "good" : "failed";
}

/** @param {Outcome} outcome */
export const isGood = (outcome) => kindOf(outcome) === "good";

/** Whether a series' latest value can be quoted. @param {Standing} row */
export const isUsable = (row) => isGood(row) && !row.absent && !row.throttled;

/** @param {{ state: string }} runOrJob */
export const isActive = ({ state }) => state === "queued" || state === "running";
