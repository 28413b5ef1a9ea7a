// A comparison's verdict and its cases.

import { el } from "../lib/dom.js";
import { capitalize, formatCount, formatPercent, isFigure } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { LOOKS, outcomeBadge } from "./badges.js";
import { changeBar, changeView, differencesView, kindBadge, lookOf } from "./change.js";
import { describedCommitView, notCheckedOutView } from "./commit.js";
import { explanationView } from "./explanation.js";
import { figureView } from "./figure.js";
import { stacking, tableView } from "./layout.js";
import { caseView } from "./links.js";
import { runLink } from "./runs.js";
import { geomeanText } from "./verdict.js";

const RUNS_NAMED = 4;
const DIFFERENCES_SUMMED = 8;

/** @param {string} label @param {Commit & { runs: number[] }} side */
const sideLine = (label, side) =>
  el(
    "li",
    {},
    el("strong", { class: "side" }, label),
    describedCommitView(side),
    !side.commit && side.runs.length === 0 && notCheckedOutView(),
    side.runs.length > 0 && el("span", { class: "muted" }, side.runs.length > 1 ? "runs" : "run"),
    side.runs.slice(0, RUNS_NAMED).map((run) => runLink(run)),
    side.runs.length > RUNS_NAMED && `and ${side.runs.length - RUNS_NAMED} more`,
  );

/** An accepted case may be one that could not be judged. @param {Comparison} comparison */
function whyPassed({ counts, accepted_cases = 0 }) {
  if (accepted_cases > counts.regressed)
    return `${formatCount(accepted_cases, "case was", "cases were")} accepted, and no other regressed or broke`;
  return counts.regressed ? "every slowdown was accepted" : "nothing regressed or broke";
}

/**
 * @param {Comparison} comparison @param {Run} [pairedRun]
 * @returns {{ look: keyof LOOKS, headline: string }}
 */
function headlineOf(comparison, pairedRun) {
  const { gate, reasons, could_not_run, running } = comparison;
  if (running) return { look: "busy", headline: "No verdict yet" };
  const why = reasons.join("; ") || whyPassed(comparison);
  if (could_not_run) return { look: lookOf(gate), headline: `Could not run: ${why}` };
  // A step of a bisection is neither good nor bad news.
  if (pairedRun?.purpose === "confirm" || pairedRun?.purpose === "bisect")
    return { look: "busy", headline: `Measured again: ${why}` };
  return { look: lookOf(gate), headline: `${capitalize(gate)}: ${why}` };
}

/** @param {Comparison} comparison @param {Run} [pairedRun] the run whose two sides these are */
export function gateView(comparison, pairedRun) {
  const { notes, base, head } = comparison;
  const { look, headline } = headlineOf(comparison, pairedRun);
  const { tone, sign } = LOOKS[look];
  const geomean = geomeanText(comparison);
  return el(
    "section",
    { class: `verdict card ${tone}` },
    el(
      "div",
      { class: "heading" },
      el("h2", {}, el("span", { class: "emblem", "aria-hidden": "true" }, sign), headline),
      geomean && el("span", { class: "muted" }, `${geomean} good on both sides; + is worse`),
    ),
    el(
      "ul",
      {},
      sideLine("Base", base),
      sideLine("Head", head),
      notes.map((note) => el("li", {}, `${capitalize(note)}.`)),
    ),
  );
}

/** @param {ComparedResult | undefined} side @param {ComparedCase} item */
function sideView(side, { unit = "ns" }) {
  if (!side) return el("span", { class: "muted" }, "absent");
  const content = [
    !isGood(side) && [outcomeBadge(side), " "],
    isFigure(side.value) && figureView(side, side.value, unit),
  ];
  return side.result ? el("a", { href: href(`/results/${side.result}`) }, content) : content;
}

/** The bars' scale: the largest change, but not so fine that noise fills them. @param {ComparedCase[]} items */
const reachOf = (items) =>
  Math.min(Math.max(1.1, ...items.map(({ ratio }) => (ratio ? Math.max(ratio, 1 / ratio) : 1))), 2);

/** @param {ComparedCase} item */
const causeView = ({ differences, cause }) => [
  differencesView(differences),
  cause && el("small", { class: "muted" }, "its baseline moved as much"),
];

/** @param {ComparedCase} item @param {number} reach */
function ratioView(item, reach) {
  const real = !item.host_regressed && (item.change === "regressed" || item.change === "improved");
  const title = isFigure(item.threshold)
    ? `Noise threshold: ${formatPercent(item.threshold)} (${item.noise_from})`
    : item.attempts && `Attempts on each side: ${item.attempts}`;
  const parts = [changeView(item.ratio, item, real), changeBar(item.ratio, item, real, reach)];
  return el("span", { class: "row ratio", title }, parts);
}

/** @param {ComparedCase[]} items @returns {(import("./layout.js").Column<ComparedCase> | false)[]} */
const columnsFor = (items) => [
  {
    title: "Verdict",
    cell: ({ change, gate }) => {
      if (change !== "unchanged") return kindBadge(change);
      return gate ? kindBadge(gate) : el("span", { class: "muted" }, change);
    },
  },
  { title: "Case", style: "wide case", cell: caseView },
  { title: "Device", style: "muted", cell: ({ device }) => device },
  { title: "Base", style: "number", cell: (item) => sideView(item.base, item) },
  { title: "Head", style: "number", cell: (item) => sideView(item.head, item) },
  { title: "Change", style: "number", cell: (item) => ratioView(item, reachOf(items)) },
  items.some((item) => item.differences.length > 0 || item.cause) && {
    title: "What else changed",
    style: "wide",
    cell: causeView,
  },
];

/** @param {ComparedCase} item */
const notesOf = ({ note, head, accepted, explanation, same_code, change }) => [
  ...[
    accepted && `Accepted by ${accepted.by}: ${accepted.reason}`,
    note,
    head?.message,
    same_code &&
      change === "improved" &&
      "The machine code, the launches and the inputs are the same on both sides.",
  ]
    .filter(Boolean)
    .map((text) => el("p", {}, text)),
  ...explanationView(explanation),
];

/** The most widespread, each with one case's values. @param {ComparedCase[]} items */
function summedDifferences(items) {
  /** @type {Map<string, Difference & { series_count: number }>} */
  const countsByKind = new Map();
  for (const { differences } of items)
    for (const difference of new Map(differences.map((one) => [one.what, one])).values()) {
      const tally = countsByKind.get(difference.what) ?? { ...difference, series_count: 0 };
      tally.series_count++;
      countsByKind.set(difference.what, tally);
    }
  const sorted = [...countsByKind.values()].sort((a, b) => b.series_count - a.series_count);
  return sorted.slice(0, DIFFERENCES_SUMMED);
}

/** @param {ComparedCase[]} items @param {(item: ComparedCase) => Node} [beneath] more for each case */
export function comparedCasesView(items, beneath) {
  const summary = items.length > 1 && differencesView(summedDifferences(items), items.length);
  const lead = "Other differences, each with an example";
  return [
    summary && el("div", { class: "row" }, el("span", { class: "muted" }, lead), summary),
    stacking(
      tableView("Compared cases", columnsFor(items), items, (item) =>
        beneath ? [...notesOf(item), beneath(item)] : notesOf(item),
      ),
    ),
  ];
}
