// An operator's table: a row for each shape, a column for each impl.

import { el } from "../lib/dom.js";
import {
  ABSENT,
  formatCode,
  formatPercent,
  formatRate,
  formatSpeedup,
  isFigure,
  naturally,
} from "../lib/format.js";
import { isGood, isUsable } from "../lib/outcome.js";
import { href } from "../lib/router.js";
import { badge, outcomeBadge } from "./badges.js";
import { splitParams } from "./cases.js";
import { figureView } from "./figure.js";
import { stacking, tableView } from "./layout.js";
import { sparklineView } from "./sparkline.js";

/** @typedef {{ name: string, cells: (Standing | undefined)[] }} Shape */

/** @param {Standing} row */
function detailText({ speedup, bound, tb_per_s, tflop_per_s, share_of_limit }) {
  const byCompute = bound === "compute" || !tb_per_s;
  return [
    isFigure(speedup) && formatSpeedup(speedup),
    byCompute ? tflop_per_s && formatRate(tflop_per_s, "FLOP/s") : formatRate(tb_per_s, "B/s"),
    isFigure(share_of_limit) && `${formatPercent(share_of_limit)} of roofline`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Whether it beats every other usable one that was timed as it was. @param {Standing} row @param {Shape} shape */
function isBest(row, { cells }) {
  const sign = row.better === "higher" ? -1 : 1;
  const rivals = cells.flatMap((other) =>
    other &&
    other !== row &&
    isUsable(other) &&
    other.timing === row.timing &&
    isFigure(other.value)
      ? [other.value]
      : [],
  );
  return rivals.length > 0 && rivals.every((value) => sign * (row.value ?? NaN) < sign * value);
}

/** A GPU's own report of throttling counts without a flag. @param {Standing} row */
const flagsOf = ({ warnings = [], throttled }) => [
  ...new Set([...(throttled ? ["throttled"] : []), ...warnings]),
];

/** @param {Standing | undefined} row @param {Shape} shape */
function cellView(row, shape) {
  if (!row) return el("span", { class: "muted" }, ABSENT);
  const good = isGood(row) && !row.absent;
  const trend = el(
    "a",
    { href: href(`/series/${row.series}`), class: "row" },
    isFigure(row.value) && figureView(row, row.value, row.unit),
    !good && outcomeBadge(row.absent ? { status: "absent" } : row),
    row.recent.some(isFigure) && sparklineView(row.recent, row.unit, { width: 76 }),
  );
  return [
    el(
      "span",
      { class: "row" },
      trend,
      isUsable(row) && isBest(row, shape) && el("small", { class: "best" }, "best"),
      flagsOf(row).map((code) =>
        el("a", { href: href(`/results/${row.result}`) }, badge("flag", formatCode(code))),
      ),
      row.alert && el("a", { href: href(`/alerts/${row.alert}`) }, badge("flag", "alert")),
    ),
    good && el("small", { class: "muted" }, detailText(row)),
  ];
}

/** @param {import("./scaling-data.js").ImplLine[]} lines */
export function shapesView(lines) {
  const all = lines.flatMap((line) => line.cases);
  const { paramsOf } = splitParams(all);
  const baselines = new Set(all.map((row) => row.baseline).filter(Boolean));
  /** @type {Map<string, Shape>} */
  const shapes = new Map();
  lines.forEach(({ cases }, column) => {
    for (const row of cases) {
      // Params are paired by name, in whatever order they came.
      const key = JSON.stringify(Object.entries(row.params).sort());
      const shape = shapes.get(key) ?? { name: paramsOf(row), cells: [] };
      shape.cells[column] = row;
      shapes.set(key, shape);
    }
  });
  /** @type {import("./layout.js").Column<Shape>[]} */
  const columns = lines.map(({ label, cases }, column) => ({
    title: baselines.has(cases[0].impl) ? `${label}, the baseline` : label,
    style: "standing",
    cell: (shape) => cellView(shape.cells[column], shape),
  }));
  columns.unshift({
    title: "Shape",
    style: "wide",
    cell: ({ name }) => el("code", {}, name || ABSENT),
  });
  const rows = [...shapes.values()].sort((a, b) => naturally(a.name, b.name));
  return stacking(tableView("Shapes", columns, rows));
}
