import { el } from "../lib/dom.js";
import { ABSENT, formatDuration } from "../lib/format.js";
import { isActive } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { countsView, progressView, stateBadge } from "./badges.js";
import { commitView } from "./commit.js";
import { tableView } from "./layout.js";
import { emptyView } from "./states.js";
import { ageView } from "./time.js";

/** @param {number} id */
export const runLink = (id, text = `#${id}`) => el("a", { href: href(`/runs/${id}`) }, text);

/** @param {Run} run */
export const durationOf = ({ started_time, finished_time }) =>
  started_time &&
  finished_time &&
  formatDuration(Date.parse(finished_time) - Date.parse(started_time));

/** @type {import("./layout.js").Column<Run>[]} */
const COLUMNS = [
  {
    title: "Run",
    cell: (run) => [
      runLink(run.id, `#${run.id} ${run.suite}`),
      run.filter && el("span", { class: "muted", title: run.filter }, " filtered"),
    ],
  },
  { title: "State", cell: (run) => stateBadge(run.state) },
  {
    title: "Cases",
    cell: (run) => (isActive(run) ? progressView(run.progress) : countsView(run.counts)),
  },
  {
    title: "Device",
    style: "wide muted",
    cell: (run) => [...new Set(run.jobs.map((job) => job.device))].join(", "),
  },
  { title: "Commit", cell: commitView },
  { title: "Took", style: "number muted", cell: (run) => durationOf(run) || ABSENT },
  { title: "Queued", style: "number muted", cell: (run) => ageView(run.time) },
];

/** @param {Run[]} runs */
export const runsView = (runs) =>
  runs.length > 0
    ? tableView("Runs", COLUMNS, runs)
    : emptyView(
        "No runs yet",
        "Start one above, or with ",
        el("code", {}, "kbenchd trigger --suite smoke"),
        ".",
      );
