import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { DAY_MS, formatCount, formatDateTime } from "../lib/format.js";
import { href } from "../lib/router.js";
import {
  alertTitle,
  causeBadge,
  causeView,
  effectView,
  levelsText,
  stateView,
} from "../views/alerts.js";
import { differencesView, kindBadge } from "../views/change.js";
import { commitView, describedCommitView } from "../views/commit.js";
import { explanationView } from "../views/explanation.js";
import { pagerView, sectionView, stacking, tableView, titleView } from "../views/layout.js";
import { caseView, compareHref, trailView } from "../views/links.js";
import { IDLE_POLL_MS, liveView } from "../views/live.js";
import { runLink } from "../views/runs.js";
import { seriesTrendView } from "../views/series-trend.js";
import { noticeView } from "../views/states.js";
import { ageView } from "../views/time.js";
import { makeTriageView } from "../views/triage.js";

const PAGE_SIZE = 50;
const MAX_POINTS = 300;
const CONTEXT_MS = 45 * DAY_MS;

/** @param {number | undefined} result @param {string} text */
const resultLink = (result, text) => result && el("a", { href: href(`/results/${result}`) }, text);

/** @type {import("../views/layout.js").Column<AlertSeries>[]} */
const COLUMNS = [
  { title: "Case", style: "wide case", cell: caseView },
  { title: "Device", style: "muted", cell: (member) => member.device },
  { title: "Level", style: "number", cell: levelsText },
  {
    title: "Change",
    style: "number",
    cell: (member) => [
      effectView(member),
      member.ended && el("span", { class: "muted" }, `, since ${member.ended}`),
    ],
  },
  { title: "What else changed", style: "wide", cell: (row) => differencesView(row.differences) },
  {
    title: "Results",
    style: "number",
    cell: ({ last_good_result, result }) =>
      el(
        "span",
        { class: "row" },
        resultLink(last_good_result, "before"),
        resultLink(result, "after"),
      ),
  },
];

/** @param {NonNullable<Alert["investigation"]>} investigation */
const investigationView = ({ summary, runs }) => [
  summary,
  runs.length > 0 && el("div", { class: "row tight" }, ...runs.map((run) => runLink(run))),
];

/** @param {string} project @param {string[]} commits */
const commitsView = (project, commits) =>
  el(
    "div",
    { class: "row tight" },
    commits.map((commit) => commitView({ project, commit })),
  );

/** @param {Alert} alert */
function originView(alert) {
  const { last_good_commit, last_good_run, run_time, series_count, series_ended } = alert;
  /** @param {string} label @param {import("../lib/dom.js").Child[]} value */
  const line = (label, ...value) => [el("dt", {}, label), el("dd", {}, ...value)];
  const cause = causeView(alert).filter(Boolean);
  const before = alert.investigation?.commit ? "Last good run at" : "Last before it";
  const seenAt = alert.drift ? "A drift near" : "First seen at";
  return el(
    "section",
    { class: "card padded" },
    el("h2", {}, "Where and why"),
    el(
      "dl",
      { class: "pairs" },
      alert.commit &&
        line(alert.investigation?.commit ? "Caused by" : seenAt, describedCommitView(alert)),
      alert.investigation && line("Measured again", investigationView(alert.investigation)),
      alert.investigation?.candidates &&
        line("It is one of", commitsView(alert.project, alert.investigation.candidates)),
      last_good_commit &&
        line(before, commitView({ project: alert.project, commit: last_good_commit })),
      alert.run && last_good_run && line("Runs", runLink(last_good_run), " → ", runLink(alert.run)),
      run_time && line("Measured", formatDateTime(run_time)),
      series_ended > 0 && line("Ended", `in ${series_ended} of ${series_count} series`),
      line(
        alert.cause || alert.explanation ? "Why" : "Also changed",
        cause.length > 0 ? cause : "The results record no other difference.",
      ),
    ),
  );
}

/** The worst series, for some weeks either side. @param {Alert} alert @param {AbortSignal} signal */
async function trendSection({ worst: [member], time }, signal) {
  if (!member || !time) return null;
  const [from, to] = [-1, 1].map((way) =>
    new Date(Date.parse(time) + way * CONTEXT_MS).toISOString(),
  );
  const [{ items }, timeline] = await Promise.all([
    get(`series/${member.series}/points`, { from, to, max_points: MAX_POINTS }, signal),
    get(`series/${member.series}/timeline`, { from, to }, signal),
  ]);
  if (items.length === 0) return null;
  const lines = [{ label: member.impl ?? member.operator, points: items }];
  const chart = seriesTrendView({ lines, timeline, unit: member.unit, short: true, signal });
  return sectionView(
    "Most affected",
    [caseView(member), member.device && ` on ${member.device}`],
    chart,
  );
}

/** @param {Alert} alert */
function headView(alert) {
  const { id, run, last_good_run, merged_into } = alert;
  return [
    titleView(
      [alertTitle(alert), " ", kindBadge(alert.kind), causeBadge(alert), stateView(alert)],
      [`Alert ${id} of ${alert.project}, raised `, ageView(alert.created_time)],
      run &&
        last_good_run &&
        el("a", { class: "button", href: compareHref(last_good_run, run) }, "Compare the two runs"),
    ),
    merged_into &&
      noticeView(
        "info",
        "This was merged into",
        el("a", { href: href(`/alerts/${merged_into}`) }, `alert ${merged_into}`),
      ),
  ];
}

/** @type {import("../lib/router.js").Page} */
export async function alertPage({ params: { id }, query: { cursor }, signal }) {
  const triageView = makeTriageView();
  /** @type {HTMLElement | null} */
  let trend = null;
  const live = await liveView({
    signal,
    events: ["alerts", "run"],
    async load() {
      /** @type {[Alert, List<AlertSeries>]} */
      const [alert, members] = await Promise.all([
        get(`alerts/${id}`, {}, signal),
        get(`alerts/${id}/series`, { cursor, limit: PAGE_SIZE }, signal),
      ]);
      trend ??= await trendSection(alert, signal); // once, so that its zoom is kept
      return { alert, members };
    },
    nextPollMs: () => IDLE_POLL_MS,
    render: ({ alert, members }) => [
      ...headView(alert),
      el("div", { class: "columns" }, originView(alert), triageView(alert)),
      trend,
      sectionView(
        "Series",
        `${formatCount(alert.series_count, "series", "series")}, worst first`,
        stacking(
          tableView("Series of the alert", COLUMNS, members.items, (member) =>
            explanationView(member.explanation),
          ),
        ),
        pagerView(`/alerts/${id}`, { cursor }, members.next),
      ),
    ],
  });
  return { title: `Alert ${id}`, content: [trailView([["Alerts", href("/alerts")]]), live] };
}
