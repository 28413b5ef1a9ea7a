import { ApiError, get, getOrRefusal } from "../lib/api.js";
import { el } from "../lib/dom.js";
import {
  formatCount,
  formatDateTime,
  formatParams,
  formatPercent,
  formatSpeedup,
  isFigure,
} from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href, hrefWith, navigate } from "../lib/router.js";
import { splitParams } from "../views/cases.js";
import { commitView } from "../views/commit.js";
import { queryInput, querySelect, tilesView, toolbarView } from "../views/controls.js";
import { choicesView, pagerView, sectionView, titleView } from "../views/layout.js";
import { operatorHref, trailView } from "../views/links.js";
import { linesOf, sliceOf } from "../views/scaling-data.js";
import { scalingView } from "../views/scaling.js";
import { shapesView } from "../views/shapes.js";
import { emptyView, noticeView, notFoundView } from "../views/states.js";
import { trendView } from "../views/trend.js";

// With the speed-up's history, a page of these stays under 500 KB.
const PAGE_SIZE = 500;
const HISTORY_RUNS = 365;
// What GET speedups/history reads at most: cases times runs.
const HISTORY_POINTS = 250_000;
const SPEEDUPS_SHOWN = 10;

/** @typedef {TrendPoint & { geomean: number | null, cases: number }} SpeedupPoint */

/** @param {string[]} values @returns {[string, string][]} */
const optionsOf = (values) => values.map((value) => [value, value]);

/** @param {SpeedupGroup} speedup @param {SpeedupGroup[]} all */
const nameOf = ({ impl, baseline, timing }, all) =>
  `${impl} over ${baseline}${all.some((other) => other.timing !== timing) ? ` (${timing})` : ""}`;

/** @param {string} operator @param {OperatorGroup[]} groups @param {OperatorGroup} chosen */
function groupsView(operator, groups, chosen) {
  /** @param {"project" | "metric"} field */
  const varies = (field) => groups.some((group) => group[field] !== chosen[field]);
  return choicesView(
    "Device",
    groups.map((group) => [
      [
        varies("project") && group.project,
        group.device ?? "no device",
        varies("metric") && group.metric,
      ]
        .filter(Boolean)
        .join(" · "),
      operatorHref({ operator, ...group }),
      group === chosen,
    ]),
  );
}

/** @param {SpeedupGroup} speedup @param {SpeedupGroup[]} all @param {boolean} partial whether the page lists only some cases @returns {import("../views/controls.js").Tile} */
function speedupTile(speedup, all, partial) {
  const { geomean, min, max, cases, left_out } = speedup;
  const range = cases > 1 ? `, ${formatSpeedup(min)} to ${formatSpeedup(max)}` : "";
  const rest = left_out ? `; ${left_out} not good on both sides` : "";
  const detail = `geomean of ${formatCount(cases, "case")}${range}${rest}`;
  return [nameOf(speedup, all) + (partial ? ", all shapes" : ""), formatSpeedup(geomean), detail];
}

/** @param {SpeedupGroup[]} speedups @param {Standing[]} items @param {boolean} partial */
function summaryView(speedups, items, partial) {
  const good = items.filter((row) => isGood(row) && !row.absent);
  const [nearest] = good
    .filter((row) => row.share_of_limit)
    .sort((a, b) => (b.share_of_limit ?? 0) - (a.share_of_limit ?? 0));
  const alerted = items.filter((row) => row.alert).length;
  const { paramsOf } = splitParams(items);
  return tilesView([
    ...speedups.slice(0, SPEEDUPS_SHOWN).map((speedup) => speedupTile(speedup, speedups, partial)),
    [
      "Nearest to the limit",
      nearest && formatPercent(nearest.share_of_limit),
      nearest && `${nearest.impl ?? ""} ${paramsOf(nearest)}`,
    ],
    ["Good cases", `${good.length} of ${items.length}`, `${alerted || "none"} in open alerts`],
  ]);
}

/** @param {Standing[]} all @param {Record<string, string>} query */
function scalingSection(all, query) {
  const { x, varying, held, free, cases } = sliceOf(all, query);
  if (cases.length === 0) return null;
  // Lines keep their colours whichever slice is shown.
  const lines = linesOf(all).map((line) => ({
    ...line,
    cases: line.cases.filter((row) => cases.includes(row)),
  }));
  const controls = toolbarView(
    querySelect("Against", "x", optionsOf(varying), x),
    held.map(({ name, values, value }) =>
      querySelect(name, `at.${name}`, optionsOf(values), value),
    ),
  );
  const caveat = `These points also differ in ${free.join(", ")}; each one's tooltip has its shape.`;
  return sectionView(
    "Scaling",
    controls,
    scalingView(lines, x),
    free.length > 0 && el("p", { class: "muted" }, caveat),
  );
}

/** @param {(TrendPoint | null | undefined)[]} points */
function speedupReadout([shown]) {
  const point = /** @type {SpeedupPoint | null} */ (shown);
  if (!point) return el("span", { class: "muted" }, "Nothing was measured for a while.");
  const facts = [
    formatCount(point.cases, "case"),
    `run #${point.run}`,
    commitView(point),
    formatDateTime(point.time),
  ];
  return [
    el("span", { class: "figure" }, formatSpeedup(point.geomean)),
    facts.map((fact) => el("span", { class: "muted" }, fact)),
  ];
}

/** @param {Query} scope @param {SpeedupGroup[]} speedups @param {string | undefined} wanted @param {AbortSignal} signal */
async function historySection(scope, speedups, wanted, signal) {
  const chosen = speedups.find((one) => nameOf(one, speedups) === wanted) ?? speedups[0];
  const { impl, baseline, timing, cases, left_out } = chosen;
  // Naming the baseline makes the route take in all of the impl's cases, whatever their own is.
  const isOnlyBaseline = !speedups.some((one) => one.impl === impl && one.baseline !== baseline);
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

/** @param {OperatorGroup[]} groups @param {Record<string, string>} query */
const findGroup = (groups, { project, device, metric }) =>
  groups.find(
    (group) =>
      group.project === (project ?? group.project) &&
      (group.device === device || (!device && groups.every((other) => other.device))) &&
      (metric ? group.metric === metric : true),
  );

/** @type {import("../lib/router.js").Page} */
export async function operatorPage({ query, signal }) {
  const { name: operator = "", q, cursor } = query;
  /** @type {{ groups: OperatorGroup[] }} */
  const { groups } = operator
    ? await get("overview/cases", { operator, limit: 1 }, signal)
    : { groups: [] };
  const group = findGroup(groups, query);
  if (!group) {
    const detail = `No such results of “${operator}” are on a project's default branch.`;
    return { title: "Not found", content: notFoundView(detail) };
  }
  const scope = { operator, project: group.project, device: group.device, metric: group.metric };
  /** @type {StandingList} */
  const list = await get("overview/cases", { ...scope, q, cursor, limit: PAGE_SIZE }, signal);
  // No filter can ask for the series that have no device.
  const items = list.items.filter((row) => row.device === group.device);
  const speedups = list.speedups
    .filter((one) => one.device === group.device)
    .sort((a, b) => (b.geomean ?? 0) - (a.geomean ?? 0));
  const timings = [...new Set(items.map(({ timing }) => timing).filter(Boolean))];
  const shared = formatParams(splitParams(items).shared);
  const content = [
    trailView([[group.project, href("/", { project: group.project })]]),
    titleView(
      operator,
      [
        shared && el("code", { class: "shape" }, shared),
        [
          (q ? `${list.total} of ` : "") + formatCount(group.series, "series", "series"),
          ...timings,
        ].join(" · "),
      ],
      groupsView(operator, groups, group),
    ),
    timings.length > 1 &&
      noticeView(
        "warn",
        "These were timed in different ways.",
        "Only figures with the same timing can be compared.",
      ),
    list.items.length < list.total &&
      noticeView(
        "info",
        `Showing ${list.items.length} of ${formatCount(list.total, "case")}.`,
        "The charts and the table cover only those: filter them, or turn the page.",
      ),
    items.length > 0 && summaryView(speedups, items, items.length < group.series),
    scalingSection(items, query),
    sectionView(
      "Shapes",
      toolbarView(queryInput("Filter", "q", "as in: tuned batch=16")),
      items.length > 0
        ? shapesView(linesOf(items))
        : emptyView(
            "No case matches",
            "KEY=VALUE must equal a param; other words must occur in the case.",
          ),
      pagerView("/operator", query, list.next),
    ),
    speedups.length > 0 &&
      group.device &&
      (await historySection(scope, speedups, query.speedup, signal)),
  ];
  return { title: operator, content };
}
