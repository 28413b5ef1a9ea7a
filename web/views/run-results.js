// One page of a run's results. Each is fetched once, however long the run is watched.

import { get } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { isActive } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { queryInput, toolbarView } from "./controls.js";
import { choicesView, pagerView, sectionView } from "./layout.js";
import { resultsView } from "./results.js";
import { emptyView } from "./states.js";

const PAGE_SIZE = 100;

/** @type {{ key: string, label: string, query: Query, count?: (run: Run) => number }[]} */
const SELECTIONS = [
  { key: "", label: "All", query: {}, count: (run) => run.progress.done },
  {
    key: "bad",
    label: "Failed or error",
    query: { only: "bad" },
    count: ({ counts }) => counts.failed_verdicts + counts.error,
  },
  {
    key: "skipped",
    label: "Skipped",
    query: { status: "skipped" },
    count: ({ counts }) => counts.skipped,
  },
  { key: "flagged", label: "Flagged", query: { only: "flagged" } },
];

/** @param {Run} run */
const repeatsModel = ({ jobs }) => new Set(jobs.map((job) => job.device)).size < jobs.length;

/** @param {Run} run @param {boolean} narrowed */
function nothingView(run, narrowed) {
  if (narrowed && run.progress.done > 0)
    return emptyView("No such results", "Choose another selection, or search for fewer words.");
  return isActive(run)
    ? emptyView("Nothing yet", "Results appear here as they are measured.")
    : emptyView("No results", "The log says why.");
}

/** @param {string} id @param {Record<string, string>} query @param {AbortSignal} signal */
export function runResultsView(id, query, signal) {
  const { show, q, cursor } = query;
  const path = `/runs/${id}`;
  const chosen = SELECTIONS.find(({ key }) => key === show) ?? SELECTIONS[0];
  const [choices, tables] = [el("div"), el("div", { class: "groups" })];
  const controls = toolbarView(queryInput("Find", "q", "operator, impl or batch=16"), choices);
  /** @type {Result[]} holds one more than a page where another page follows */
  const results = [];
  let seen = "";
  let drawn = "";

  /** @param {Run} run */
  function draw(run) {
    /** @type {[string, string, boolean][]} */
    const links = SELECTIONS.map(({ key, label, count }) => [
      count && !q ? `${label} ${count(run).toLocaleString("en-US")}` : label,
      href(path, { show: key, q }),
      key === chosen.key,
    ]);
    replace(choices, choicesView("Results to show", links));
    const now = results.length ? String(results.length) : seen;
    if (now === drawn) return;
    drawn = now;
    const page = results.slice(0, PAGE_SIZE);
    const next = results.length > PAGE_SIZE ? String(page.at(-1)?.id) : null;
    replace(
      tables,
      page.length > 0
        ? resultsView(page, repeatsModel(run))
        : nothingView(run, Boolean(show || q || cursor)),
      pagerView(path, { show, q, cursor }, next),
    );
  }

  /** Give a run that was read just now: once it has ended, all its results are there. @param {Run} run */
  async function refresh(run) {
    const now = `${run.state} ${run.progress.done}`;
    const limit = PAGE_SIZE + 1 - results.length;
    if (now !== seen && limit > 0) {
      const wanted = { ...chosen.query, run: id, q, brief: "true", limit };
      const after = results.at(-1)?.id ?? cursor;
      results.push(...(await get("results", { ...wanted, cursor: after }, signal)).items);
    }
    // Redrawing under a pressed link would lose the click. An ended run is not drawn again.
    if (isActive(run) && node.matches(":active")) return;
    if (now === seen) return;
    seen = now;
    draw(run);
  }

  const node = sectionView("Results", controls, tables);
  return { node, refresh };
}
