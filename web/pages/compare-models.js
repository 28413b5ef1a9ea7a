// One device model against another. The service gives speed-ups, and no verdict: this is no gate.

import { ApiError, get, getOrRefusal } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCommit, formatCount, formatSpeedup, formatValue, isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { badge, outcomeBadge } from "../views/badges.js";
import { queryInput, querySelect, toolbarView } from "../views/controls.js";
import { pagerView, sectionView, stacking, tableView, titleView } from "../views/layout.js";
import { caseView, compareKindsView } from "../views/links.js";
import { coverageText } from "../views/speedups.js";
import { emptyView, noticeView } from "../views/states.js";

const PAGE_SIZE = 100;
const MAX_GROUPS = 200;

/** @template Row @typedef {import("../views/layout.js").Column<Row>} Column */

/** What sets two rows of one operator and impl apart. @param {SpeedupGroup | SpeedupCase} row */
const scopeText = ({ project, timing }) =>
  [project !== "builtin" && project, timing].filter(Boolean).join(" · ");

/** @param {SpeedupGroup} group */
function groupLink({ operator, impl, project, device, metric }) {
  const to = href("/operator", {
    name: operator,
    project,
    device,
    metric,
    models: impl ?? operator,
  });
  return el(
    "a",
    { href: to },
    [operator, impl, metric !== "time" && metric].filter(Boolean).join(" "),
  );
}

/** @type {Column<SpeedupGroup>[]} */
const GROUP_COLUMNS = [
  { title: "Operator", cell: groupLink },
  { title: "Timing", style: "muted", cell: scopeText },
  {
    title: "Speed-up",
    style: "number",
    cell: ({ geomean }) => el("span", { class: "figure" }, formatSpeedup(geomean)),
  },
  { title: "Geomean of", style: "wide muted", cell: coverageText },
];

/** @param {number | undefined} series @param {SpeedupCase["value"]} value @param {SpeedupCase} row */
function valueLink(series, value, { unit = "ns", timing }) {
  if (!series)
    return el("span", { class: "muted" }, "not measured", timing && ` with the timing ${timing}`);
  return el(
    "a",
    { href: href(`/series/${series}`) },
    isFigure(value) ? formatValue(value, unit) : "no good result",
  );
}

/** @param {string} base @param {string} head @returns {Column<SpeedupCase>[]} */
const caseColumns = (base, head) => [
  { title: "Case", style: "wide case", cell: caseView },
  {
    title: base,
    style: "number",
    cell: (row) => valueLink(row.baseline_series, row.baseline_value, row),
  },
  {
    title: head,
    style: "number",
    cell: (row) => (isGood(row) ? valueLink(row.series, row.value, row) : outcomeBadge(row)),
  },
  {
    title: "Speed-up",
    style: "number",
    cell: ({ speedup, throttled }) =>
      throttled
        ? badge("flag", "throttled")
        : el("span", { class: "figure" }, formatSpeedup(speedup)),
  },
];

/** @param {SpeedupCase} row */
const commitNotes = ({ speedup, commit, baseline_commit }) =>
  isFigure(speedup) && commit !== baseline_commit
    ? [`Base at ${formatCommit(baseline_commit)}, head at ${formatCommit(commit)}.`]
    : [];

/** @param {string} base @param {string} head @param {Record<string, string>} query @param {AbortSignal} signal */
async function comparisonView(base, head, query, signal) {
  if (base === head)
    return emptyView("Base and head are the same model", "Choose another for one of them.");
  const { project, commit, q, cursor } = query;
  const asked = { baseline_device: base, device: head, project, commit, q };
  /** @type {[List<SpeedupGroup> | ApiError, List<SpeedupCase>]} */
  const [groups, cases] = await Promise.all([
    getOrRefusal("speedups", { ...asked, limit: MAX_GROUPS }, signal),
    getOrRefusal("speedups/cases", { ...asked, cursor, limit: PAGE_SIZE }, signal),
  ]);
  const refusal = [groups, cases].find((answer) => answer instanceof ApiError);
  if (refusal || groups instanceof ApiError)
    return noticeView("bad", "These cannot be compared:", refusal?.message);
  if (groups.items.length === 0)
    return emptyView("No case matches", `${head} has no such results.`);
  const mixed = groups.items.reduce((sum, { across_commits = 0 }) => sum + across_commits, 0);
  return [
    mixed > 0 &&
      noticeView(
        "warn",
        `The models were last measured at different commits in ${formatCount(mixed, "case")}.`,
        "The code may differ too. Give a commit that both have measured.",
      ),
    sectionView(
      "Operators",
      `Above 1×, ${head} is better` + (groups.next ? `; the first ${MAX_GROUPS}` : ""),
      stacking(tableView("Operators", GROUP_COLUMNS, groups.items)),
    ),
    sectionView(
      "Cases",
      `The cases that ${head} has`,
      stacking(tableView("Cases", caseColumns(base, head), cases.items, commitNotes)),
      pagerView("/compare/models", query, cases.next),
    ),
  ];
}

/** @type {import("../lib/router.js").Page} */
export async function compareModelsPage({ query, signal }) {
  /** @type {List<Model>} */
  const { items } = await get("models", { limit: 1000 }, signal);
  const names = items.sort((a, b) => b.series - a.series).map(({ name }) => name);
  const base = query.base ?? names.find((name) => name !== query.head);
  const head = query.head ?? names.find((name) => name !== base);
  /** @type {[string, string][]} */
  const options = [...new Set([...names, base, head])].map((name) => [name, name]);
  const title = titleView(
    "Compare",
    "Each case on one device model against the same on another",
    compareKindsView("models"),
  );
  const content =
    base && head
      ? [
          toolbarView(
            querySelect("Base", "base", options, base),
            querySelect("Head", "head", options, head),
            queryInput("Commit", "commit", "the latest results", 16),
            queryInput("Project", "project", "any", 10),
            queryInput("Filter", "q", "as in: gemm m=4096"),
          ),
          await comparisonView(base, head, query, signal),
        ].flat()
      : [
          emptyView(
            "This takes results from two device models",
            "Run a suite on another, or import its results.",
          ),
        ];
  return { title: "Compare models", content: [title, ...content] };
}
