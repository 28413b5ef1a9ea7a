import { apiUrl, get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import {
  ABSENT,
  formatBytes,
  formatCase,
  formatCode,
  formatDateTime,
  formatInterval,
  formatNumber,
  formatParams,
  formatPercent,
  formatRate,
  formatTime,
  isFigure,
} from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { outcomeBadge } from "../views/badges.js";
import { figureView } from "../views/figure.js";
import { factsView, sectionView, tableView, titleView } from "../views/layout.js";
import { limitView, notesOf, trendHref } from "../views/results.js";
import { commitView } from "../views/commit.js";
import { runLink } from "../views/runs.js";

/** @type {import("../views/layout.js").Column<OutputAccuracy>[]} */
const OUTPUT_COLUMNS = [
  { title: "Output", cell: ({ name }) => el("code", {}, name) },
  { title: "Verdict", cell: ({ verdict }) => outcomeBadge({ status: "measured", verdict }) },
  { title: "Tolerance", cell: ({ tolerance }) => el("code", {}, formatParams(tolerance ?? {})) },
  { title: "Used", style: "number", cell: (output) => formatPercent(output.tolerance_used) },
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
    cell: ({ kind, name, bytes }) =>
      el("code", {}, kind === "kernel" ? name : `${kind} of ${formatBytes(bytes)}`),
  },
  { title: "Median", style: "number", cell: (kernel) => formatTime(kernel.median_ns) },
  { title: "Grid", style: "number", cell: (kernel) => kernel.grid?.join("×") ?? ABSENT },
  { title: "Block", style: "number", cell: (kernel) => kernel.block?.join("×") ?? ABSENT },
  { title: "Registers", style: "number", cell: (kernel) => kernel.registers ?? ABSENT },
  { title: "Shared", style: "number", cell: (kernel) => formatBytes(kernel.shared_bytes) },
  { title: "Local", style: "number", cell: (kernel) => formatBytes(kernel.local_bytes) },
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
};

/** Places in `quantiles_ns`. */
const QUANTILES = { Least: 0, "5%": 1, "25%": 5, Median: 10, "75%": 15, "95%": 19, Greatest: 20 };

/** @param {OutputAccuracy} output */
const worstElementOf = ({ verdict, worst }) =>
  worst && verdict !== "pass"
    ? [`Worst element: [${worst.index}] is ${worst.got}, and should be ${worst.expected}.`]
    : [];

/** @param {Result} result */
function figuresView(result) {
  const { median_ns, ci_low_ns, ci_high_ns, busy_ns, host_ns, tb_per_s, tflop_per_s } = result;
  const good = isGood(result);
  return factsView([
    ["Median", figureView(result, median_ns, "ns")],
    ["95% interval", isFigure(ci_low_ns) && formatInterval(ci_low_ns, ci_high_ns, "ns")],
    ["Samples", result.samples],
    ["Device busy", isFigure(busy_ns) && formatTime(busy_ns)],
    ["CPU cost of a call", isFigure(host_ns) && formatTime(host_ns)],
    ["Bandwidth", good && Boolean(tb_per_s) && formatRate(tb_per_s, "B/s")],
    ["Compute", good && Boolean(tflop_per_s) && formatRate(tflop_per_s, "FLOP/s")],
    ["Share of limit", good && limitView(result)],
  ]);
}

/** @param {number[]} quantiles_ns */
const spreadView = (quantiles_ns) =>
  factsView(Object.entries(QUANTILES).map(([name, at]) => [name, formatTime(quantiles_ns[at])]));

/** @param {unknown} value */
function plainText(value) {
  if (Array.isArray(value)) return value.join(", ") || "none";
  return typeof value === "number" && !Number.isInteger(value) ? formatNumber(value) : `${value}`;
}

/** @param {string} title @param {Record<string, unknown>} fields */
function fieldsSection(title, fields = {}) {
  const entries = Object.entries(fields);
  const facts = factsView(
    entries.map(([name, value]) => [LABELS[name] ?? formatCode(name), plainText(value)]),
  );
  return entries.length > 0 && sectionView(title, null, facts);
}

/** @type {import("../lib/router.js").Page} */
export async function resultPage({ params: { id }, signal }) {
  /** @type {Result} */
  const result = await get(`results/${id}`, {}, signal);
  const { quantiles_ns, kernels = [] } = result;
  const outputs = result.accuracy?.outputs ?? [];
  const notes = notesOf(result);
  const content = [
    titleView(
      [`${result.operator} ${result.impl} `, outcomeBadge(result)],
      el("code", {}, formatParams(result.params)),
      result.series !== undefined && el("a", { class: "button", href: trendHref(result) }, "Trend"),
      el("a", { class: "button", href: apiUrl(`results/${id}`) }, "JSON"),
    ),
    notes.length > 0 && el("div", { class: "card notes padded" }, notes),
    factsView([
      ["Run", runLink(result.run)],
      ["Commit", commitView(result)],
      ["Time", formatDateTime(result.time)],
      ["Device", el("span", { title: result.device_id }, result.device)],
      ["Timing", result.timing],
    ]),
    isFigure(result.median_ns) && sectionView("Time", null, figuresView(result)),
    quantiles_ns && sectionView("Spread of the samples", null, spreadView(quantiles_ns)),
    outputs.length > 0 &&
      sectionView("Accuracy", null, tableView("Outputs", OUTPUT_COLUMNS, outputs, worstElementOf)),
    kernels.length > 0 &&
      sectionView("Kernels", "In launch order", tableView("Kernels", KERNEL_COLUMNS, kernels)),
    fieldsSection("Conditions", result.conditions),
    fieldsSection("Software", result.software),
  ];
  return { title: formatCase(result), content };
}
