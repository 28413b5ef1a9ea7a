// An alert in brief: which shape, which commit, and why.

import { el } from "../lib/dom.js";
import {
  capitalize,
  ABSENT,
  formatCount,
  formatPercent,
  formatValue,
  isFigure,
} from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { badge, LOOKS, outcomeBadge } from "./badges.js";
import { changeView, differencesView, kindBadge, lookOf, toleranceUsedText } from "./change.js";
import { describedCommitView } from "./commit.js";
import { summaryView } from "./explanation.js";
import { caseView } from "./links.js";
import { ageView } from "./time.js";

/** Worst first. @type {AlertKind[]} */
export const ALERT_KINDS = ["broken", "regression", "accuracy", "missing", "improvement"];

const VERBS = {
  broken: "broke",
  regression: "got worse",
  accuracy: "lost accuracy",
  missing: "stopped reporting",
  improvement: "improved",
};

/** @param {Alert} alert */
export function alertTitle({ kind, series_count, worst, drift }) {
  // Only the worst few are known here, so the rest may be of other operators.
  const operators = [...new Set(worst.map(({ operator }) => operator))];
  const count = formatCount(series_count, "series", "series");
  const whole = operators.length === 1 && series_count <= worst.length;
  const hot = kind === "missing" && worst.some(({ throttled }) => throttled);
  const what = `${hot ? "gave no usable time" : VERBS[kind]}${drift ? " gradually" : ""}`;
  if (worst.length === 0) return `${count} ${what}`;
  return whole ? `${count} of ${operators[0]} ${what}` : `${count} ${what}, led by ${operators[0]}`;
}

/** What became of one series. @param {AlertSeries} member */
export function effectView(member) {
  const { status, ratio, after, tolerance_used_after: used } = member;
  if (isFigure(used)) return badge("flag", `${formatPercent(used)} of tolerance`);
  if (isFigure(after)) return changeView(ratio, member);
  /** @type {Outcome} */
  const outcome = { ...member, status: status ?? "absent" };
  return member.throttled && isGood(outcome) ? badge("flag", "throttled") : outcomeBadge(outcome);
}

/** @param {AlertSeries} member */
export function levelsText(member) {
  const { before, after, unit } = member;
  if (isFigure(after)) return `${formatValue(before, unit)} → ${formatValue(after, unit)}`;
  return toleranceUsedText(member) || ABSENT;
}

/** @param {Alert} alert */
export const stateView = ({ state, resolution }) =>
  badge("plain", resolution ? `${state}: ${resolution}` : state);

/** @param {Alert} alert */
export const causeBadge = ({ cause }) => cause && badge("plain", cause);

/** @param {Alert} alert */
export const causeView = ({ why, explanation, differences, series_count }) => [
  summaryView(explanation),
  why && el("p", {}, capitalize(why), "."),
  differencesView(differences, series_count),
];

/** @param {AlertSeries} member */
const memberView = (member) =>
  el(
    "li",
    {},
    el("span", {}, caseView(member), el("span", { class: "muted where" }, member.device)),
    effectView(member),
  );

/** @param {Alert} alert @param {number} seriesShown */
function alertCard(alert, seriesShown) {
  const { id, kind, state, worst, note, run_time, series_count } = alert;
  const more = series_count - Math.min(worst.length, seriesShown);
  const to = href(`/alerts/${id}`);
  return el(
    "li",
    { class: `alert ${state === "open" ? LOOKS[lookOf(kind)].tone : "plain"}` },
    el(
      "div",
      { class: "group" },
      el(
        "div",
        { class: "row" },
        kindBadge(kind),
        el("h3", {}, el("a", { href: to }, alertTitle(alert))),
        causeBadge(alert),
        state !== "open" && stateView(alert),
        run_time && el("span", { class: "muted" }, ageView(run_time)),
      ),
      alert.commit &&
        el(
          "p",
          {},
          alert.drift ? "Near " : alert.cause && "First seen at ",
          describedCommitView(alert),
        ),
      causeView(alert),
      note && el("p", { class: "quote" }, note),
    ),
    el(
      "ul",
      { class: "members" },
      worst.slice(0, seriesShown).map(memberView),
      more > 0 && el("li", {}, el("a", { href: to, class: "muted" }, `and ${more} more`)),
    ),
  );
}

/** @param {Alert[]} alerts */
export const alertsView = (alerts, seriesShown = 3) =>
  el(
    "ul",
    { class: "alerts card" },
    alerts.map((alert) => alertCard(alert, seriesShown)),
  );
