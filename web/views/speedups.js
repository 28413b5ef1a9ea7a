// Geomean speed-ups: as a number, and over time.

import { ApiError, getOrRefusal } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCount, formatDateTime, formatSpeedup, isFigure } from "../lib/format.js";
import { hrefWith, navigate } from "../lib/router.js";
import { commitView } from "./commit.js";
import { choicesView, sectionView } from "./layout.js";
import { noticeView } from "./states.js";
import { trendView } from "./trend.js";

const HISTORY_RUNS = 365;
// What GET speedups/history reads at most: cases times runs.
const HISTORY_POINTS = 250_000;

/** @typedef {Point & { geomean: number | null, cases: number }} SpeedupPoint */

/** @param {SpeedupGroup} speedup @param {SpeedupGroup[]} all */
const nameOf = ({ impl, baseline, timing }, all) =>
  `${impl} over ${baseline}${all.some((other) => other.timing !== timing) ? ` (${timing})` : ""}`;

/** What a geomean covers. @param {SpeedupGroup} speedup */
export function coverageText({ min, max, cases, left_out, across_commits }) {
  return [
    formatCount(cases, "case") +
      (cases > 1 ? `, ${formatSpeedup(min)} to ${formatSpeedup(max)}` : ""),
    left_out && `${left_out} without a usable time on both sides`,
    across_commits && `${across_commits} across different commits`,
  ]
    .filter(Boolean)
    .join("; ");
}

/** @param {SpeedupGroup} speedup @param {SpeedupGroup[]} all @param {boolean} partial whether the page lists only some cases @returns {import("./controls.js").Tile} */
export const speedupTile = (speedup, all, partial) => [
  nameOf(speedup, all) + (partial ? ", all shapes" : ""),
  formatSpeedup(speedup.geomean),
  `geomean of ${coverageText(speedup)}`,
];

/** @param {(TrendPoint | null | undefined)[]} points */
function speedupReadout([shown]) {
  const point = /** @type {SpeedupPoint | null} */ (shown);
  if (!point) return el("span", { class: "muted" }, "Nothing was measured for a while.");
  const facts = [
    formatCount(point.cases, "case"),
    `run #${point.run}`,
    commitView(point),
    formatDateTime(point.run_time),
  ];
  return [
    el("span", { class: "figure" }, formatSpeedup(point.geomean)),
    facts.map((fact) => el("span", { class: "muted" }, fact)),
  ];
}

/** @param {Query} scope @param {SpeedupGroup[]} speedups @param {string | undefined} wanted @param {AbortSignal} signal */
export async function speedupHistorySection(scope, speedups, wanted, signal) {
  const chosen = speedups.find((one) => nameOf(one, speedups) === wanted) ?? speedups[0];
  const { impl, baseline, timing, cases, left_out } = chosen;
  // Naming the baseline makes the route take in all of the impl's cases, whatever their own is.
  const isOnlyBaseline =
    !scope.baseline && !speedups.some((one) => one.impl === impl && one.baseline !== baseline);
  const max_points = Math.max(
    Math.min(HISTORY_RUNS, Math.floor(HISTORY_POINTS / (cases + left_out) / 2)),
    1,
  );
  const which = { impl, timing, baseline: isOnlyBaseline ? null : baseline, max_points };
  /** @type {List<SpeedupPoint> | ApiError} */
  const answer = await getOrRefusal("speedups/history", { ...scope, ...which }, signal);
  if (answer instanceof ApiError)
    return noticeView("warn", "The speed-up cannot be followed over time:", answer.message);
  const { items } = answer;
  if (items.length < 2) return null;
  /** @type {TrendPoint[]} */
  const points = items.map((item) =>
    isFigure(item.geomean)
      ? { ...item, status: "measured", value: item.geomean }
      : { ...item, status: "absent" },
  );
  const names = speedups.map((one) => nameOf(one, speedups));
  const choices = choicesView(
    "Speed-up to follow",
    names.map((name, at) => [name, hrefWith({ speedup: name }), speedups[at] === chosen]),
  );
  const chart = trendView({
    lines: [points],
    format: formatSpeedup,
    readoutOf: speedupReadout,
    legend:
      "Higher is better. Each step covers only the cases that both of its runs have, so one that fails or is added does not move the line.",
    level: 1,
    short: true,
    onOpen: ({ run }) => navigate(`/runs/${run}`),
    signal,
  });
  return sectionView("Speed-up over time, all shapes", choices, chart);
}
