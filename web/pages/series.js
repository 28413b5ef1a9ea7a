import { get, post, write } from "../lib/api.js";
import { cached } from "../lib/cached.js";
import { el } from "../lib/dom.js";
import {
  DAY_MS,
  formatCase,
  formatCount,
  formatDateTime,
  formatParams,
  formatPercent,
} from "../lib/format.js";
import { href, hrefWith, navigateWith } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { badge, outcomeBadge } from "../views/badges.js";
import { commitView } from "../views/commit.js";
import { submit, toolbarView } from "../views/controls.js";
import { figureView, uncertaintyView } from "../views/figure.js";
import {
  choicesView,
  fieldView,
  sectionView,
  selectView,
  tableView,
  titleView,
} from "../views/layout.js";
import { operatorHref, trailView } from "../views/links.js";
import { IDLE_POLL_MS, liveView } from "../views/live.js";
import { runLink } from "../views/runs.js";
import { eventsView, seriesTrendView } from "../views/series-trend.js";
import { emptyView, noticeView } from "../views/states.js";
import { ageView } from "../views/time.js";

// All lines share these, which keeps a page's data under 500 KB.
const MAX_POINTS = 1200;
const MAX_SIBLINGS = 60;
const MAX_OVERLAYS = 3;
const SEARCH_WORDS = 16;
const POINTS_LISTED = 15;
const MAX_AGE_MS = 120_000;
const PERIOD_FIELDS = ["from", "to", "since", "first_run", "last_run"];
const ALL_TIME = Object.fromEntries(PERIOD_FIELDS.map((field) => [field, null]));

/** @param {Series} series @returns {import("../views/layout.js").Column<TrendPoint>[]} */
const pointColumns = ({ project, unit, metric }) => [
  {
    title: "Measured",
    cell: ({ result, run_time }) =>
      el("a", { href: href(`/results/${result}`) }, formatDateTime(run_time)),
  },
  { title: "Run", cell: (point) => runLink(point.run) },
  { title: "Commit", cell: ({ commit }) => commitView({ project, commit }) },
  {
    title: "Outcome",
    cell: (point) => [outcomeBadge(point), " ", point.throttled && badge("flag", "throttled")],
  },
  {
    title: metric === "time" ? "Median" : metric,
    style: "number",
    cell: (point) => figureView(point, point.value, unit),
  },
  {
    title: "95% interval",
    style: "number muted",
    cell: (point) => uncertaintyView(point.value, point.ci_low, point.ci_high, unit),
  },
  {
    title: "Tolerance used",
    style: "number muted",
    cell: (point) => formatPercent(point.tolerance_used),
  },
];

/** @param {Record<string, string>} query */
function periodsView({ from, to, since, first_run, last_run }) {
  const zoomed = Boolean(from || to || first_run || last_run);
  /** @type {[string, string, boolean][]} */
  const periods = [7, 30, 90].map((days) => {
    const start = new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);
    return [`${days} days`, hrefWith({ ...ALL_TIME, since: start }), since === start && !zoomed];
  });
  periods.push(["All", hrefWith(ALL_TIME), !since && !zoomed]);
  if (!periods.some(([, , chosen]) => chosen)) periods.unshift(["Zoomed", location.hash, true]);
  return choicesView("Period", periods);
}

/** @param {TrendPoint[]} points */
const zoomTo = (points) => navigateWith({ first_run: points[0].run, last_run: points.at(-1)?.run });

/** A series that its project's default branch lacks opens on its latest branch. @param {Series} series */
const usualBranchOf = ({ summary, default_branch, branches = [] }) =>
  summary.points > 0 ? default_branch : (branches[0] ?? default_branch);

/** @param {Series} series @param {string} branch */
function branchesView(series, branch) {
  const names = [...new Set([usualBranchOf(series), branch, ...(series.branches ?? [])])];
  // A zoom is between runs of one branch.
  const choose = (/** @type {string} */ name) =>
    navigateWith({ branch: name, first_run: null, last_run: null });
  return (
    names.length > 1 &&
    fieldView(
      "Branch",
      selectView(
        names.map((name) => [name, name]),
        branch,
        choose,
      ),
    )
  );
}

/** The same shape's other impls, devices and timings. @param {Series} series @param {AbortSignal} signal */
async function loadSiblings({ id, project, operator, params, metric, unit }, signal) {
  // A filter cannot spell every name and value, so the shapes that it finds are compared below.
  const words = Object.entries(params).map(([name, value]) => formatParams({ [name]: value }));
  const q = words
    .filter((word) => /^[^\s=]+=\S+$/.test(word))
    .slice(0, SEARCH_WORDS)
    .join(" ");
  /** @type {List<Series>} */
  const { items } = await get("series", { project, operator, q, limit: MAX_SIBLINGS }, signal);
  /** @param {Params} of */
  const shape = (of) => JSON.stringify(Object.entries(of).sort());
  return items
    .filter((other) => other.id !== id && other.metric === metric && other.unit === unit)
    .filter((other) => shape(other.params) === shape(params));
}

/** Its impl, and what else sets it apart. @param {Series} other @param {Series} series */
const labelOf = (other, series) =>
  [
    other.impl ?? other.operator,
    other.device !== series.device && `on ${other.device ?? "no device"}`,
    other.timing !== series.timing && `timed ${other.timing ?? "otherwise"}`,
  ]
    .filter(Boolean)
    .join(" ");

/** @param {Series} series @param {Series[]} siblings @param {Series[]} overlays */
function overlaysView(series, siblings, overlays) {
  const toggles = siblings.map((other) => {
    const on = overlays.includes(other);
    const next = on ? overlays.filter((one) => one !== other) : [...overlays, other];
    const ids = next.slice(-MAX_OVERLAYS).map(({ id }) => id);
    const onclick = () => navigateWith({ with: ids.join(",") });
    const state = { class: "toggle", "aria-pressed": String(on), onclick };
    return el("button", state, labelOf(other, series));
  });
  const name = el("span", { class: "muted" }, "Overlay");
  return toggles.length > 0 && el("div", { class: "row" }, name, toggles);
}

/** @param {Series} series @param {string | undefined} branch unless it is the default */
function headView(series, branch) {
  const { project, operator, impl, params, device, timing, metric, better, unit } = series;
  // The summary is of the default branch alone.
  const latest = !branch && series.summary.latest;
  const facts = [
    device,
    timing === "wall" ? "wall clock, on the CPU" : timing,
    `${metric}, ${better} is better`,
    branch && `branch ${branch}`,
  ];
  return [
    trailView([
      [project, href("/", { project })],
      [operator, operatorHref(series)],
    ]),
    titleView(
      [operator, impl && ` ${impl}`],
      [el("code", { class: "shape" }, formatParams(params)), facts.filter(Boolean).join(" · ")],
      latest && [
        el("span", { class: "muted" }, "Latest, ", ageView(latest.run_time)),
        el("span", { class: "large" }, figureView(latest, latest.value, unit)),
        outcomeBadge(latest),
      ],
    ),
  ];
}

/** @param {Series} series @param {PointList} history */
function pointsSection(series, { items, total = items.length }) {
  const listed = items.slice(-POINTS_LISTED).reverse();
  const count =
    listed.length < total
      ? `${listed.length} of ${formatCount(total, "point")}; zoom in for others`
      : formatCount(total, "point");
  return sectionView("Points", count, tableView("Points", pointColumns(series), listed));
}

/** @param {PointList} history */
const thinnedNotice = ({ items, total = items.length }) =>
  noticeView(
    "info",
    `Showing ${items.length} of ${formatCount(total, "point")}.`,
    "The trend is downsampled, keeping extremes and failures. Zoom in to see every point.",
  );

/** @param {Series} series @param {HTMLElement} problem */
function noteForm({ project, operator, device }, problem) {
  const text = el("input", { required: true, size: 48, maxlength: 2000 });
  const day = el("input", { type: "date" });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const time = day.value ? new Date(`${day.value}T00:00`).toISOString() : undefined;
    submit(() => post("notes", { text: text.value, time, project, operator, device }), problem);
  }
  const fields = [fieldView(`Note on ${operator}`, text), fieldView("Date, if not now", day)];
  return el("form", { onsubmit }, fields, el("button", {}, "Add note"), problem);
}

/** @type {import("../lib/router.js").Page} */
export async function seriesPage({ params: { id }, query, signal }) {
  /** @type {Series} */
  const series = await get(`series/${id}`, {}, signal);
  const branch = query.branch ?? usualBranchOf(series);
  const sideBranch = branch === series.default_branch ? undefined : branch;
  const period = Object.fromEntries(PERIOD_FIELDS.map((field) => [field, query[field]]));
  const siblings = await loadSiblings(series, signal);
  const overlays = [...new Set((query.with ?? "").split(","))]
    .flatMap((wanted) => siblings.filter((other) => String(other.id) === wanted))
    .slice(0, MAX_OVERLAYS);
  const drawn = [series, ...overlays];
  const span = { ...period, branch, max_points: Math.floor(MAX_POINTS / drawn.length) };
  /** @returns {Promise<[Timeline, PointList[]]>} */
  const loadHistory = () =>
    Promise.all([
      get(`series/${id}/timeline`, period, signal),
      Promise.all(drawn.map((one) => get(`series/${one.id}/points`, span, signal))),
    ]);
  const history = cached(loadHistory, MAX_AGE_MS);

  const problem = el("div", { role: "alert", class: "whole" });
  /** @param {number} note */
  function removeButton(note) {
    const onclick = () =>
      confirm("Remove this note from every series that shows it?") &&
      submit(() => write("DELETE", `notes/${note}`), problem);
    return canWrite() && el("button", { class: "quiet small", onclick }, "Remove");
  }
  const form = canWrite() && noteForm(series, problem);
  let chart = new AbortController();
  signal.addEventListener("abort", () => chart.abort());

  /** @param {Timeline} timeline @param {TrendPoint[]} points @param {PointList[]} others */
  function chartView(timeline, points, others) {
    chart.abort();
    chart = new AbortController();
    if (points.length === 0)
      return emptyView("No points here", `It was not measured on ${branch} in this period.`);
    const lines = [points, ...others.map(({ items }) => items)].map((own, line) => ({
      label: labelOf(drawn[line], series),
      points: own,
    }));
    const { unit } = series;
    return seriesTrendView({ lines, timeline, unit, onZoom: zoomTo, signal: chart.signal });
  }

  const content = await liveView({
    signal,
    async load() {
      /** @type {Series} */
      const now = await get(`series/${id}`, {}, signal);
      // Change points follow a new point only once it has been analysed.
      const { pending } = await get("alerts", { series: id, limit: 1 }, signal);
      return /** @type {const} */ ([now, ...(await history([now.summary, pending > 0]))]);
    },
    events: ["run", "alerts"],
    nextPollMs: () => IDLE_POLL_MS,
    render([now, events, [shown, ...others]]) {
      // Change points, tags and software changes are those of the default branch.
      const timeline = sideBranch ? { ...events, changes: [], tags: [], software: [] } : events;
      return [
        ...headView(now, sideBranch),
        sectionView(
          "Trend",
          toolbarView(branchesView(now, branch), periodsView(query)),
          shown.thinned && thinnedNotice(shown),
          chartView(timeline, shown.items, others),
          overlaysView(series, siblings, overlays),
        ),
        sectionView("Events", null, eventsView(timeline, series, removeButton), form),
        shown.items.length > 0 && pointsSection(series, shown),
      ];
    },
  });
  return { title: formatCase(series), content };
}
