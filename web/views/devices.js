import { el } from "../lib/dom.js";
import { formatCode, formatDateTime } from "../lib/format.js";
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

export const noDevicesView = () =>
  el(
    "p",
    { class: "muted" },
    "This service has no devices, and only keeps results. Send them with ",
    el("code", {}, "kbenchd run --upload"),
    " or ",
    el("code", {}, "kbenchd gate --local --upload"),
    ".",
  );

/** @param {Device} device */
export function deviceBadge({ state, problem }) {
  if (problem) return badge("error", "unusable");
  if (state === "idle" || state === "running") return stateBadge(state);
  return badge("flag", state === "busy" ? "used by others" : formatCode(state));
}

/** Why a waiting job does not have this device yet. @param {Device} device */
export function waitText({ id, state, hold, available_time, run }) {
  if (hold) {
    const reason = hold.reason ? `: ${hold.reason}` : "";
    return `${id} is held by ${hold.held_by} until ${formatDateTime(hold.until)}${reason}`;
  }
  if (available_time) return `${id} is outside its hours until ${formatDateTime(available_time)}`;
  if (state === "busy") return `${id} is in use by somebody else's process`;
  return run ? `${id} is measuring run #${run}` : `${id} is free`;
}
