import { ApiError, get, getOrRefusal, getText } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCommit, formatCount, formatDate } from "../lib/format.js";
import { currentAddress, href, hrefWith, navigate } from "../lib/router.js";
import { downloadButton } from "../views/actions.js";
import { describedCommitView } from "../views/commit.js";
import { comparedCasesView, gateView } from "../views/comparison.js";
import { queryInput, toolbarView } from "../views/controls.js";
import { copyButton } from "../views/copy.js";
import {
  choicesView,
  fieldView,
  pagerView,
  sectionView,
  stacking,
  tableView,
  titleView,
} from "../views/layout.js";
import { compareHref, compareKindsView } from "../views/links.js";
import { BUSY_POLL_MS, liveView } from "../views/live.js";
import { purposeView, runLink, tallyView } from "../views/runs.js";
import { emptyView, noticeView } from "../views/states.js";
import { ageView } from "../views/time.js";

const PAGE_SIZE = 100;
const RUNS_OFFERED = 60;
const RUNS_LISTED = 15;
const MAX_LINK_LENGTH = 500;
const SIDE_FIELDS = ["base", "head", "base_run", "head_run", "run"];
const FIELDS = [...SIDE_FIELDS, "project", "min_change", "change", "q"];

/** "#41" is a run, and so is "41", as on the command line. @param {string} side @param {string} text */
function sideQuery(side, text) {
  const [, run] = /^(?:#|run:)(\d+)$/.exec(text) ?? /^(\d{1,6})$/.exec(text) ?? [];
  return run ? { [`${side}_run`]: run } : { [side]: text.replace(/^commit:/, "") };
}

/** @param {Record<string, string>} query @param {Run[]} runs */
function pickerView(query, runs) {
  const [base, head] = ["base", "head"].map((side) => {
    const value = query[`${side}_run`] ? `#${query[`${side}_run`]}` : query[side];
    const placeholder = "#run, commit, tag or branch";
    return el("input", {
      name: side,
      value,
      placeholder,
      list: "sides",
      required: true,
      size: 16,
      autocomplete: "off",
    });
  });
  const commits = new Map(runs.flatMap((run) => (run.commit ? [[run.commit, run]] : [])));
  /** @param {string} value @param {unknown[]} about */
  const option = (value, ...about) => el("option", { value }, about.filter(Boolean).join(" · "));
  const offers = el(
    "datalist",
    { id: "sides" },
    runs.map((run) =>
      option(
        `#${run.id}`,
        run.suite,
        run.commit && formatCommit(run.commit),
        run.subject,
        formatDate(run.time),
      ),
    ),
    [...commits].map(([commit, run]) => option(commit, run.subject, run.branch)),
  );
  /** @param {HTMLInputElement} first @param {HTMLInputElement} second */
  function compare(first, second) {
    if (!form.reportValidity()) return;
    const sides = {
      ...sideQuery("base", first.value.trim()),
      ...sideQuery("head", second.value.trim()),
    };
    const { q, min_change } = currentAddress().query;
    navigate("/compare", {
      ...sides,
      project: project?.value.trim(),
      q,
      min_change,
    });
  }
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    compare(base, head);
  }
  const several = query.project || new Set(runs.map((run) => run.project)).size > 1;
  const project = several
    ? el("input", { name: "project", value: query.project, placeholder: "any", size: 10 })
    : null;
  const form = el(
    "form",
    { onsubmit },
    fieldView("Base", base),
    el(
      "button",
      {
        type: "button",
        class: "quiet",
        "aria-label": "Swap base and head",
        onclick: () => compare(head, base),
      },
      "⇄",
    ),
    fieldView("Head", head),
    project && fieldView("Project", project),
    el("button", { class: "primary" }, "Compare"),
    offers,
  );
  return form;
}

/** @param {Run[]} runs newest first */
function recentRunsView(runs) {
  if (runs.length < 2 && !runs[0]?.base)
    return emptyView(
      "Comparing takes two runs",
      el("a", { href: href("/runs") }, "Start one"),
      ", or import results.",
    );
  /** @param {Run} run */
  function previousLink({ id, base, counts, previous_run }) {
    if (counts.cases === 0) return null;
    if (base) return el("a", { href: compareHref(id, id) }, "Compare with its base");
    return (
      previous_run &&
      el("a", { href: compareHref(previous_run, id) }, `Compare with #${previous_run}`)
    );
  }
  /** @type {import("../views/layout.js").Column<Run>[]} */
  const columns = [
    {
      title: "Run",
      cell: (run) => [runLink(run.id, `#${run.id} ${run.suite ?? ""}`), " ", purposeView(run)],
    },
    { title: "Commit", style: "wide", cell: describedCommitView },
    { title: "Cases", cell: tallyView },
    { title: "When", style: "number muted", cell: (run) => ageView(run.time) },
    { title: "The run before", style: "number", cell: previousLink },
  ];
  return sectionView(
    "Recent runs",
    null,
    stacking(tableView("Recent runs", columns, runs.slice(0, RUNS_LISTED))),
  );
}

/** @param {Comparison} comparison @param {string | undefined} chosen */
function changesView({ counts, undecided_cases }, chosen) {
  const present = Object.entries(counts).filter(
    ([change, count]) => count > 0 || change === chosen,
  );
  const total = present.reduce((sum, [, count]) => sum + count, 0);
  /** @type {[string, string, boolean][]} */
  const choices = present.map(([change, count]) => [
    `${change === "unchanged" && undecided_cases ? "unchanged or inconclusive" : change} ${count}`,
    hrefWith({ change }),
    change === chosen,
  ]);
  return choicesView("Cases to show", [
    [`all ${total}`, hrefWith({ change: null }), !chosen],
    ...choices,
  ]);
}

/** A side's subject and author are its newest run's. @param {Comparison["base"]} side @param {AbortSignal} signal */
async function describe(side, signal) {
  /** @type {Run} */
  const { commit, subject, author } = await get(`runs/${side.runs[0]}`, {}, signal);
  return commit === side.commit ? { ...side, subject, author } : side;
}

/** The fields of GET compare. @param {Record<string, string>} query */
const askedIn = (query) => Object.fromEntries(FIELDS.map((field) => [field, query[field]]));

/** A filter that was just typed is in the address before it is on the page. */
function exportsView() {
  const asked = () => askedIn(currentAddress().query);
  const link = () => (location.href.length <= MAX_LINK_LENGTH ? location.href : null);
  return el(
    "div",
    { class: "row end" },
    copyButton("Copy as Markdown", () =>
      getText("compare", { ...asked(), format: "markdown", link: link() }),
    ),
    downloadButton("Download CSV", "compare.csv", "compare", () => ({ ...asked(), format: "csv" })),
  );
}

/** @param {Record<string, string>} query @param {AbortSignal} signal @returns {Promise<Comparison | ApiError>} */
async function loadComparison(query, signal) {
  const asked = { ...askedIn(query), cursor: query.cursor, limit: PAGE_SIZE };
  /** @type {Comparison | ApiError} */
  const answer = await getOrRefusal("compare", asked, signal);
  if (answer instanceof ApiError) return answer;
  const [base, head] = await Promise.all(
    [answer.base, answer.head].map((side) => describe(side, signal)),
  );
  return { ...answer, base, head };
}

/** @param {Record<string, string>} query @param {AbortSignal} signal */
function comparisonView(query, signal) {
  const { min_change, change, q } = query;
  const filters = [
    queryInput("Filter", "q", "as in: gemm m=4096"),
    queryInput("Minimum change", "min_change", "the suite's", 11),
  ];
  const exports = exportsView();

  /** @param {Comparison | ApiError} answer */
  function render(answer) {
    if (answer instanceof ApiError)
      return [
        noticeView("bad", "These cannot be compared:", answer.message),
        (q || min_change) && toolbarView(filters),
      ];
    const { items, total, next } = answer;
    return [
      gateView(answer),
      sectionView(
        "Cases",
        `${items.length < total ? `${items.length} of ` : ""}${formatCount(total, "case")}, worst first`,
        toolbarView(changesView(answer, change), filters, exports),
        items.length > 0
          ? comparedCasesView(items)
          : emptyView("No case matches", "Clear the filter, or choose all."),
        pagerView("/compare", query, next),
      ),
    ];
  }

  return liveView({
    signal,
    load: () => loadComparison(query, signal),
    render,
    nextPollMs: (answer) =>
      !(answer instanceof ApiError) && answer.running ? 2 * BUSY_POLL_MS : null,
  });
}

/** @type {import("../lib/router.js").Page} */
export async function comparePage({ query, signal }) {
  const chosen = SIDE_FIELDS.some((field) => query[field]);
  const [runs, comparison] = await Promise.all([
    get("runs", { limit: RUNS_OFFERED }, signal),
    chosen && comparisonView(query, signal),
  ]);
  const head = titleView(
    "Compare",
    "Two runs, or each case's newest result at two commits",
    compareKindsView("runs"),
  );
  return {
    title: "Compare",
    content: [head, pickerView(query, runs.items), comparison || recentRunsView(runs.items)],
  };
}
