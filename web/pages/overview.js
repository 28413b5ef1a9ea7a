import { get } from "../lib/api.js";
import { cached } from "../lib/cached.js";
import { el } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { href } from "../lib/router.js";
import { ALERT_KINDS, alertsView } from "../views/alerts.js";
import { stateBadge } from "../views/badges.js";
import { querySelect } from "../views/controls.js";
import { destinationNotices } from "../views/deliveries.js";
import { cpuNotice } from "../views/devices.js";
import { pagerView, sectionView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { operatorsView } from "../views/operators.js";
import { runLink } from "../views/runs.js";
import { emptyView, noticeView } from "../views/states.js";
import { ageView } from "../views/time.js";
import { lostRunsOf, verdictView } from "../views/verdict.js";

const PAGE_SIZE = 100;
const ALERTS_SHOWN = 3;
const RUNS_SEARCHED = 100;
const MAX_AGE_MS = 60_000;

/** @typedef {Pick<Device, "id" | "kind" | "model" | "state" | "run" | "queue">} Activity */

/** @param {Suite[]} suites */
const brokenSuiteNotices = (suites) =>
  suites
    .filter((suite) => suite.error)
    .map(({ name, error }) => noticeView("bad", `The suite “${name}” cannot run.`, error));

/** @param {Run} run */
const lostRunNotice = ({ id, project, suite, message }) =>
  noticeView(
    "bad",
    `${project} / ${suite} measured nothing.`,
    runLink(id, `Run #${id}`),
    ` failed: ${message}`,
  );

/** @param {Suite[]} suites */
function nextScheduledView(suites) {
  const [soonest] = suites
    .flatMap(({ name, schedules = [] }) =>
      schedules.flatMap(({ next_time }) => (next_time ? [{ name, time: next_time }] : [])),
    )
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  return soonest && [`Next scheduled: ${soonest.name}, `, ageView(soonest.time)];
}

/** @param {Activity} device */
const activityView = ({ id, model, state, run, queue }) =>
  el(
    "li",
    { class: "card row" },
    el("a", { title: id, href: href("/devices") }, model),
    stateBadge(state),
    run !== undefined && runLink(run, `run #${run}`),
    queue > 0 && el("span", { class: "muted" }, `${formatCount(queue, "job")} waiting`),
  );

/** The newest of the worst kinds. @param {Overview} overview @param {string | undefined} project @param {AbortSignal} signal */
async function loadAlerts({ open_alerts }, project, signal) {
  /** @type {List<Alert>[]} */
  const lists = await Promise.all(
    ALERT_KINDS.filter((kind) => open_alerts[kind] > 0).map((kind) =>
      get("alerts", { state: "open", kind, project, limit: ALERTS_SHOWN }, signal),
    ),
  );
  return lists.flatMap(({ items }) => items).slice(0, ALERTS_SHOWN);
}

const noResultsView = () =>
  emptyView(
    "No results yet",
    "Start a run, or bring results with ",
    el("code", {}, "kbenchd run --upload"),
    " or ",
    el("code", {}, "kbenchd import"),
    ". Those of a project's default branch appear here.",
  );

/** @param {Overview} overview @param {Alert[]} alerts @param {string | undefined} project */
function alertsSection({ open_alerts }, alerts, project) {
  const open = Object.values(open_alerts).reduce((sum, count) => sum + count);
  const all = el("a", { href: href("/alerts", { project }) }, `All ${open} open`);
  return sectionView("Open alerts", all, alertsView(alerts, 2));
}

/** @param {Activity[]} devices @param {Suite[]} suites */
const devicesSection = (devices, suites) =>
  el(
    "section",
    { class: "at-work" },
    el("h2", {}, "Devices"),
    el("ul", { class: "activity" }, devices.map(activityView)),
    el("span", { class: "muted" }, nextScheduledView(suites)),
  );

/** @param {Overview} overview @param {Record<string, string>} query */
const operatorsSection = ({ items, next }, query) =>
  sectionView(
    "Operators",
    "Changes are geomeans over the cases that are good at both ends, without baselines",
    operatorsView(items),
    pagerView("/", query, next),
  );

/** @type {import("../lib/router.js").Page} */
export async function overviewPage({ query, signal }) {
  const { project, cursor } = query;
  const loadHistory = cached(async () => {
    /** @type {[Overview, List<Suite>, List<Run>]} */
    const [overview, suites, runs] = await Promise.all([
      get("overview", { project, cursor, limit: PAGE_SIZE }, signal),
      get("suites", { limit: 1000 }, signal),
      get("runs", { project, purpose: "history", limit: RUNS_SEARCHED }, signal),
    ]);
    const alerts = await loadAlerts(overview, project, signal);
    return { overview, suites: suites.items, alerts, lost: lostRunsOf(runs.items) };
  }, MAX_AGE_MS);

  async function load() {
    /** @type {[DeviceList, List<Run>, List<Alert> & { pending: number }, DeliveryList]} */
    const [{ items, no_gpu }, runs, newest, { destinations }] = await Promise.all([
      get("devices", { limit: 1000 }, signal),
      get("runs", { limit: 1 }, signal),
      get("alerts", { state: "open", limit: 1 }, signal),
      get("deliveries", { limit: 1 }, signal),
    ]);
    /** Without their free memory, which would redraw the page at every look. @type {Activity[]} */
    const devices = items.map(({ id, kind, model, state, run, queue }) => ({
      id,
      kind,
      model,
      state,
      run,
      queue,
    }));
    const analysing = newest.pending > 0;
    const version = [
      devices,
      runs.items[0]?.id,
      runs.items[0]?.state,
      newest.items[0]?.id,
      analysing,
    ];
    const history = await loadHistory(version);
    return { devices, no_gpu, analysing, destinations, ...history };
  }

  const content = await liveView({
    signal,
    load,
    events: ["run", "queue", "alerts"],
    nextPollMs: ({ devices, analysing }) =>
      analysing || devices.some(({ run, queue }) => run || queue) ? 2 * BUSY_POLL_MS : IDLE_POLL_MS,
    render({ devices, no_gpu, analysing, overview, suites, alerts, lost, destinations }) {
      const cpus = devices.every(({ kind }) => kind === "host")
        ? devices.map(({ model }) => model)
        : [];
      const onCpu =
        cpus.length > 0 &&
        (overview.total === 0 || overview.items.some(({ device = "" }) => cpus.includes(device)));
      /** @type {[string, string][]} */
      const projects = overview.projects.map((name) => [name, name]);
      return [
        titleView(
          "Overview",
          null,
          (project || projects.length > 1) &&
            querySelect("Project", "project", [["", "all"], ...projects]),
          devices.length > 0 && el("a", { class: "button", href: href("/runs") }, "Start a run"),
        ),
        onCpu && cpuNotice(no_gpu),
        analysing && noticeView("info", "New results are being analysed.", "Alerts may follow."),
        overview.total > 0 ? verdictView(overview, lost) : noResultsView(),
        lost.map(lostRunNotice),
        alerts.length > 0 && alertsSection(overview, alerts, project),
        brokenSuiteNotices(suites),
        destinationNotices(destinations),
        devices.length > 0 && devicesSection(devices, suites),
        overview.total > 0 && operatorsSection(overview, query),
      ];
    },
  });
  return { title: "Overview", content };
}
