// What a result or a run amounts to. Every page judges by these, so that none disagrees.

/** @param {Outcome} outcome @returns {"good" | "failed" | "error" | "skipped" | "absent"} */
export function kindOf({ status, verdict = "unchecked" }) {
  if (status !== "measured") return status;
  return verdict === "pass" || verdict === "unchecked" ? "good" : "failed";
}

/** @param {Outcome} outcome */
export const isGood = (outcome) => kindOf(outcome) === "good";

/** @param {{ state: string }} runOrJob */
export const isActive = ({ state }) => state === "queued" || state === "running";
