// When each launch of a call ran.

import { el } from "../lib/dom.js";
import { formatBytes, formatTime, isFigure } from "../lib/format.js";

/** @param {Kernel} launch */
export const launchName = ({ kind, name, bytes }) =>
  kind === "kernel" ? (name ?? kind) : `${kind} of ${formatBytes(bytes)}`;

/** @param {Kernel} launch */
const endOf = ({ start_ns = 0, median_ns = 0 }) => start_ns + median_ns;

/** Launches that overlap go to separate lanes. @param {Kernel[]} launches */
function lanesOf(launches) {
  /** @type {Kernel[][]} */
  const lanes = [];
  for (const launch of [...launches].sort((a, b) => (a.start_ns ?? 0) - (b.start_ns ?? 0))) {
    // Starts and lengths are separate medians, so neighbours can seem to overlap a little.
    const slack = 0.05 * (launch.median_ns ?? 0);
    const free = lanes.find(
      (lane) => endOf(lane[lane.length - 1]) <= (launch.start_ns ?? 0) + slack,
    );
    if (free) free.push(launch);
    else lanes.push([launch]);
  }
  return lanes;
}

/** @param {Kernel} launch @param {number} reach */
function barView(launch, reach) {
  const { kind, start_ns = 0, median_ns = 0 } = launch;
  const title = `${launchName(launch)}: ${formatTime(median_ns)}, from ${formatTime(start_ns)}`;
  const bar = el(
    "span",
    { class: kind === "kernel" ? "kernel" : "copy", title },
    launchName(launch),
  );
  bar.style.left = `${(100 * start_ns) / reach}%`;
  bar.style.width = `${(100 * median_ns) / reach}%`;
  return bar;
}

/** All on one scale. @param {[label: string, launches: Kernel[] | undefined][]} calls */
export function timelineView(calls) {
  const all = calls.flatMap(([, launches = []]) => launches);
  if (all.length === 0 || !all.every(({ start_ns }) => isFigure(start_ns))) return null;
  const reach = Math.max(...all.map(endOf));
  return el(
    "div",
    { class: "launches", role: "group", "aria-label": "Timeline" },
    calls.map(([label, launches = []]) => [
      el("span", { class: "muted" }, label),
      el(
        "div",
        {},
        lanesOf(launches).map((lane) =>
          el(
            "div",
            { class: "lane" },
            lane.map((launch) => barView(launch, reach)),
          ),
        ),
      ),
      el("span", { class: "muted" }, formatTime(Math.max(...launches.map(endOf)))),
    ]),
  );
}
