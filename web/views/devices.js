import { formatCode } from "../lib/format.js";
import { badge, stateBadge } from "./badges.js";
import { noticeView } from "./states.js";

/** @param {string | undefined} why there is no GPU, if that is the reason */
export const cpuNotice = (why) =>
  noticeView(
    "info",
    "Measuring on the CPU, not a GPU.",
    why && `${why.replace(/\.?$/, ".")} `,
    "Times are real, by the wall clock, and say nothing of speed on a GPU.",
  );

/** @param {Device} device */
export function deviceBadge({ state, problem }) {
  if (problem) return badge("error", "unusable");
  if (state === "idle" || state === "running") return stateBadge(state);
  return badge("flag", state === "busy" ? "used by others" : formatCode(state));
}
