import { el } from "../lib/dom.js";
import { ABSENT, formatCount, formatDateTime, formatDuration } from "../lib/format.js";
import { isActive } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { badge, countsView, progressView, stateBadge } from "./badges.js";
import { lookOf } from "./change.js";
import { runCommitView } from "./commit.js";
import { stacking, tableView } from "./layout.js";
import { emptyView } from "./states.js";
import { ageView } from "./time.js";

/** @param {number} id */
export const runLink = (id, text = `#${id}`) => el("a", { href: href(`/runs/${id}`) }, text);

/** @param {{ project: string, suite?: string }} run */
export const suiteName = ({ project, suite = "import" }) =>
  project === "builtin" ? suite : `${project} / ${suite}`;

/** @param {Run} run */
export const durationOf = ({ started_time, finished_time }) =>
  started_time &&
  finished_time &&
  formatDuration(Date.parse(finished_time) - Date.parse(started_time));

/** @param {Run} run */
export const modelsOf = ({ jobs }) => [...new Set(jobs.map((job) => job.device))].sort().join(", ");

/** A model with the id of the device, which tells two of one model apart. @param {Job} job */
export const deviceOf = ({ device, device_id }) =>
  device_id ? `${device} (${device_id})` : device;

/** A gate has no base until it is checked out. @param {Run} run */
export const isPaired = ({ base, purpose }) => base !== undefined || purpose === "gate";

/** @param {Run} run */
export const runStateBadge = ({ state, paused }) => stateBadge(paused ? "paused" : state);

/** A paired run counts attempts, which can all be good while a case regresses. @param {Run} run */
export const tallyView = (run) =>
  isPaired(run)
    ? el(
        "span",
        { class: "muted" },
        formatCount(run.counts.measured + run.counts.error, "measurement"),
      )
    : countsView(run.counts);

/** No finer than such an estimate deserves. @param {Run} run */
export function timeLeftOf({ remaining_s: seconds }) {
  if (seconds === undefined) return undefined;
  if (seconds < 55) return `about ${Math.max(Math.ceil(seconds / 5), 1) * 5} s left`;
  if (seconds < 90 * 60) return `about ${Math.round(seconds / 60)} min left`;
  return `about ${Math.round(seconds / 1800) / 2} h left`;
}

const STAGES = /** @type {Record<string, string>} */ ({
  checkout: "Waiting for its checkout",
  build: "Waiting for its build",
});

/** @param {{ stage: string }} job one that is queued */
export const waitingFor = ({ stage }) => STAGES[stage] ?? "Waiting for a device";

/** @param {Allocation | undefined} allocation */
export const slurmWaitView = (allocation) =>
  allocation && !allocation.granted_time && !allocation.ended_time
    ? [
        `In Slurm's queue since ${formatDateTime(allocation.submitted_time)}, as `,
        el("code", {}, allocation.name),
      ]
    : null;

/** Only a gate's verdict is shown: that of a step of a bisection is neither good nor bad news.
 * @param {Run} run */
export function purposeView({ purpose, gate }) {
  if (purpose === "gate" && gate) return badge(lookOf(gate), `gate: ${gate}`);
  return purpose !== "history" && badge("plain", purpose);
}

/** @type {import("./layout.js").Column<Run>[]} */
const COLUMNS = [
  {
    title: "Run",
    cell: (run) => [
      runLink(run.id, `#${run.id} ${suiteName(run)}`),
      run.filter && el("span", { class: "muted", title: run.filter }, " filtered"),
      run.purpose !== "history" && " ",
      purposeView(run),
    ],
  },
  { title: "State", cell: runStateBadge },
  {
    title: "Cases",
    style: "tally",
    cell: (run) => (isActive(run) ? progressView(run.progress) : tallyView(run)),
  },
  {
    title: "Device",
    style: "muted",
    cell: (run) => el("span", { class: "clipped", title: modelsOf(run) }, modelsOf(run) || ABSENT),
  },
  { title: "Commit", cell: runCommitView },
  {
    title: "Duration",
    style: "number muted",
    cell: (run) => durationOf(run) || timeLeftOf(run) || ABSENT,
  },
  { title: "Queued", style: "number muted", cell: (run) => ageView(run.time) },
];

/** @param {Run[]} runs */
export const runsView = (runs) =>
  runs.length > 0
    ? stacking(tableView("Runs", COLUMNS, runs))
    : emptyView(
        "No runs yet",
        "Start one above, or with ",
        el("code", {}, "kbenchd trigger --suite smoke"),
        ".",
      );
