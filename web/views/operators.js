// The overview's table: each operator on each device model.

import { el } from "../lib/dom.js";
import { ABSENT, formatChange, formatCount, formatSpeedup } from "../lib/format.js";
import { href } from "../lib/router.js";
import { badge } from "./badges.js";
import { changeView, kindBadge } from "./change.js";
import { stacking, tableView } from "./layout.js";
import { operatorHref } from "./links.js";
import { sparklineView } from "./sparkline.js";
import { ageView } from "./time.js";
import { troubleBadges } from "./verdict.js";

// A geomean that changes by at least this much over its whole trend gets a note in words.
const NOTABLE_CHANGE = 0.02;

/** @param {import("../lib/dom.js").Child[]} text */
const aside = (...text) => el("small", { class: "muted aside" }, ...text);

/** @param {OverviewRow} row */
function statusView(row) {
  const { project, operator, device, counts, regressed, improved, worst, series_alerted } = row;
  const alerts = href("/alerts", { project, operator, device });
  const trouble = [
    worst &&
      el(
        "a",
        { href: href(`/series/${worst.series}`) },
        kindBadge("regressed", `${regressed} regressed, up to ${formatChange(worst.ratio)}`),
      ),
    ...troubleBadges(counts),
    series_alerted !== undefined &&
      el("a", { href: alerts }, badge("flag", `${series_alerted} in alerts`)),
    improved !== undefined && kindBadge("improved", `${improved} improved`),
  ];
  const good = el("span", { class: "muted" }, `${counts.good} good`);
  return el("span", { class: "row tight" }, trouble, trouble.some(Boolean) ? aside(good) : good);
}

/** @param {OverviewRow} row @param {OverviewRow["change"]} change @param {boolean} real */
const geomeanView = (row, change, real) =>
  change ? [changeView(change.ratio, row, real), aside(formatCount(change.cases, "case"))] : ABSENT;

/** @param {OverviewRow} row */
function speedupView({ speedup }) {
  if (!speedup) return ABSENT;
  const { impl, baseline, geomean, cases, left_out } = speedup;
  const covered = left_out ? `${cases} of ${cases + left_out} cases` : formatCount(cases, "case");
  return [
    el("span", { class: "figure" }, formatSpeedup(geomean)),
    el("small", { class: "muted" }, ` ${impl} over ${baseline}, ${covered}`),
  ];
}

/** @param {OverviewRow[]} rows @param {boolean} withProjects @returns {(import("./layout.js").Column<OverviewRow> | false)[]} */
const columnsFor = (rows, withProjects) => [
  {
    title: "Operator",
    style: "name",
    cell: (row) => [
      withProjects && el("span", { class: "muted" }, `${row.project} / `),
      el("a", { href: operatorHref(row) }, row.operator),
      row.metric !== "time" && aside(`${row.metric}, ${row.better} is better`),
    ],
  },
  { title: "Device", style: "muted", cell: (row) => row.device ?? ABSENT },
  { title: "Cases", style: "status", cell: statusView },
  { title: "Last change", style: "number", cell: (row) => geomeanView(row, row.change, false) },
  {
    title: "Last 30 results",
    cell: ({ trend }) =>
      sparklineView(trend, "", { label: `The geomean over the last ${trend.length} results` }),
  },
  rows.some((row) => row.trend_change) && {
    title: "Net change",
    style: "number",
    cell(row) {
      const notable = Math.abs((row.trend_change?.ratio ?? 1) - 1) >= NOTABLE_CHANGE;
      return geomeanView(row, row.trend_change, notable);
    },
  },
  rows.some((row) => row.speedup) && { title: "Speed-up", style: "speedup", cell: speedupView },
  {
    title: "Measured",
    style: "number muted",
    cell: ({ time, stale }) => [stale && [badge("flag", "stale"), " "], ageView(time)],
  },
];

/** @param {OverviewRow[]} rows */
export const operatorsView = (rows) =>
  stacking(
    tableView(
      "Operators",
      columnsFor(rows, new Set(rows.map((row) => row.project)).size > 1),
      rows,
    ),
  );
