import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import {
  formatCase,
  formatCount,
  formatDateTime,
  formatParams,
  formatPercent,
} from "../lib/format.js";
import { href, navigate } from "../lib/router.js";
import { outcomeBadge } from "../views/badges.js";
import { figureView, uncertaintyView } from "../views/figure.js";
import { choicesView, factsView, sectionView, tableView, titleView } from "../views/layout.js";
import { IDLE_POLL_MS, liveView } from "../views/live.js";
import { commitView } from "../views/commit.js";
import { runLink } from "../views/runs.js";
import { emptyView, noticeView } from "../views/states.js";
import { between } from "../views/trend-data.js";
import { trendView } from "../views/trend.js";

const MAX_POINTS = 1000;
const POINTS_LISTED = 50;
const DAY_MS = 86_400_000;

/** @param {string} unit @returns {import("../views/layout.js").Column<Point>[]} */
const pointColumns = (unit) => [
  { title: "Result", cell: ({ result }) => el("a", { href: href(`/results/${result}`) }, "Open") },
  { title: "Run", cell: (point) => runLink(point.run) },
  { title: "Commit", cell: commitView },
  { title: "Dated", style: "muted", cell: (point) => formatDateTime(point.time) },
  { title: "Outcome", cell: outcomeBadge },
  { title: "Median", style: "number", cell: (point) => figureView(point, point.value, unit) },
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

/** @param {string} path @param {Record<string, string>} query */
function periodsView(path, { from, to, branch }) {
  /** @type {[string, string, boolean][]} */
  const periods = [7, 30, 90].map((days) => {
    const start = new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);
    return [`${days} days`, href(path, { branch, from: start }), from === start && !to];
  });
  periods.push(["All", href(path, { branch }), !from && !to]);
  if (!periods.some(([, , chosen]) => chosen)) periods.unshift(["Zoomed", location.hash, true]);
  return choicesView("Period", periods);
}

/** @param {Series} series @param {string | undefined} branch */
function summaryView(series, branch) {
  // The summary is of the default branch alone.
  const latest = !branch && series.summary.latest;
  const { timing, metric, better, unit } = series;
  return factsView([
    ["Latest", latest && [figureView(latest, latest.value, unit), " ", outcomeBadge(latest)]],
    ["Last run", latest && runLink(latest.run)],
    ["Branch", branch],
    ["Device", series.device],
    ["Timing", timing === "wall" ? "wall clock, on the CPU" : timing],
    ["Metric", `${metric}, ${better} is better`],
    ["Project", series.project],
  ]);
}

/** @param {Series} series @param {PointList} history */
function pointsSection({ unit }, { items, total }) {
  const listed = items.slice(-POINTS_LISTED).reverse();
  const count =
    listed.length < total
      ? `${listed.length} of ${formatCount(total, "point")}; zoom in for others`
      : formatCount(total, "point");
  return sectionView("Points", count, tableView("Points", pointColumns(unit), listed));
}

/** @param {PointList} history */
const thinnedNotice = ({ items, total }) =>
  noticeView(
    "info",
    `Showing ${items.length} of ${formatCount(total, "point")}.`,
    "Each stretch keeps its lowest, its highest and a failure. Zoom in to see them all.",
  );

/** @type {import("../lib/router.js").Page} */
export async function seriesPage({ params: { id }, query, signal }) {
  const { from, to, first, last, branch } = query;
  const path = `/series/${id}`;
  let title = "";
  let drawn = new AbortController();
  signal.addEventListener("abort", () => drawn.abort());

  /** @param {Point[]} points */
  function onZoom(points) {
    const times = points.map(({ time }) => time).sort((a, b) => Date.parse(a) - Date.parse(b));
    const ends = { first: points[0].result, last: points.at(-1)?.result };
    navigate(path, { branch, from: times[0], to: times.at(-1), ...ends });
  }

  /** @param {Series} series @param {Point[]} points */
  function chartView({ unit }, points) {
    drawn.abort();
    drawn = new AbortController();
    if (points.length === 0)
      return emptyView("No points here", "A point is dated by its commit. Choose a longer period.");
    /** @param {Point} point */
    const onOpen = (point) => navigate(`/results/${point.result}`);
    return trendView({ points, unit, onOpen, onZoom, signal: drawn.signal });
  }

  const content = await liveView({
    signal,
    /** @returns {Promise<[Series, PointList]>} */
    load: () =>
      Promise.all([
        get(`series/${id}`, {}, signal),
        get(`series/${id}/points`, { from, to, branch, max_points: MAX_POINTS }, signal),
      ]),
    nextPollMs: ([, { thinned }]) => (thinned ? 12 : 1) * IDLE_POLL_MS,
    render([series, period]) {
      const history = between(period, first, last);
      title = formatCase(series);
      return [
        titleView(`${series.operator} ${series.impl}`, el("code", {}, formatParams(series.params))),
        summaryView(series, branch),
        sectionView(
          "Trend",
          periodsView(path, query),
          history.thinned && thinnedNotice(history),
          chartView(series, history.items),
        ),
        history.items.length > 0 && pointsSection(series, history),
      ];
    },
  });
  return { title, content };
}
