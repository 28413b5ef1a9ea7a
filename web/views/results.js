import { el } from "../lib/dom.js";
import {
  ABSENT,
  formatBytes,
  formatCode,
  formatPercent,
  formatRate,
  isFigure,
} from "../lib/format.js";
import { isGood } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { badge, outcomeBadge } from "./badges.js";
import { groupCases, groupView } from "./cases.js";
import { figureView, uncertaintyView } from "./figure.js";
import { stacking, tableView } from "./layout.js";

/** @param {number | undefined} bytes */
const bytesView = (bytes) =>
  el("strong", { title: `${bytes?.toLocaleString("en-US")} bytes` }, formatBytes(bytes));

/** @param {Result} result */
function shortfallView({ needed_bytes, free_bytes, limit_bytes }) {
  // If the case was expected to fit and an allocation still failed, the message says so.
  if (!isFigure(needed_bytes) || needed_bytes <= (free_bytes ?? 0)) return null;
  const had = isFigure(limit_bytes)
    ? ["the limit is ", bytesView(limit_bytes)]
    : [bytesView(free_bytes), " free"];
  return el("span", {}, "Needs ", bytesView(needed_bytes), "; ", had, ".");
}

/** Most Python results have `unguarded_outputs`, so it is no warning. @param {{ code: string }} flag */
const isWarning = ({ code }) => code !== "unguarded_outputs";

/** All that a reader must know before trusting a result: why it failed, its flags, its rules. @param {Result} result */
export function notesOf(result) {
  const { message, flags = [], rules = [] } = result;
  return [
    ...[shortfallView(result), message].filter(Boolean).map((line) => el("p", {}, line)),
    ...flags
      .filter(isWarning)
      .map((flag) => el("p", {}, badge("flag", formatCode(flag.code)), " ", flag.message)),
    ...rules.map((why) => el("p", {}, badge("plain", "rule"), " ", why)),
  ];
}

/** @param {Result} result */
const limitView = ({ share_of_limit, bound }) =>
  isFigure(share_of_limit) && [
    formatPercent(share_of_limit),
    bound && el("span", { class: "muted" }, ` ${bound}-bound`),
  ];

/**
 * A column of rates, shown only if some row has one. A wrong answer has no throughput.
 * @param {Result[]} rows @param {string} title
 * @param {"tb_per_s" | "tflop_per_s" | "share_of_limit"} field
 * @param {(result: Result) => import("../lib/dom.js").Child} view
 */
function rateColumn(rows, title, field, view) {
  /** @param {Result} result */
  const has = (result) => isGood(result) && Boolean(result[field]);
  /** @param {Result} result */
  const cell = (result) => (has(result) ? view(result) : ABSENT);
  return rows.some(has) && { title, style: "number", cell };
}

/** @param {Result[]} rows @param {(result: Result) => string} paramsOf @param {boolean} withDeviceIds @returns {(import("./layout.js").Column<Result> | false)[]} */
const columnsFor = (rows, paramsOf, withDeviceIds) => [
  {
    title: "Case",
    style: "wide",
    cell: (result) => [
      el("a", { href: href(`/results/${result.id}`) }, result.impl ?? result.operator),
      el("code", { class: "params" }, paramsOf(result)),
      result.metric && el("span", { class: "muted" }, ` ${result.metric}`),
    ],
  },
  (withDeviceIds || new Set(rows.map((result) => result.device_id)).size > 1) && {
    title: "Device",
    style: "muted",
    cell: (result) => result.device_id ?? ABSENT,
  },
  new Set(rows.map((result) => result.timing)).size > 1 && {
    title: "Timing",
    style: "muted",
    cell: (result) => result.timing,
  },
  { title: "Outcome", cell: outcomeBadge },
  {
    title: rows.some(({ metric }) => metric) ? "Value" : "Median",
    style: "number",
    cell: (row) => figureView(row, row.median_ns ?? row.value, row.unit ?? "ns"),
  },
  {
    title: "95% interval",
    style: "number muted",
    cell: (row) =>
      row.metric
        ? uncertaintyView(row.value, row.ci_low, row.ci_high, row.unit ?? "")
        : uncertaintyView(row.median_ns, row.ci_low_ns, row.ci_high_ns, "ns"),
  },
  rateColumn(rows, "Bandwidth", "tb_per_s", (row) => formatRate(row.tb_per_s, "B/s")),
  rateColumn(rows, "Compute", "tflop_per_s", (row) => formatRate(row.tflop_per_s, "FLOP/s")),
  rateColumn(rows, "Share of roofline", "share_of_limit", limitView),
  { title: "History", style: "number", cell: trendLink },
];

/** @param {Result} result */
export const trendHref = ({ series, branch }) => href(`/series/${series}`, { branch });

/** @param {Result} result */
const trendLink = (result) =>
  result.series === undefined ? ABSENT : el("a", { href: trendHref(result) }, "Trend");

/** @param {Result[]} results @param {boolean} withDeviceIds even where a table has only one */
export const resultsView = (results, withDeviceIds) =>
  groupCases(results).map((group) => {
    const columns = columnsFor(group.rows, group.paramsOf, withDeviceIds);
    return groupView(
      group,
      stacking(tableView(`Results of ${group.title}`, columns, group.rows, notesOf)),
    );
  });
