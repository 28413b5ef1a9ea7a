import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { ABSENT, formatBytes, formatCount, formatDateTime, isFigure } from "../lib/format.js";
import { canWrite } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { badge, progressView, stateBadge } from "../views/badges.js";
import { meterView } from "../views/controls.js";
import { cpuNotice, deviceBadge, noDevicesView } from "../views/devices.js";
import { holdDialog, postToDevice } from "../views/hold.js";
import { sectionView, stacking, tableView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { runLink, slurmWaitView, suiteName, waitingFor } from "../views/runs.js";
import { emptyView, noticeView, signInLink } from "../views/states.js";
import { ageView } from "../views/time.js";

/** @typedef {import("../lib/dom.js").Child} Child */

const JOBS_LISTED = 100;
const SHOWN_ON_A_CARD = 3;

/** @param {QueuedJob} job */
const jobLink = (job) => runLink(job.run, `#${job.run} ${suiteName(job)}`);

/** @param {Device} device */
function memoryView({ free_bytes: free, total_bytes: total, memory_limit_bytes: limit }) {
  const most = Math.min(total ?? Infinity, limit ?? Infinity);
  if (!isFigure(most)) return "Unknown";
  const capped = most === limit ? " allowed" : "";
  if (!isFigure(free)) return formatBytes(most) + capped;
  const text = `${formatBytes(free)} free of ${formatBytes(most)}${capped}`;
  return [meterView(1 - free / most, "plain"), text];
}

/** Why it takes no job, if it does not. @param {Device} device */
function obstacleView({ problem, hold, state, available_time }) {
  if (problem) return noticeView("bad", "It cannot be used:", problem);
  if (hold) {
    const headline = `Held by ${hold.held_by} until ${formatDateTime(hold.until)}.`;
    return noticeView("warn", headline, hold.reason);
  }
  if (available_time)
    return noticeView("info", "Outside its hours", `until ${formatDateTime(available_time)}.`);
  return state === "busy" && noticeView("warn", "Somebody else is using it.", "Its jobs wait.");
}

/** @param {Child[]} lines @param {number} total @param {string} none */
function shortList(lines, total, none) {
  const shown = lines.slice(0, SHOWN_ON_A_CARD);
  const rest = total - shown.length;
  if (total === 0) return el("span", { class: "muted" }, none);
  return [
    ...shown.map((line) => el("div", {}, line)),
    rest > 0 &&
      el("div", { class: "muted" }, shown.length ? `and ${rest} more` : formatCount(rest, "job")),
  ];
}

/** @param {Device} device @param {QueuedJob[]} jobs @param {Schedule[]} schedules @param {Child} actions */
function deviceCard(device, jobs, schedules, actions) {
  const { id, kind, model, queue } = device;
  const job = jobs.find(({ state, device_id }) => state === "running" && device_id === id);
  const waiting = jobs.filter((each) => each.waits_for?.includes(id)).map(jobLink);
  const planned = schedules
    .filter(({ devices }) => devices.includes(id))
    .map((schedule) => [`${suiteName(schedule)}, `, ageView(schedule.next_time)]);
  /** @type {[string, Child][]} */
  const facts = [
    [
      "Now",
      job
        ? [
            el("div", { class: "row" }, jobLink(job), progressView(job.progress)),
            el(
              "div",
              { class: "muted" },
              slurmWaitView(device.allocation) ?? device.allocation?.node,
            ),
          ]
        : el("span", { class: "muted" }, "No job"),
    ],
    ["Queue", shortList(waiting, queue, "Nothing waiting")],
    ["Schedule", shortList(planned, planned.length, "Nothing scheduled")],
    ["Memory", memoryView(device)],
  ];
  return el(
    "li",
    { class: "card station" },
    el("div", { class: "heading" }, el("h2", {}, model), deviceBadge(device)),
    el("p", { class: "muted" }, kind === "host" ? "CPU" : "GPU", " · ", el("code", {}, id)),
    obstacleView(device),
    el(
      "dl",
      { class: "pairs" },
      facts.map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]),
    ),
    actions,
  );
}

/** @type {import("../views/layout.js").Column<QueuedJob>[]} */
const QUEUE_COLUMNS = [
  { title: "Run", cell: jobLink },
  {
    title: "State",
    cell: (job) =>
      job.stage === "measure"
        ? stateBadge(job.state)
        : badge("plain", waitingFor(job).toLowerCase()),
  },
  { title: "Device", style: "wide muted", cell: (job) => job.device_id ?? `Any ${job.device}` },
  { title: "Cases", cell: (job) => (job.progress.total ? progressView(job.progress) : ABSENT) },
  { title: "Priority", style: "number", cell: (job) => job.priority },
  { title: "Queued", style: "number muted", cell: (job) => ageView(job.time) },
];

/** @type {import("../views/layout.js").Column<Schedule>[]} */
const SCHEDULE_COLUMNS = [
  { title: "Suite", cell: suiteName },
  { title: "When", cell: (row) => [el("code", {}, row.cron), ` ${row.time_zone}`] },
  {
    title: "Devices",
    style: "wide muted",
    cell: ({ devices }) => devices.join(", ") || badge("failed", "no usable device"),
  },
  { title: "Next", style: "number", cell: (row) => formatDateTime(row.next_time) },
];

/** @param {List<QueuedJob>} queue */
const queueSection = ({ items, next }) =>
  sectionView(
    "Queue",
    next ? `The first ${items.length}` : "Highest priority first, then oldest",
    items.length > 0
      ? stacking(tableView("Queue", QUEUE_COLUMNS, items))
      : emptyView("Nothing is queued", "Start a run under Runs."),
  );

/** @param {Schedule[]} schedules */
const schedulesSection = (schedules) =>
  sectionView(
    "Schedules",
    null,
    schedules.length > 0
      ? stacking(tableView("Schedules", SCHEDULE_COLUMNS, schedules))
      : emptyView(
          "Nothing is scheduled",
          "Add ",
          el("code", {}, '"schedules": [{"suite": "nightly", "cron": "0 3 * * *"}]'),
          " to the configuration.",
        ),
  );

/** @type {import("../lib/router.js").Page} */
export async function devicesPage({ signal }) {
  const dialog = holdDialog();
  const problem = el("div", { role: "alert" });

  /** @param {Device} device */
  function actionsView(device) {
    const release = () => postToDevice(device, "release");
    const buttons = [
      el("button", { onclick: () => dialog.open(device) }, device.hold ? "Change hold…" : "Hold…"),
      device.hold && actionButton("Release", problem, "The device was not released.", release),
    ];
    // Their names tell the devices apart, for a screen reader and for focus after a redraw.
    for (const button of buttons)
      if (button) button.ariaLabel = `${button.textContent} ${device.id}`;
    return canWrite() && el("div", { class: "row" }, buttons);
  }

  const live = await liveView({
    signal,
    events: ["run", "result", "queue"],
    /** @returns {Promise<[DeviceList, List<QueuedJob>, List<Schedule>]>} */
    load: () =>
      Promise.all([
        get("devices", { limit: 1000 }, signal),
        get("queue", { limit: JOBS_LISTED }, signal),
        get("schedules", { limit: 1000 }, signal),
      ]),
    nextPollMs: ([, queue]) => (queue.items.length > 0 ? 2 * BUSY_POLL_MS : IDLE_POLL_MS),
    render([devices, queue, { items }]) {
      if (devices.items.length === 0) return noDevicesView();
      const soonest = [...items].sort((a, b) => Date.parse(a.next_time) - Date.parse(b.next_time));
      const cards = devices.items.map((device) =>
        deviceCard(device, queue.items, soonest, actionsView(device)),
      );
      return [
        devices.items.every(({ kind }) => kind === "host") && cpuNotice(devices.no_gpu),
        el("ul", { class: "stations" }, cards),
        queueSection(queue),
        schedulesSection(soonest),
      ];
    },
  });
  const hint = !canWrite() && el("p", { class: "muted" }, signInLink(), " to hold a device.");
  return {
    title: "Devices",
    content: [titleView("Devices", null, hint), problem, live, dialog.node],
  };
}
