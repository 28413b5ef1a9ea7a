import { get, post, write } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCase, formatCount, formatDateTime } from "../lib/format.js";
import { isActive } from "../lib/outcome.js";
import { href, navigate, replaceQuery } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { actionButton, saveFile } from "../views/actions.js";
import { countsView, progressView, stateBadge } from "../views/badges.js";
import { runCommitView } from "../views/commit.js";
import { cpuNotice, waitText } from "../views/devices.js";
import { factsView, stacking, tableView, titleView } from "../views/layout.js";
import { compareHref } from "../views/links.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { makePairedRun } from "../views/paired-run.js";
import { runLogView } from "../views/run-log.js";
import { runResultsView } from "../views/run-results.js";
import {
  deviceOf,
  durationOf,
  isPaired,
  purposeView,
  runStateBadge,
  slurmWaitView,
  suiteName,
  timeLeftOf,
  waitingFor,
} from "../views/runs.js";
import { noticeView, signInLink } from "../views/states.js";

/** @typedef {Record<string, string>} Waits by device id, why a job does not have it */

/** @param {Job} job @param {Waits} waits */
function doingView(job, waits) {
  const wait = job.state === "running" && slurmWaitView(job.allocations?.at(-1));
  if (wait) return wait;
  if (job.case) return el("code", {}, formatCase(job.case));
  if (job.state !== "queued") return job.message?.split("\n")[0];
  const queue = el("a", { href: href("/devices") }, "See the queue");
  const causes = (job.waits_for ?? []).map((id) => el("div", {}, waits[id]));
  return [`${waitingFor(job)}. `, job.stage === "measure" && queue, causes];
}

/** @param {Job[]} jobs @param {Waits} waits */
const jobsView = (jobs, waits) =>
  stacking(
    tableView(
      "Jobs",
      [
        { title: "Device", cell: deviceOf },
        { title: "State", cell: (job) => stateBadge(job.state) },
        { title: "Cases", cell: (job) => progressView(job.progress) },
        { title: "Now", style: "wide muted", cell: (job) => doingView(job, waits) },
      ],
      jobs,
    ),
  );

/** @param {Run} run @param {AbortSignal} signal @returns {Promise<Waits>} */
async function loadWaits({ jobs }, signal) {
  if (!jobs.some((job) => job.waits_for)) return {};
  /** @type {DeviceList} */
  const { items } = await get("devices", { limit: 1000 }, signal);
  return Object.fromEntries(items.map((device) => [device.id, waitText(device)]));
}

/** @param {Run} run @param {Run | undefined} previous */
function progressCard(run, previous) {
  const { done, total } = run.progress;
  const before = previous && durationOf(previous);
  const outlook = [timeLeftOf(run), before && `the previous run took ${before}`];
  const count = `${done.toLocaleString("en-US")} of ${formatCount(total, isPaired(run) ? "measurement" : "case")}`;
  return el(
    "div",
    { class: "card run-progress" },
    el(
      "div",
      { class: "heading" },
      el("strong", {}, total > 0 ? count : "Its cases are known once it is built"),
      el("span", { class: "muted" }, outlook.filter(Boolean).join(" · ")),
    ),
    el("progress", { value: done, max: Math.max(total, 1), "aria-label": "Cases done" }),
  );
}

/** The one job of an ended run has nothing to add to the run. @param {Run} run */
const showsJobs = (run) => isActive(run) || (run.state !== "done" && run.jobs.length > 1);

/** @param {Run} run */
function messageView({ state, message }) {
  const [headline, ...rest] = message?.split("\n") ?? [];
  const detail = rest.length > 0 && el("code", { class: "quoted-output" }, rest.join("\n"));
  return headline && noticeView(state === "failed" ? "bad" : "info", headline, detail);
}

/** A paired run's verdict names its commits and counts its cases. @param {Run} run */
const summaryView = (run) =>
  factsView([
    ["Cases", !isPaired(run) && run.progress.done > 0 && countsView(run.counts)],
    ["Device", !showsJobs(run) && run.jobs.map(deviceOf).join(", ")],
    ["Commit", !isPaired(run) && runCommitView(run)],
    ["Purpose", purposeView(run)],
    ["Filter", run.filter && el("code", {}, run.filter)],
    ["Queued", formatDateTime(run.time)],
    ["Took", durationOf(run)],
    ["Source", [run.source, run.requested_by].filter(Boolean).join(", token ")],
  ]);

/** Made once, so that a click is not lost when progress redraws the page. @param {string} id */
function makeActions(id) {
  const problem = el("div", { role: "alert" });
  /** @param {string} label @param {string} format */
  const download = (label, format) =>
    actionButton(label, problem, "The results were not saved.", () =>
      saveFile(`run-${id}.${format}`, "results", { run: id, format }),
    );
  async function remove() {
    const question = `Delete run #${id} with all its results? They are permanently removed from every trend.`;
    if (!confirm(question)) return;
    await write("DELETE", `runs/${id}`);
    navigate("/runs");
  }
  const cancel = () => post(`runs/${id}/cancel`);
  return {
    problem,
    active: canWrite()
      ? actionButton("Cancel run", problem, "The run was not cancelled.", cancel)
      : el("p", { class: "muted" }, signInLink(), " with a token that may write, to cancel it."),
    downloads: [download("CSV", "csv"), download("JSON Lines", "jsonl")],
    remove: canWrite() && actionButton("Delete…", problem, "The run was not deleted.", remove),
  };
}

/** @param {Run} run */
function compareLink(run) {
  const base = run.base ? run.id : run.previous_run;
  const text = run.base ? "Compare with its base" : `Compare with #${base}`;
  return base && el("a", { class: "button", href: compareHref(base, run.id) }, text);
}

/** @type {import("../lib/router.js").Page} */
export async function runPage({ params: { id }, query, signal }) {
  /** @returns {Promise<Run>} */
  const loadRun = () => get(`runs/${id}`, {}, signal);
  /** @type {[DeviceList, Run]} */
  const [devices, first] = await Promise.all([get("devices", { limit: 1000 }, signal), loadRun()]);
  /** @type {Run | undefined} */
  const previous = first.previous_run && (await get(`runs/${first.previous_run}`, {}, signal));
  const cpus = devices.items.filter(({ kind }) => kind === "host").map(({ model }) => model);
  const actions = makeActions(id);
  const results = runResultsView(id, query, signal);
  const paired = makePairedRun(id, query, signal);
  const logIsOpen = query.log ? query.log === "open" : first.state === "failed";
  const log = runLogView(id, signal, logIsOpen, (open) => {
    if (!signal.aborted) replaceQuery({ ...query, log: open ? "open" : query.log && "closed" });
  });

  /** @param {Run} run */
  const endedActions = (run) => [
    run.progress.done > 0 && [compareLink(run), ...actions.downloads],
    actions.remove,
  ];
  const live = await liveView({
    signal,
    events: ["run", "result", "queue"],
    onlyRun: Number(id),
    async load() {
      const run = await loadRun();
      log.refresh(run.log_bytes ?? 0);
      const [waits, comparison] = await Promise.all([
        loadWaits(run, signal),
        isPaired(run) && paired.load(run),
        !isPaired(run) && results.refresh(run),
      ]);
      results.node.hidden = isPaired(run);
      return { run, waits, comparison };
    },
    nextPollMs({ run }) {
      if (isActive(run)) return BUSY_POLL_MS;
      return run.purpose === "gate" ? IDLE_POLL_MS : null; // somebody may accept its slowdown
    },
    render: ({ run, waits, comparison }) => [
      titleView(
        [`Run #${run.id}: ${suiteName(run)} `, runStateBadge(run)],
        !comparison && [run.subject, run.author].filter(Boolean).join(" · "),
        ...(isActive(run) ? [actions.active] : endedActions(run)),
      ),
      actions.problem,
      comparison && paired.verdictView(run, comparison),
      messageView(run),
      isActive(run) && progressCard(run, previous),
      showsJobs(run) && jobsView(run.jobs, waits),
      comparison && paired.casesView(run, comparison),
      (isActive(run) || run.counts.measured > 0) &&
        run.jobs.length > 0 &&
        run.jobs.every((job) => cpus.includes(job.device)) &&
        cpuNotice(devices.no_gpu),
      summaryView(run),
    ],
  });
  return { title: `Run #${id}`, content: [live, log.node, results.node] };
}
