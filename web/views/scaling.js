// Time, throughput and share of the roofline against a param, with impls or device models side by side.

import { el, svg } from "../lib/dom.js";
import {
  formatCode,
  formatParams,
  formatPercent,
  formatRate,
  formatValue,
  isFigure,
} from "../lib/format.js";
import { isUsable, kindOf } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { badge, LOOKS } from "./badges.js";
import { logTicks, valueOf, valuesOf } from "./scaling-data.js";

/** @typedef {import("./scaling-data.js").ImplLine} ImplLine */
/** @typedef {"value" | "tb_per_s" | "tflop_per_s" | "share_of_limit"} Field */
/** @typedef {{ title: string, field: Field, format: (value: number) => string }} Quantity */

const [WIDTH, HEIGHT] = [420, 270];
const BOX = { left: 84, right: WIDTH - 20, top: 24, bottom: HEIGHT - 42 };
const MIN_LABEL_GAP = 44;
const LINE_STYLES = 6;
const MARKERS = [
  "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  "m-3.2-3.2h6.4v6.4h-6.4z",
  "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
  "m0 4.5l4.2-7.5h-8.4z",
  "m4.5 0l-7.5 4.2v-8.4z",
];

/** @param {number} line */
const styleOf = (line) => `impl line-${line % LINE_STYLES}`;
/** @param {number} line @param {number} x @param {number} y */
const marker = (line, x, y) =>
  svg("path", { class: "marker", d: `M${x} ${y}${MARKERS[line % MARKERS.length]}` });

/** @param {number} line */
const lineKey = (line) =>
  svg(
    "svg",
    { class: styleOf(line), width: 28, height: 12, "aria-hidden": "true" },
    svg("path", { class: "stroke", d: "M0 6h28" }),
    marker(line, 14, 6),
  );

/** @param {string} text */
function shortLabel(text) {
  const number = Number(text);
  if (number >= 2 ** 20 && number % 2 ** 20 === 0) return `${number / 2 ** 20}Mi`;
  if (number >= 2 ** 13 && number % 2 ** 10 === 0) return `${number / 2 ** 10}Ki`;
  return text.length > 9 ? `${text.slice(0, 8)}…` : text;
}

/** Logarithmic for positive numbers; other values are evenly spaced. @param {string[]} values */
function paramScale(values) {
  const log = values.every((value) => Number(value) > 0);
  if (log) values.sort((a, b) => Number(a) - Number(b));
  const places = values.map((value, index) => (log ? Math.log(Number(value)) : index));
  const [low, high] = [places[0], places[places.length - 1]];
  const room = BOX.right - BOX.left - 24;
  const xs = places.map(
    (place) => BOX.left + 12 + (high > low ? (place - low) / (high - low) : 0.5) * room,
  );
  return { values, xs, log };
}

/** @param {number[]} figures @param {Field} field */
function valueScale(figures, field) {
  const [low, high] = [Math.min(...figures), Math.max(...figures)];
  const log = field !== "share_of_limit" && low > 0;
  const [foot, top] = [
    Math.min(low, 0),
    field === "share_of_limit" ? Math.max(high, 1) : Math.max(high, 0) || 1,
  ];
  const ticks = log
    ? logTicks(low, high)
    : field === "share_of_limit" && top <= 1.25
      ? [0, 0.25, 0.5, 0.75, 1, 1.25].slice(0, top > 1 ? 6 : 5)
      : [0, 1, 2, 3, 4].map((step) => foot + (step * (top - foot)) / 4);
  const warp = log ? Math.log : Number;
  const [from, to] = [warp(ticks[0]), warp(ticks[ticks.length - 1])];
  /** @param {number} value */
  const y = (value) => BOX.bottom - ((warp(value) - from) / (to - from)) * (BOX.bottom - BOX.top);
  return { ticks, y, log };
}

/** @param {Standing} row @param {Field} field */
const figureOf = (row, field) => (isUsable(row) ? row[field] : undefined);

/** Why a case has no point: its sign, and a word. @param {Standing} row @returns {[keyof LOOKS, string]} */
function troubleOf(row) {
  const kind = row.absent ? "absent" : kindOf(row);
  return kind === "good" ? ["flag", "throttled"] : [kind, kind];
}

/**
 * The line breaks where a case has no usable value, which is marked above the plot, or was not run.
 * @param {ImplLine} line @param {number} index @param {string} param @param {Quantity} quantity
 * @param {ReturnType<typeof paramScale>} across @param {(value: number) => number} y
 */
function lineView({ label, cases }, index, param, { field, format }, across, y) {
  let [path, joined] = ["", false];
  const byValue = new Map(cases.map((row) => [valueOf(row, param), row]));
  const points = across.values.map((value, at) => {
    const [row, x] = [byValue.get(value), across.xs[at]];
    const figure = row && figureOf(row, field);
    if (isFigure(figure)) path += `${joined ? "L" : "M"}${x} ${y(figure)}`;
    joined = isFigure(figure);
    if (!row || (!isFigure(figure) && isUsable(row))) return null;
    const [look, word] = troubleOf(row);
    const detail =
      look === "absent" || look === "flag" ? word : (row.reason ?? row.verdict ?? word);
    const what = isFigure(figure) ? format(figure) : formatCode(detail);
    // The table below has the same links, so the keyboard need not pass through these.
    return svg(
      "a",
      { href: href(`/series/${row.series}`), tabindex: -1 },
      svg("title", {}, `${label} ${formatParams(row.params)}: ${what}`),
      isFigure(figure)
        ? [
            svg("circle", { class: "target", cx: x, cy: y(figure), r: 8 }),
            marker(index, x, y(figure)),
          ]
        : svg("text", { class: "outcome", x: x + 5 * index, y: BOX.top - 9 }, LOOKS[look].sign),
    );
  });
  return svg("g", { class: styleOf(index) }, svg("path", { class: "stroke", d: path }), points);
}

/** @param {ImplLine[]} lines @param {string} param @param {Quantity} quantity */
function chartView(lines, param, quantity) {
  const cases = lines.flatMap((line) => line.cases);
  const figures = cases.map((row) => figureOf(row, quantity.field)).filter(isFigure);
  if (!figures.some(Boolean)) return null;
  const across = paramScale(valuesOf(cases, param));
  const up = valueScale(figures, quantity.field);
  let lastLabel = -Infinity;
  const labels = across.xs.map((x, at) => {
    if (x - lastLabel < MIN_LABEL_GAP) return null;
    lastLabel = x;
    return svg("text", { x, y: BOX.bottom + 18, class: "middle" }, shortLabel(across.values[at]));
  });
  const rules = up.ticks.map((tick) => [
    svg("path", { class: "rule", d: `M${BOX.left} ${up.y(tick)}H${BOX.right}` }),
    svg("text", { x: BOX.left - 6, y: up.y(tick) + 4, class: "end" }, quantity.format(tick)),
  ]);
  const name = param + (across.log ? ", log scale" : "");
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "drawing", "aria-hidden": "true" },
    rules,
    labels,
    svg("text", { x: (BOX.left + BOX.right) / 2, y: HEIGHT - 5, class: "middle" }, name),
    lines.map((line, index) => lineView(line, index, param, quantity, across, up.y)).reverse(),
  );
  const caption = el("figcaption", {}, el("strong", {}, quantity.title), up.log && ", log scale");
  return el("figure", {}, caption, plot);
}

/** The signs above the plots, where there are any. @param {Standing[]} cases */
function outcomeKeys(cases) {
  const troubles = new Map(cases.filter((row) => !isUsable(row)).map(troubleOf));
  return [...troubles].map(([look, word]) => badge(look, word));
}

/** @param {ImplLine[]} lines @param {string} param */
export function scalingView(lines, param) {
  const cases = lines.flatMap((line) => line.cases);
  const { metric = "time", unit, better } = cases[0];
  const bounded = cases.filter(({ bound }) => bound);
  const byCompute = bounded.filter(({ bound }) => bound === "compute").length > bounded.length / 2;
  const title = metric === "time" ? "Time" : `${metric} (${better} is better)`;
  /** @type {Quantity[]} */
  const quantities = [
    { title, field: "value", format: (value) => formatValue(value, unit) },
    byCompute || !cases.some((row) => row.tb_per_s)
      ? { title: "Compute", field: "tflop_per_s", format: (rate) => formatRate(rate, "FLOP/s") }
      : { title: "Bandwidth", field: "tb_per_s", format: (rate) => formatRate(rate, "B/s") },
    { title: "Share of the roofline", field: "share_of_limit", format: formatPercent },
  ];
  const keys = lines.map(({ label }, index) =>
    el("span", { class: "row tight" }, lineKey(index), label),
  );
  return el(
    "div",
    { class: "card scaling" },
    el(
      "div",
      { class: "panels" },
      quantities.map((quantity) => chartView(lines, param, quantity)),
    ),
    el("div", { class: "row legend" }, keys, outcomeKeys(cases)),
  );
}
