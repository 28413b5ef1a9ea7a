// The attempts behind one case of a paired run.

import { get } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { ABSENT, formatCount, formatTime } from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { outcomeBadge } from "./badges.js";
import { figureView } from "./figure.js";
import { tableView } from "./layout.js";
import { messageOf, noticeView } from "./states.js";

/** @typedef {{ attempt: number, device_id?: string, base?: Result, head?: Result }} Attempt */

const MAX_RESULTS = 1000;

/** @param {Result[]} results @returns {Attempt[]} */
function attemptsOf(results) {
  /** @type {Map<string, Attempt>} */
  const attempts = new Map();
  for (const result of results) {
    const { attempt = 1, device_id, side = "head" } = result;
    const key = `${device_id} ${attempt}`;
    attempts.set(key, { ...attempts.get(key), attempt, device_id, [side]: result });
  }
  return [...attempts.values()];
}

/** @param {Result | undefined} result */
function sideView(result) {
  if (!result) return ABSENT;
  const value = result.median_ns ?? result.value;
  const content = [
    value !== undefined && [figureView(result, value, result.unit ?? "ns"), " "],
    !isGood(result) && outcomeBadge(result),
  ];
  return el("a", { href: href(`/results/${result.id}`), title: result.message }, content);
}

/** The gate judges the CPU's time too where a side is CPU-bound. @param {Attempt} attempt */
const isCpuBound = ({ base, head }) =>
  [base, head].some((side) => side?.flags?.some(({ code }) => code === "cpu_bound"));

/** @param {Attempt[]} attempts @returns {(import("./layout.js").Column<Attempt> | false)[]} */
const columnsFor = (attempts) => [
  { title: "Attempt", cell: ({ attempt }) => attempt },
  { title: "Device", style: "muted", cell: ({ device_id }) => device_id ?? ABSENT },
  { title: "Base", style: "number", cell: ({ base }) => sideView(base) },
  { title: "Head", style: "number", cell: ({ head }) => sideView(head) },
  attempts.some(isCpuBound) && {
    title: "CPU time per call",
    style: "number",
    cell: ({ base, head }) => `${formatTime(base?.host_ns)} → ${formatTime(head?.host_ns)}`,
  },
];

/** @param {Attempt[]} attempts */
const attemptsTable = (attempts) => tableView("Attempts", columnsFor(attempts), attempts);

/** @param {string} run @param {number} series @param {AbortSignal} signal */
function makeFold(run, series, signal) {
  const [summary, table] = [el("summary"), el("div")];
  const node = el("details", { class: "attempts", ontoggle: load }, summary, table);
  async function load() {
    if (!node.open) return;
    const query = { run, series, brief: "true", limit: MAX_RESULTS };
    const view = await get("results", query, signal).then(
      ({ items }) => attemptsTable(attemptsOf(items)),
      (error) => noticeView("warn", "The attempts could not be loaded.", messageOf(error)),
    );
    replace(table, view);
  }
  return { node, summary, load };
}

/**
 * Gives the view of a case's attempts. They are fetched only while unfolded, and stay unfolded when
 * the page is redrawn.
 * @param {string} run @param {AbortSignal} signal
 * @returns {(item: ComparedCase) => HTMLElement}
 */
export function makeAttemptsView(run, signal) {
  /** @type {Map<number, ReturnType<typeof makeFold>>} */
  const folds = new Map();
  return ({ series, attempts }) => {
    const fold = folds.get(series) ?? makeFold(run, series, signal);
    folds.set(series, fold);
    replace(fold.summary, attempts ? formatCount(attempts, "attempt") : "Attempts");
    fold.load();
    return fold.node;
  };
}
