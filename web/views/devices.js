import { el } from "../lib/dom.js";
import { formatBytes, formatCount, isFigure } from "../lib/format.js";
import { stateBadge } from "./badges.js";
import { runLink } from "./runs.js";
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
function deviceCard({ id, kind, model, state, run, queue, free_bytes, total_bytes }) {
  const free = isFigure(free_bytes) ? `${formatBytes(free_bytes)} free of ` : "";
  const memory = isFigure(total_bytes) && ` · ${free}${formatBytes(total_bytes)}`;
  return el(
    "li",
    { class: "card device" },
    el("div", { class: "heading" }, el("h3", {}, model), stateBadge(state)),
    el("p", { class: "muted" }, kind === "cuda" ? "GPU" : "CPU", memory),
    el("p", { class: "muted" }, el("code", {}, id)),
    el(
      "p",
      {},
      run !== undefined && ["Working on run ", runLink(run), " · "],
      queue > 0 ? `${formatCount(queue, "job")} waiting` : "Nothing waiting",
    ),
  );
}

/** @param {Device[]} devices */
export const devicesView = (devices) => el("ul", { class: "cards" }, devices.map(deviceCard));
