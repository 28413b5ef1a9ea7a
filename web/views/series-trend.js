// A series' trend with its events, as the series page and an alert's page show it.

import { el } from "../lib/dom.js";
import {
  formatChange,
  formatDate,
  formatDateTime,
  formatPercent,
  formatValue,
  isFigure,
} from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href, navigate } from "../lib/router.js";
import { badge, outcomeBadge } from "./badges.js";
import { changeView, differencesView, kindBadge, toleranceUsedText } from "./change.js";
import { commitView, describedCommitView } from "./commit.js";
import { figureView, uncertaintyView } from "./figure.js";
import { stacking, tableView } from "./layout.js";
import { withAbsences } from "./trend-data.js";
import { trendView } from "./trend.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {{ label: string, points: TrendPoint[] }} Line */

const EVENTS_LISTED = 40;

/** @param {Timeline} timeline @returns {import("./trend-marks.js").Mark[]} */
const marksOf = ({ changes, tags, software, notes }) => [
  ...changes
    .filter(({ kind }) => kind === "regression" || kind === "improvement")
    .map(({ kind, time, run_time, result, ratio, drift, cause }) => ({
      time,
      run_time,
      result,
      label: `${drift ? "drift " : ""}${isFigure(ratio) ? formatChange(ratio) : kind}${cause ? ` ${cause}` : ""}`,
      tone: kind === "regression" ? "bad" : "good",
    }))
    .reverse(),
  ...tags.map(({ time, commit, name }) => ({
    time,
    commit,
    label: name.slice(0, 24),
    tone: "muted",
  })),
  ...software.map(({ time, run_time, result, differences }) => {
    const label = differences[0].what.slice(0, 16);
    return { time, run_time, result, label, tone: "muted" };
  }),
  ...notes.map(({ time, commit }) => ({ time, commit, label: "note", tone: "muted" })),
];

/** @param {number} line @param {Child} text */
const keyView = (line, text) => el("span", { class: `key line-${line}` }, text);

/** @param {TrendPoint} point @param {string} unit */
const pointView = (point, unit) => [
  isFigure(point.value) && figureView(point, point.value, unit),
  !isGood(point) && outcomeBadge(point),
  point.throttled && badge("flag", "throttled"),
];

/** @param {(TrendPoint | null | undefined)[]} points @param {Line[]} lines @param {string} unit */
function readoutOf(points, lines, unit) {
  const [own, any] = [points[0], points.find(Boolean)];
  if (!any) return el("span", { class: "muted" }, "Nothing was measured for a while.");
  const values =
    lines.length > 1
      ? points.map((point, line) => point && keyView(line, pointView(point, unit)))
      : pointView(any, unit);
  const quiet = [
    isFigure(own?.ci_low) && uncertaintyView(own.value, own.ci_low, own.ci_high, unit),
    isFigure(own?.tolerance_used) && `${formatPercent(own.tolerance_used)} of tolerance`,
    `run #${any.run}`,
    any.commit && commitView(any),
    formatDateTime(any.run_time),
  ];
  return [...values, ...quiet.map((part) => part && el("span", { class: "muted" }, part))];
}

/** @param {Line[]} lines @param {boolean} zooms */
const legendOf = (lines, zooms) => [
  ...lines.map(({ label }, line) => keyView(line, label)),
  lines[0].points.some(({ ci_low }) => isFigure(ci_low)) &&
    el("span", { class: "key band" }, "95% interval"),
  badge("failed", "wrong answer"),
  badge("error", "error"),
  badge("skipped", "skipped or absent"),
  lines[0].points.some((point) => point.throttled) && badge("flag", "throttled"),
  el("span", { class: "hint" }, `Click a point to open it${zooms ? ", drag to zoom" : ""}.`),
];

/**
 * @param {object} trend
 * @param {Line[]} trend.lines
 * @param {Timeline} trend.timeline of the first
 * @param {string} trend.unit
 * @param {(points: TrendPoint[]) => void} [trend.onZoom]
 * @param {boolean} [trend.short]
 * @param {AbortSignal} trend.signal
 */
export const seriesTrendView = ({ lines, timeline, unit, ...rest }) =>
  trendView({
    lines: lines.map(({ points }, line) => withAbsences(points, line ? [] : timeline.changes)),
    format: (value) => formatValue(value, unit),
    readoutOf: (points) => readoutOf(points, lines, unit),
    legend: legendOf(lines, Boolean(rest.onZoom)),
    marks: marksOf(timeline),
    onOpen: ({ result, run }) => navigate(result ? `/results/${result}` : `/runs/${run}`),
    ...rest,
  });

/** @param {Change} change @param {Series} series */
const changeText = ({ kind, before, after, ratio, drift, ended, ...change }, series) => [
  kind === "broken" && "It began to fail",
  kind === "missing" && "It stopped being measured",
  toleranceUsedText(change),
  isFigure(after) && [
    changeView(ratio, series),
    ` ${formatValue(before, series.unit)} → ${formatValue(after, series.unit)}`,
  ],
  drift && ", gradually",
  change.cause && `, from the ${change.cause}`,
  ended &&
    el(
      "span",
      { class: "muted" },
      ended === "returned" ? ", until a later change" : `, until it was ${ended}`,
    ),
];

/** @typedef {Commit & { time: string, result?: number, kind: Child, text: Child, end?: Child }} Event */

/** @type {import("./layout.js").Column<Event>[]} */
const EVENT_COLUMNS = [
  {
    title: "Date",
    cell: ({ time, result }) =>
      result ? el("a", { href: href(`/results/${result}`) }, formatDate(time)) : formatDate(time),
  },
  { title: "Event", cell: (event) => event.kind },
  { title: "What happened", style: "wide case", cell: (event) => event.text },
  { title: "Commit", style: "wide case", cell: describedCommitView },
  { title: "Follow-up", style: "number", cell: (event) => event.end },
];

/** @param {Timeline} timeline @param {Series} series @param {(id: number) => Child} noteAction */
export function eventsView({ changes, tags, software, notes }, series, noteAction) {
  /** @type {Event[]} */
  const events = [
    ...changes.map((change) => ({
      ...change,
      time: change.run_time,
      kind: change.kind && kindBadge(change.kind),
      text: changeText(change, series),
      end:
        change.alert &&
        el(
          "a",
          { href: href(`/alerts/${change.alert}`) },
          `Alert ${change.alert}, ${change.state}`,
        ),
    })),
    ...tags.map((tag) => ({ ...tag, kind: badge("plain", "tag"), text: tag.name })),
    ...software.map((mark) => ({
      ...mark,
      time: mark.run_time,
      kind: badge("plain", "software"),
      text: differencesView(mark.differences),
    })),
    ...notes.map((note) => ({
      ...note,
      kind: badge("plain", "note"),
      text: [note.text, note.author && el("span", { class: "muted" }, ` by ${note.author}`)],
      end: noteAction(note.id),
    })),
  ].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  return [
    events.length > 0
      ? stacking(
          tableView(
            "Events",
            EVENT_COLUMNS,
            events
              .slice(0, EVENTS_LISTED)
              .map((event) => ({ ...event, project: series.project, author: undefined })),
          ),
        )
      : el(
          "p",
          { class: "muted" },
          "No change points, tags, software changes or notes in this period.",
        ),
    events.length > EVENTS_LISTED &&
      el(
        "p",
        { class: "muted" },
        `The last ${EVENTS_LISTED} of ${events.length}; zoom for others.`,
      ),
  ];
}
