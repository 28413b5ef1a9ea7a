import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCount, formatParams, formatPercent } from "../lib/format.js";
import { isUsable } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { splitParams } from "../views/cases.js";
import { queryInput, querySelect, tilesView, toolbarView } from "../views/controls.js";
import { choicesView, pagerView, sectionView, titleView } from "../views/layout.js";
import { operatorHref, trailView } from "../views/links.js";
import { linesOf, sliceOf } from "../views/scaling-data.js";
import { scalingView } from "../views/scaling.js";
import { seriesView } from "../views/series.js";
import { shapesView } from "../views/shapes.js";
import { speedupHistorySection, speedupTile } from "../views/speedups.js";
import { emptyView, noticeView, notFoundView } from "../views/states.js";

// With the speed-up's history, a page of these stays under 500 KB.
const PAGE_SIZE = 500;
const BRANCH_SERIES_LISTED = 200;
const SPEEDUPS_SHOWN = 10;

/** @param {string[]} values @returns {[string, string][]} */
const optionsOf = (values) => values.map((value) => [value, value]);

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

/** @param {SpeedupGroup[]} speedups @param {Standing[]} items @param {boolean} partial */
function summaryView(speedups, items, partial) {
  const good = items.filter(isUsable);
  const [nearest] = good
    .filter((row) => row.share_of_limit)
    .sort((a, b) => (b.share_of_limit ?? 0) - (a.share_of_limit ?? 0));
  const alerted = items.filter((row) => row.alert).length;
  const { paramsOf } = splitParams(items);
  return tilesView([
    ...speedups.slice(0, SPEEDUPS_SHOWN).map((speedup) => speedupTile(speedup, speedups, partial)),
    [
      "Nearest to the roofline",
      nearest && formatPercent(nearest.share_of_limit),
      nearest && `${nearest.impl ?? ""} ${paramsOf(nearest)}`,
    ],
    ["Good cases", `${good.length} of ${items.length}`, `${alerted || "none"} in open alerts`],
  ]);
}

/**
 * @param {Standing[]} all @param {"impl" | "device"} by what a line stands for
 * @param {import("../lib/dom.js").Child} lineChoice @param {Record<string, string>} query
 */
function scalingSection(all, by, lineChoice, query) {
  const slice = sliceOf(all, query);
  if (!slice)
    return (
      by === "device" &&
      sectionView(
        "Scaling",
        toolbarView(lineChoice),
        el("p", { class: "muted" }, "No param varies among these cases."),
      )
    );
  const { x, varying, held, free, cases } = slice;
  // Lines keep their colours whichever slice is shown.
  const lines = linesOf(all, by).map((line) => ({
    ...line,
    cases: line.cases.filter((row) => cases.includes(row)),
  }));
  const controls = toolbarView(
    lineChoice,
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

/** The groups that differ from this one in their device model alone, and itself. @param {OperatorGroup[]} groups @param {OperatorGroup} group */
const modelsOf = (groups, { project, metric }) =>
  groups.filter((other) => other.device && other.project === project && other.metric === metric);

/** An imported case may have no impl, and goes by its operator. @param {OperatorGroup} group @param {string} operator */
const implsOf = ({ impls }, operator) => (impls.length > 0 ? impls : [operator]);

/** @param {string[]} impls */
const linesControl = (impls) =>
  querySelect("Lines", "models", [
    ["", "each impl"],
    ...impls.map((impl) => /** @type {[string, string]} */ ([impl, `${impl} on each model`])),
  ]);

/** @param {StandingList} list @param {OperatorGroup} group */
function modelsNotice({ items, total }, { project, device }) {
  const commits = new Set(items.map(({ commit }) => commit)).size;
  return el(
    "p",
    { class: "muted" },
    items.length < total &&
      `The chart has ${items.length} of ${formatCount(total, "case")}; filter them for others. `,
    commits > 1 && `These are each model's latest results, from ${commits} different commits. `,
    el(
      "a",
      {
        href: href("/compare/models", {
          base: device,
          project,
          q: items[0]?.operator,
        }),
      },
      "Compare two models",
    ),
  );
}

/** Results that are only on side branches have no latest values to sum up. @param {Record<string, string>} query @param {AbortSignal} signal */
async function sideBranchesPage({ name: operator, project, device }, signal) {
  /** @type {List<Series>} */
  const { items, next } = operator
    ? await get("series", { operator, project, device, limit: BRANCH_SERIES_LISTED }, signal)
    : { items: [] };
  const unlisted = items.filter(({ summary }) => summary.points === 0);
  if (unlisted.length === 0) {
    const detail = `No such results of “${operator ?? ""}” are on a project's default branch.`;
    return { title: "Not found", content: notFoundView(detail) };
  }
  const content = [
    titleView(operator, null),
    noticeView(
      "info",
      "These were measured only on other branches.",
      "Charts and speed-ups cover a project's default branch. Each series has its own trend.",
    ),
    sectionView(
      "Series",
      next && el("a", { href: href("/series", { q: operator }) }, "Show all"),
      seriesView(unlisted),
    ),
  ];
  return { title: operator, content };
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
  if (!group) return sideBranchesPage(query, signal);
  const baseline = group.impls.includes(query.baseline) ? query.baseline : undefined;
  const { project, device, metric } = group;
  const scope = { operator, project, device, metric, baseline };
  const impls = modelsOf(groups, group).length > 1 ? implsOf(group, operator) : [];
  const byModel = impls.includes(query.models);
  const limit = byModel ? PAGE_SIZE / 2 : PAGE_SIZE;
  const impl = group.impls.find((one) => one === query.models);
  /** @type {[StandingList, StandingList | false]} */
  const [list, models] = await Promise.all([
    get("overview/cases", { ...scope, q, cursor, limit }, signal),
    byModel && get("overview/cases", { operator, project, metric, impl, q, limit }, signal),
  ]);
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
      group.impls.length > 1 &&
        querySelect("Baseline", "baseline", [["", "the suite's"], ...optionsOf(group.impls)]),
      groupsView(operator, groups, group),
    ),
    timings.length > 1 &&
      noticeView(
        "warn",
        "These were timed in different ways.",
        "Only results with the same timing can be compared.",
      ),
    list.items.length < list.total &&
      noticeView(
        "info",
        `Showing ${list.items.length} of ${formatCount(list.total, "case")}.`,
        "The charts and the table cover only those: filter them, or turn the page.",
      ),
    items.length > 0 && summaryView(speedups, items, items.length < group.series),
    scalingSection(
      models ? models.items : items,
      models ? "device" : "impl",
      impls.length > 0 && linesControl(impls),
      query,
    ),
    models && modelsNotice(models, group),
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
      (await speedupHistorySection(scope, speedups, query.speedup, signal)),
  ];
  return { title: operator, content };
}
