// Why a case got slower, and the evidence for that.

import { get, getText } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import {
  ABSENT,
  capitalize,
  formatBytes,
  formatCode,
  formatNumber,
  isFigure,
} from "../lib/format.js";
import { commandView } from "./copy.js";
import { tableView } from "./layout.js";
import { messageOf, noticeView } from "./states.js";
import { timelineView } from "./timeline.js";

/** @typedef {{ name: string, base: number | undefined, head: number | undefined }} Pair */

const MAX_DIFF_LINES = 3000;
/** The noisiest counters vary by this factor between identical runs. */
const NOTABLE_FACTOR = 1.25;

/** The unfolded ones, which stay so when their page is redrawn. @type {Map<string, HTMLElement>} */
const unfolded = new Map();

/** @param {string} key @param {string} title @param {() => Promise<import("../lib/dom.js").Child>} load */
function foldView(key, title, load) {
  const content = el("div", { class: "evidence" });
  const node = el("details", { class: "attempts", ontoggle }, el("summary", {}, title), content);
  async function ontoggle() {
    if (!node.open) return unfolded.delete(key);
    unfolded.set(key, node);
    const view = await load().catch((error) =>
      noticeView("warn", "It could not be loaded.", messageOf(error)),
    );
    return replace(content, view);
  }
  return unfolded.get(key) ?? node;
}

/** @param {string} name @param {number | undefined} value */
function figureText(name, value) {
  if (!isFigure(value)) return ABSENT;
  if (name.endsWith("_bytes")) return formatBytes(value);
  return Number.isInteger(value) ? value.toLocaleString("en-US") : formatNumber(value);
}

/** @param {Pair} figure */
const isNotable = ({ base, head }) =>
  isFigure(base) && isFigure(head) && Math.max(base, head) > NOTABLE_FACTOR * Math.min(base, head);

/** @param {string} title @param {Pair[]} figures */
const figuresTable = (title, figures) =>
  figures.length > 0 &&
  tableView(
    title,
    [
      { title, cell: (row) => el(isNotable(row) ? "strong" : "span", {}, formatCode(row.name)) },
      { title: "Base", style: "number", cell: ({ name, base }) => figureText(name, base) },
      { title: "Head", style: "number", cell: ({ name, head }) => figureText(name, head) },
    ],
    figures,
  );

/** @param {string} diff */
function diffView(diff) {
  const lines = diff.trimEnd().split("\n").slice(2);
  if (lines.length === 0) return el("p", {}, "Only registers, scheduling or constants differ.");
  /** @type {Record<string, string>} */
  const styles = { "+": "added", "-": "removed", "@": "muted" };
  return el(
    "pre",
    { class: "diff card", tabindex: 0 },
    lines.slice(0, MAX_DIFF_LINES).map((line) => el("span", { class: styles[line[0]] }, line)),
    lines.length > MAX_DIFF_LINES && `and ${lines.length - MAX_DIFF_LINES} more lines`,
  );
}

/** @param {Explanation["code"][number]} changed @param {string} key */
const codeView = ({ kernel, base, head, instructions }, key) =>
  el(
    "div",
    { class: "evidence" },
    el("p", {}, "The code of ", el("code", {}, kernel), " changed."),
    instructions && [
      figuresTable(
        "Instructions",
        Object.entries(instructions).map(([name, counts]) => ({ name, ...counts })),
      ),
      foldView(`${key} ${head}`, "SASS diff", () =>
        getText(`code/${head}`, { base }).then(diffView),
      ),
    ],
  );

/** @param {Explanation} explanation @param {string} key */
async function loadEvidence({ base_result, head_result, code }, key) {
  /** @type {(Result & { counters?: Record<string, number> })[]} */
  const [base, head] = await Promise.all(
    [base_result, head_result].map((id) => get(`results/${id}`)),
  );
  const counters = Object.entries(head.counters ?? {})
    .map(([name, value]) => ({ name, base: base.counters?.[name], head: value }))
    .filter((figure) => figure.base || figure.head);
  const refusal = head.counters_error ?? base.counters_error;
  return [
    timelineView([
      ["Base", base.kernels],
      ["Head", head.kernels],
    ]),
    refusal && el("p", { class: "muted" }, `There are no counters: ${refusal}.`),
    el(
      "div",
      { class: "sides" },
      figuresTable("Counters", counters),
      code.length > 0 &&
        el(
          "div",
          { class: "evidence" },
          code.map((changed) => codeView(changed, key)),
        ),
    ),
    head.profile_command && [
      el("p", {}, "For more, profile the head in Nsight Compute:"),
      commandView(head.profile_command),
    ],
  ];
}

/** @param {Explanation | undefined} explanation */
export const summaryView = (explanation) =>
  explanation && el("p", { class: "why" }, `${capitalize(explanation.summary)}.`);

/** @param {Explanation | undefined} explanation @returns {Node[]} */
export function explanationView(explanation) {
  if (!explanation) return [];
  const key = `${explanation.base_result} ${explanation.head_result}`;
  return [
    el(
      "div",
      {},
      summaryView(explanation),
      explanation.causes.slice(1).map(({ sentence }) => el("p", {}, `Also, ${sentence}.`)),
      foldView(key, "Timeline, counters and code", () => loadEvidence(explanation, key)),
    ),
  ];
}
