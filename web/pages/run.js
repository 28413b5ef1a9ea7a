import { apiUrl, eachItem, get, post } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { formatCase, formatDateTime } from "../lib/format.js";
import { isActive, kindOf } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { countsView, progressView, stateBadge } from "../views/badges.js";
import { commitView } from "../views/commit.js";
import { cpuNotice } from "../views/devices.js";
import { choicesView, factsView, sectionView, tableView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, liveView } from "../views/live.js";
import { resultsView } from "../views/results.js";
import { runLogView } from "../views/run-log.js";
import { durationOf } from "../views/runs.js";
import { emptyView, messageOf, noticeView } from "../views/states.js";

/** @type {{ key: string, label: string, test: (result: Result) => boolean }[]} */
const SELECTIONS = [
  { key: "", label: "All", test: () => true },
  { key: "bad", label: "Failed or error", test: (r) => ["failed", "error"].includes(kindOf(r)) },
  { key: "skipped", label: "Skipped", test: (r) => r.status === "skipped" },
  { key: "flagged", label: "Flagged", test: (r) => Boolean(r.flags?.length) },
];

/** @type {import("../views/layout.js").Column<Job>[]} */
const JOB_COLUMNS = [
  { title: "Device", cell: (job) => el("span", { title: job.device_id }, job.device) },
  { title: "State", cell: (job) => stateBadge(job.state) },
  { title: "Cases", cell: (job) => progressView(job.progress) },
  {
    title: "Now",
    style: "wide muted",
    cell: (job) =>
      job.case
        ? el("code", {}, formatCase(job.case))
        : (job.message ?? (job.state === "queued" && "Waiting for the device")),
  },
];

/**
 * Returns a loader of the run and its results that fetches each result once.
 * @param {string} id @param {AbortSignal} signal
 */
function runLoader(id, signal) {
  /** @type {Result[]} */
  let results = [];
  return async () => {
    // The run is read first: once it says that it has ended, the results that follow are all there.
    /** @type {Run} */
    const run = await get(`runs/${id}`, {}, signal);
    const lacking = run.progress.done - results.length;
    if (lacking > 0 || !isActive(run)) {
      const newest = results.at(-1)?.id ?? -1;
      const query = { run: id, order: "desc", limit: Math.min(Math.max(lacking, 0) + 2, 1000) };
      const fresh = [];
      for await (const result of eachItem("results", query, signal)) {
        if (result.id <= newest) break;
        fresh.push(result);
      }
      results = [...results, ...fresh.reverse()];
    }
    return { run, results };
  };
}

/** @param {string} id @param {HTMLElement} problem where a refusal is shown */
function cancelButton(id, problem) {
  async function onclick() {
    button.disabled = true;
    await post(`runs/${id}/cancel`).catch((error) => {
      replace(problem, noticeView("bad", "The run was not cancelled.", messageOf(error)));
      button.disabled = false;
    });
  }
  const button = el("button", { onclick }, "Cancel run");
  return button;
}

/** @param {Run} run @param {string} format @param {string} text */
function downloadLink({ id }, format, text) {
  const url = apiUrl("results", { run: id, format });
  return el("a", { class: "button", href: url, download: `run-${id}.${format}` }, text);
}

/** @param {Run} run */
const summaryView = (run) =>
  factsView([
    ["Cases", run.progress.done > 0 && countsView(run.counts)],
    ["Project", run.project],
    ["Commit", commitView(run)],
    ["Filter", run.filter && el("code", {}, run.filter)],
    ["Queued", formatDateTime(run.time)],
    ["Took", durationOf(run)],
    ["Source", [run.source, run.requested_by].filter(Boolean).join(", token ")],
  ]);

/** @param {Run} run @param {Result[]} results @param {string | undefined} show */
function resultsSection(run, results, show) {
  const chosen = SELECTIONS.find(({ key }) => key === show) ?? SELECTIONS[0];
  const choices = choicesView(
    "Results to show",
    SELECTIONS.map(({ key, label, test }) => [
      `${label} ${results.filter(test).length}`,
      href(`/runs/${run.id}`, { show: key }),
      key === chosen.key,
    ]),
  );
  const shown = results.filter(chosen.test);
  const empty = isActive(run)
    ? emptyView("Nothing yet", "Results appear here as they are measured.")
    : emptyView("No such results", "Choose another selection, or read the log below.");
  return sectionView("Results", choices, shown.length > 0 ? resultsView(shown) : empty);
}

/** @type {import("../lib/router.js").Page} */
export async function runPage({ params: { id }, query, signal }) {
  /** @type {DeviceList} */
  const devices = await get("devices", { limit: 1000 }, signal);
  const cpus = devices.items.filter(({ kind }) => kind === "host").map(({ model }) => model);
  const problem = el("div", { role: "alert" });
  // Made once, so that a click is not lost when progress redraws the page.
  const cancel = canWrite() && cancelButton(id, problem);
  const log = runLogView(id, signal);
  const loadRun = runLoader(id, signal);

  const live = await liveView({
    signal,
    load: () => loadRun().finally(log.refresh),
    nextPollMs: ({ run }) => (isActive(run) ? BUSY_POLL_MS : null),
    render: ({ run, results }) => [
      titleView(
        [`Run #${run.id}: ${run.suite} `, stateBadge(run.state)],
        null,
        isActive(run)
          ? cancel
          : [downloadLink(run, "csv", "CSV"), downloadLink(run, "jsonl", "JSON Lines")],
      ),
      problem,
      run.message && noticeView(run.state === "failed" ? "bad" : "info", run.message),
      run.jobs.length > 0 &&
        run.jobs.every((job) => cpus.includes(job.device)) &&
        cpuNotice(devices.no_gpu),
      summaryView(run),
      run.state !== "done" && tableView("Jobs", JOB_COLUMNS, run.jobs),
      resultsSection(run, results, query.show),
    ],
  });
  return { title: `Run #${id}`, content: [live, log.node] };
}
