import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { isActive } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { cpuNotice, devicesView } from "../views/devices.js";
import { sectionView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { runFormView } from "../views/run-form.js";
import { runsView } from "../views/runs.js";
import { seriesView } from "../views/series.js";
import { emptyView, noticeView } from "../views/states.js";
import { ageView } from "../views/time.js";

const RUNS_SHOWN = 6;
const SERIES_SHOWN = 40;

/** @param {Suite[]} suites */
const brokenSuiteNotices = (suites) =>
  suites
    .filter((suite) => suite.error)
    .map(({ name, error }) => noticeView("bad", `The suite “${name}” cannot run.`, error));

/** @param {Suite[]} suites */
function nextScheduledView(suites) {
  const [soonest] = suites
    .flatMap(({ name, schedules = [] }) =>
      schedules.flatMap(({ next_time }) => (next_time ? [{ name, time: next_time }] : [])),
    )
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  return soonest && [`Next scheduled: ${soonest.name}, `, ageView(soonest.time)];
}

/** @param {[DeviceList, List<Run>, List<Series>, List<Suite>]} data */
const render = ([devices, runs, series, suites]) => [
  devices.items.every(({ kind }) => kind === "host") && cpuNotice(devices.no_gpu),
  brokenSuiteNotices(suites.items),
  sectionView("Devices", nextScheduledView(suites.items), devicesView(devices.items)),
  sectionView("Recent runs", el("a", { href: href("/runs") }, "All runs"), runsView(runs.items)),
  sectionView(
    "Series",
    [
      series.next && `The first ${series.items.length} · `,
      el("a", { href: href("/series") }, "Search all series"),
    ],
    series.items.length > 0
      ? seriesView(series.items)
      : emptyView("No series yet", "Each case gets one with its first result."),
  ),
];

/** @type {import("../lib/router.js").Page} */
export async function overviewPage({ signal }) {
  const loadDevices = () => get("devices", { limit: 1000 }, signal);
  const loadSuites = () => get("suites", { limit: 1000 }, signal);
  const [devices, suites, live] = await Promise.all([
    loadDevices(),
    loadSuites(),
    liveView({
      signal,
      load: () =>
        Promise.all([
          loadDevices(),
          get("runs", { limit: RUNS_SHOWN }, signal),
          get("series", { limit: SERIES_SHOWN }, signal),
          loadSuites(),
        ]),
      render,
      nextPollMs: ([, runs]) => (runs.items.some(isActive) ? 2 * BUSY_POLL_MS : IDLE_POLL_MS),
    }),
  ]);
  const form = runFormView(suites.items, devices.items);
  return { title: "Overview", content: [titleView("Overview", null, form), live] };
}
