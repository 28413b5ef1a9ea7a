// The answer to "was last night good?". It is green only if nothing failed or is in doubt.

import { el } from "../lib/dom.js";
import { formatChange, formatCount, isFigure } from "../lib/format.js";
import { badge, LOOKS } from "./badges.js";
import { kindBadge } from "./change.js";
import { describedCommitView } from "./commit.js";
import { compareHref } from "./links.js";
import { runLink, suiteName } from "./runs.js";
import { ageView } from "./time.js";

const LOST_RUN_SHOWN_MS = 36 * 3_600_000;
const RUNS_SHOWN = 3;
const GATES = ["fail", "inconclusive", "pass"];

/** Two builds with uncommitted edits may differ under one name. @param {JudgedRun} run */
const isRepeat = ({ commit, previous_commit }) =>
  commit && commit === previous_commit && !commit.endsWith("-dirty");

/**
 * Runs that nobody was watching, that failed before they had a case, and that no later one of
 * their suite has made up for. They appear in no series. @param {Run[]} runs newest first
 */
export function lostRunsOf(runs) {
  const ended = runs.filter((run) => run.state === "done" || run.state === "failed");
  return ended.filter(
    (run) =>
      run.state === "failed" &&
      run.counts.cases === 0 &&
      run.source !== "api" &&
      Date.now() - Date.parse(run.time) < LOST_RUN_SHOWN_MS &&
      run === ended.find(({ project, suite }) => project === run.project && suite === run.suite),
  );
}

/** @param {Overview} overview @param {Run[]} lost @returns {{ look: keyof LOOKS, headline: string }} */
function verdictOf(
  { runs, runs_left_out, counts, open_alerts: alerts, stale, stale_suites },
  lost,
) {
  /** @param {keyof ChangeCounts} change */
  const total = (change) => runs.reduce((sum, run) => sum + run.counts[change], 0);
  const last = runs.length > 1 ? "last runs" : "last run";
  const bad = counts.failed + counts.error;
  const open = alerts.broken + alerts.regression + alerts.accuracy + alerts.missing;
  const broke = runs.reduce((sum, { planted = 0 }) => sum - planted, total("broken"));
  const repeats = open ? [] : runs.filter(isRepeat);
  const wavered = repeats.reduce((sum, run) => sum + run.counts.regressed, 0);
  const regressed = total("regressed") - wavered;
  const undecided = runs.some(({ gate }) => gate !== "pass");
  const changes = [
    broke > 0 && `${formatCount(broke, "case")} broke`,
    regressed > 0 && `${formatCount(regressed, "case")} regressed`,
  ].filter(Boolean);
  /** The first that holds is the verdict. @type {[unknown, keyof LOOKS, string][]} */
  const verdicts = [
    [changes.length, "failed", `${changes.join(" and ")} in the ${last}`],
    [
      bad && (alerts.broken || !runs.length),
      "failed",
      `${formatCount(bad, "case is", "cases are")} failing`,
    ],
    [lost.length, "flag", `${formatCount(lost.length, "run")} failed with nothing measured`],
    [stale, "flag", "There are no recent results"],
    [
      stale_suites.length,
      "flag",
      stale_suites.length === 1
        ? `${suiteName(stale_suites[0])} has stopped reporting`
        : `${stale_suites.length} suites have stopped reporting`,
    ],
    [
      total("missing"),
      "flag",
      `${formatCount(total("missing"), "case")} went missing in the ${last}`,
    ],
    [
      counts.throttled,
      "flag",
      `${formatCount(counts.throttled, "case has", "cases have")} no usable time: the GPU was throttled`,
    ],
    [
      wavered,
      "flag",
      `${formatCount(wavered, "case")} got worse at the same commit: the machine changed, not the code`,
    ],
    [!bad && undecided, "flag", `The ${last} could not be fully judged`],
    [open, "flag", `${formatCount(open, "alert needs", "alerts need")} triage`],
    [
      bad,
      "flag",
      `Nothing new broke, but ${formatCount(bad, "case is", "cases are")} still failing`,
    ],
    [!counts.good, "flag", "Nothing was measured"],
    [runs_left_out, "flag", `Only ${runs.length} of the last day's runs were judged`],
    [!runs.length, "busy", "Nothing is failing; there is no earlier run to compare with yet"],
  ];
  const [, look, headline] = verdicts.find(([holds]) => holds) ?? [];
  return {
    look: look ?? "good",
    headline: headline ?? `Nothing regressed or broke in the ${last}`,
  };
}

/** Says how many cases it covers. @param {Judgement} judgement */
export const geomeanText = ({ geomean_ratio, geomean_cases }) =>
  isFigure(geomean_ratio) &&
  `geomean ${formatChange(geomean_ratio)} over ${formatCount(geomean_cases, "case")}`;

/** @param {StandingCounts} counts */
export const troubleBadges = ({ failed, error, skipped, absent, throttled, planted }) => [
  failed > 0 && badge("failed", `${failed} failed`),
  error > 0 && badge("error", formatCount(error, "error")),
  skipped > 0 && badge("skipped", `${skipped} skipped`),
  absent > 0 && badge("absent", `${absent} absent`),
  throttled > 0 && badge("flag", `${throttled} throttled`),
  planted > 0 && badge("plain", formatCount(planted, "planted fault")),
];

/** @param {JudgedRun} run */
function runLine(run) {
  const { improved, fixed } = run.counts;
  const news = [
    ...run.reasons,
    improved > 0 && `${improved} improved`,
    fixed > 0 && `${fixed} fixed`,
  ];
  const name = [run.project !== "builtin" && run.project, run.suite, `#${run.run}`];
  return el(
    "li",
    {},
    kindBadge(run.gate),
    el("strong", {}, name.filter(Boolean).join(" ")),
    describedCommitView(run),
    isRepeat(run) && badge("plain", "same commit as before"),
    el("span", { class: "muted" }, [...news, geomeanText(run)].filter(Boolean).join(" · ")),
    el("a", { href: compareHref(run.previous_run, run.run) }, `Compare with #${run.previous_run}`),
  );
}

/** @param {StaleSuite} suite */
const staleSuiteLine = (suite) =>
  el(
    "li",
    {},
    badge("flag", "stale"),
    el("strong", {}, suiteName(suite)),
    el("span", { class: "muted" }, "last measured ", ageView(suite.time)),
    runLink(suite.run, `Run #${suite.run}`),
  );

/** @param {Overview} overview @param {Run[]} lost */
export function verdictView(overview, lost) {
  const { counts, time, stale, stale_suites } = overview;
  const { look, headline } = verdictOf(overview, lost);
  const runs = [...overview.runs].sort((a, b) => GATES.indexOf(a.gate) - GATES.indexOf(b.gate));
  const more = runs.length + overview.runs_left_out - RUNS_SHOWN;
  return el(
    "section",
    { class: `verdict card ${LOOKS[look].tone}` },
    el(
      "div",
      { class: "heading" },
      el(
        "h2",
        {},
        el("span", { class: "emblem", "aria-hidden": "true" }, LOOKS[look].sign),
        headline,
      ),
      el(
        "div",
        { class: "row" },
        time && el("span", { class: "muted" }, "Measured ", ageView(time)),
        stale && badge("flag", "stale"),
        troubleBadges(counts),
        counts.good > 0 && badge("good", `${counts.good.toLocaleString("en-US")} good`),
      ),
    ),
    runs.length + stale_suites.length > 0 &&
      el(
        "ul",
        {},
        runs.slice(0, RUNS_SHOWN).map(runLine),
        more > 0 && el("li", { class: "muted" }, `and ${formatCount(more, "more run")}`),
        stale_suites.map(staleSuiteLine),
      ),
  );
}
