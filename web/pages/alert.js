import { get, write } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCount, formatDateTime } from "../lib/format.js";
import { href } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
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
import { submit } from "../views/controls.js";
import {
  fieldView,
  pagerView,
  sectionView,
  stacking,
  tableView,
  titleView,
} from "../views/layout.js";
import { caseView, compareHref, trailView } from "../views/links.js";
import { runLink } from "../views/runs.js";
import { seriesTrendView } from "../views/series-trend.js";
import { noticeView, signInLink } from "../views/states.js";
import { ageView } from "../views/time.js";

const PAGE_SIZE = 50;
const MAX_POINTS = 300;
const CONTEXT_MS = 45 * 86_400_000;

/** State, button, and what it means. */
const VERDICTS = [
  ["acknowledged", "Acknowledge", "It is real, and someone is on it"],
  ["expected", "Expected", "It was meant, or is accepted"],
  ["invalid", "Invalid", "It is a false alarm"],
  ["open", "Reopen", "It needs attention again"],
];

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

/** @param {Alert} alert */
function triageView({ id, state, resolution, note, triaged_by, triaged_time }) {
  const last = triaged_time && ["Triaged by ", triaged_by, ", ", ageView(triaged_time)];
  const heading = el(
    "div",
    { class: "heading" },
    el("h2", {}, "Triage"),
    el("small", { class: "muted" }, last),
  );
  if (!canWrite()) {
    const advice = el(
      "p",
      { class: "muted" },
      signInLink(),
      " with a token that can write to triage it.",
    );
    return el(
      "section",
      { class: "card padded" },
      heading,
      note && el("p", { class: "quote" }, note),
      advice,
    );
  }
  const text = el("textarea", { name: "note", rows: 3, maxlength: 10_000 }, note);
  const problem = el("div", { role: "alert" });
  /** @param {string | undefined} to @param {string} label @param {string} [title] */
  function button(to, label, title) {
    const save = () => write("PATCH", `alerts/${id}`, { state: to, note: text.value || null });
    return el("button", { title, onclick: () => submit(save, problem) }, label);
  }
  const offered = VERDICTS.filter(
    ([to]) => to !== state && !(resolution && (to === "open" || to === "acknowledged")),
  );
  const buttons = offered.map(([to, label, title]) => button(to, label, title));
  const row = el("div", { class: "row" }, buttons, button(undefined, "Save note"));
  return el("section", { class: "card padded" }, heading, fieldView("Note", text), row, problem);
}

/** @param {NonNullable<Alert["investigation"]>} investigation */
const investigationView = ({ summary, runs }) => [
  summary,
  runs.length > 0 && el("div", { class: "row tight" }, ...runs.map((run) => runLink(run))),
];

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
      last_good_commit &&
        line(before, commitView({ project: alert.project, commit: last_good_commit })),
      alert.run && last_good_run && line("Runs", runLink(last_good_run), " → ", runLink(alert.run)),
      run_time && line("Measured", formatDateTime(run_time)),
      series_ended > 0 && line("Ended", `in ${series_ended} of ${series_count} series`),
      line(
        alert.cause ? "Why" : "Also changed",
        cause.length > 0 ? cause : "Nothing that the results record.",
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

/** @type {import("../lib/router.js").Page} */
export async function alertPage({ params: { id }, query: { cursor }, signal }) {
  /** @type {[Alert, List<AlertSeries>]} */
  const [alert, members] = await Promise.all([
    get(`alerts/${id}`, {}, signal),
    get(`alerts/${id}/series`, { cursor, limit: PAGE_SIZE }, signal),
  ]);
  const { run, last_good_run, merged_into, series_count } = alert;
  const trend = await trendSection(alert, signal);
  const content = [
    trailView([["Alerts", href("/alerts")]]),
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
    el("div", { class: "columns" }, originView(alert), triageView(alert)),
    trend,
    sectionView(
      "Series",
      `${formatCount(series_count, "series", "series")}, worst first`,
      stacking(tableView("Series of the alert", COLUMNS, members.items)),
      pagerView(`/alerts/${id}`, { cursor }, members.next),
    ),
  ];
  return { title: `Alert ${id}`, content };
}
