import { get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import {
  ABSENT,
  formatAny,
  formatBytes,
  formatCase,
  formatCode,
  formatCount,
  formatDateTime,
  formatNumber,
  formatParams,
  formatPercent,
  formatRate,
  formatTime,
  isFigure,
} from "../lib/format.js";
import { isGood, kindOf } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { downloadButton } from "../views/actions.js";
import { badge, LOOKS, outcomeBadge } from "../views/badges.js";
import { describedCommitView } from "../views/commit.js";
import { meterView, tilesView } from "../views/controls.js";
import { commandView } from "../views/copy.js";
import { distributionView } from "../views/distribution.js";
import { figureView, uncertaintyView } from "../views/figure.js";
import { sectionView, stacking, tableView, titleView } from "../views/layout.js";
import { operatorHref, trailView } from "../views/links.js";
import { notesOf, trendHref } from "../views/results.js";
import { runLink } from "../views/runs.js";
import { launchName, timelineView } from "../views/timeline.js";

/** @typedef {import("../lib/dom.js").Child} Child */

const QUANTILE_COUNT = 21;

/** @param {OutputAccuracy} output */
const usedView = ({ tolerance_used: used, verdict }) => [
  formatPercent(used),
  isFigure(used) && meterView(used, isGood({ status: "measured", verdict }) ? "good" : "bad"),
];

/** @type {import("../views/layout.js").Column<OutputAccuracy>[]} */
const OUTPUT_COLUMNS = [
  { title: "Output", cell: ({ name }) => el("code", {}, name) },
  { title: "Verdict", cell: ({ verdict }) => outcomeBadge({ status: "measured", verdict }) },
  { title: "Tolerance", cell: ({ tolerance }) => el("code", {}, formatAny(tolerance ?? {})) },
  { title: "Used", style: "number", cell: usedView },
  { title: "Max abs error", style: "number", cell: (output) => formatNumber(output.max_abs_error) },
  { title: "Max rel error", style: "number", cell: (output) => formatNumber(output.max_rel_error) },
  { title: "Norm error", style: "number", cell: (output) => formatNumber(output.norm_error) },
  { title: "Checked", style: "number", cell: (output) => formatPercent(output.checked_share) },
];

/** @type {import("../views/layout.js").Column<Kernel>[]} */
const KERNEL_COLUMNS = [
  {
    title: "Name",
    style: "wide",
    cell: (launch) => el("code", {}, launchName(launch)),
  },
  { title: "Code", cell: ({ code_hash }) => (code_hash ? el("code", {}, code_hash) : ABSENT) },
  { title: "Median", style: "number", cell: (kernel) => formatTime(kernel.median_ns) },
  { title: "Grid", style: "number", cell: (kernel) => kernel.grid?.join("×") ?? ABSENT },
  { title: "Block", style: "number", cell: (kernel) => kernel.block?.join("×") ?? ABSENT },
  { title: "Registers", style: "number", cell: (kernel) => kernel.registers ?? ABSENT },
  { title: "Shared", style: "number", cell: (kernel) => formatBytes(kernel.shared_bytes) },
  {
    title: "Local (spills)",
    style: "number",
    cell: ({ local_bytes }) =>
      local_bytes ? badge("flag", formatBytes(local_bytes)) : formatBytes(local_bytes),
  },
];

/** Conditions and software. A field that is not listed shows under its own name. @type {Record<string, string>} */
const LABELS = {
  sm_clock_mhz: "SM clock, MHz",
  memory_clock_mhz: "Memory clock, MHz",
  power_w: "Power, W",
  temperature_c: "Temperature, °C",
  throttle_reasons: "Throttled by",
  retaken_samples: "Samples taken again",
  driver: "Driver",
  cuda: "CUDA",
  cupti: "CUPTI",
  compiler: "Compiler",
  packages: "Digest of installed packages",
  node: "Machine",
  uuid: "GPU",
  slurm_job: "Slurm job",
  waited_s: "Waited in the queue, s",
};

/** @param {OutputAccuracy} output */
const worstElementOf = ({ verdict, worst }) =>
  worst && verdict !== "pass"
    ? [`Worst element: [${worst.index}] is ${worst.got}, and should be ${worst.expected}.`]
    : [];

/** A wrong answer has no throughput. @param {Result} result */
function figuresView(result) {
  const { metric, unit = "ns", better, samples, busy_ns, host_ns, bound } = result;
  const [value, low, high] = metric
    ? [result.value, result.ci_low, result.ci_high]
    : [result.median_ns, result.ci_low_ns, result.ci_high_ns];
  if (!isFigure(value)) return null;
  const { tb_per_s, tflop_per_s, share_of_limit } = isGood(result)
    ? result
    : /** @type {Partial<Result>} */ ({});
  const used = result.accuracy?.tolerance_used;
  const about = [
    isFigure(low) && [uncertaintyView(value, low, high, unit), " at 95%"],
    isFigure(samples) && formatCount(samples, "sample"),
    metric && `${better} is better`,
  ].filter(Boolean);
  return tilesView([
    [
      metric ?? "Median",
      figureView(result, value, unit),
      about.flatMap((part, at) => [at > 0 && ", ", part].flat()),
    ],
    ["Bandwidth", tb_per_s && formatRate(tb_per_s, "B/s")],
    ["Compute", tflop_per_s && formatRate(tflop_per_s, "FLOP/s")],
    [
      "Share of roofline",
      isFigure(share_of_limit) && formatPercent(share_of_limit),
      bound && `${bound}-bound`,
    ],
    ["Tolerance used", isFigure(used) && formatPercent(used), "over 100% fails"],
    ["Device busy", isFigure(busy_ns) && formatTime(busy_ns)],
    ["CPU cost of a call", isFigure(host_ns) && formatTime(host_ns)],
  ]);
}

/** @param {string} title @param {Child[]} content */
const panelView = (title, ...content) =>
  el("section", { class: "card padded" }, el("h2", {}, title), ...content);

/** @param {[string, Child][]} pairs those without a value are left out */
const pairsView = (pairs) =>
  el(
    "dl",
    { class: "pairs" },
    pairs.map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]),
  );

/** @param {string} title @param {unknown} fields */
function fieldsPanel(title, fields) {
  const entries = Object.entries(
    fields && typeof fields !== "object" ? { value: fields } : (fields ?? {}),
  );
  /** @param {string} name */
  const labelOf = (name) => (Object.hasOwn(LABELS, name) ? LABELS[name] : formatCode(name));
  return (
    entries.length > 0 &&
    panelView(title, pairsView(entries.map(([name, value]) => [labelOf(name), formatAny(value)])))
  );
}

/** @param {Result["packages"]} packages */
function packagesFold(packages) {
  const entries = Object.entries(packages ?? {});
  return (
    entries.length > 0 &&
    el(
      "details",
      { class: "card log" },
      el("summary", {}, formatCount(entries.length, "installed package")),
      el("pre", {}, entries.map(([name, version]) => `${name}==${formatAny(version)}`).join("\n")),
    )
  );
}

/** @param {Result} result @param {Run & Commit} run */
const originPanel = (result, run) =>
  panelView(
    "Origin",
    pairsView([
      // The base side of a paired run is of another commit than the run's.
      ["Commit", describedCommitView(run.commit === result.commit ? run : result)],
      ["Run", runLink(run.id, `#${run.id} ${run.suite ?? ""}`)],
      ["Measured", formatDateTime(result.time)],
      ["Device", result.device],
      ["Device id", result.device_id && el("code", {}, result.device_id)],
      ["Timing", result.timing],
      ["Baseline", result.baseline],
    ]),
  );

/** @param {Result} result @param {Run} run */
function repeatSection({ repeat_command, profile_command, device_id }, { source }) {
  const why =
    source === "import" ? "It was imported without a command." : "No command was recorded.";
  return sectionView(
    "Repeat it",
    null,
    repeat_command ? commandView(repeat_command) : el("p", { class: "muted" }, why),
    repeat_command?.includes(" --config ") &&
      el(
        "p",
        { class: "muted" },
        "The configuration is a file on the machine that measured it. Without that file's limits, launchers and environment, the outcome may differ.",
        device_id && [" It ran on the device ", el("code", {}, device_id), "."],
      ),
    profile_command && [
      el("p", { class: "muted" }, "Or profile it:"),
      commandView(profile_command),
    ],
  );
}

/** @type {import("../lib/router.js").Page} */
export async function resultPage({ params: { id }, signal }) {
  /** @type {Result} */
  const result = await get(`results/${id}`, {}, signal);
  const run = await get(`runs/${result.run}`, {}, signal);
  const { project, operator, impl, quantiles_ns, kernels = [] } = result;
  const outputs = result.accuracy?.outputs ?? [];
  const wrong = el("p", {}, el("strong", {}, "The answer was wrong, so this time does not count."));
  const notes = [...(kindOf(result) === "failed" ? [wrong] : []), ...notesOf(result)];
  const tone = isGood(result) ? "plain" : LOOKS[kindOf(result)].tone;
  const content = [
    trailView([
      [project, href("/", { project })],
      [operator, operatorHref(result)],
    ]),
    titleView(
      [operator, impl && ` ${impl}`, " ", outcomeBadge(result)],
      [el("code", { class: "shape" }, formatParams(result.params)), result.device],
      result.series !== undefined && el("a", { class: "button", href: trendHref(result) }, "Trend"),
      downloadButton("JSON", `result-${id}.json`, `results/${id}`),
    ),
    notes.length > 0 && el("div", { class: `notice notes ${tone}` }, notes),
    figuresView(result),
    el(
      "div",
      { class: "columns" },
      quantiles_ns?.length === QUANTILE_COUNT &&
        panelView("Distribution", distributionView(quantiles_ns)),
      originPanel(result, run),
    ),
    outputs.length > 0 &&
      sectionView(
        "Accuracy",
        "Against the reference",
        stacking(tableView("Outputs", OUTPUT_COLUMNS, outputs, worstElementOf)),
      ),
    kernels.length > 0 &&
      sectionView(
        "Kernels",
        "In launch order",
        kernels.length > 1 && timelineView([["Timeline", kernels]]),
        stacking(tableView("Kernels", KERNEL_COLUMNS, kernels)),
      ),
    el(
      "div",
      { class: "columns" },
      fieldsPanel("Conditions", result.conditions),
      fieldsPanel("Software", result.software),
      fieldsPanel("Where it ran", result.placement),
      fieldsPanel("Tuned configuration", result.config),
      fieldsPanel("Counters", result.counters ?? result.counters_error),
    ),
    packagesFold(result.packages),
    repeatSection(result, run),
  ];
  return { title: formatCase(result), content };
}
