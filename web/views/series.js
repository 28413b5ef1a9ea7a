import { el } from "../lib/dom.js";
import { ABSENT } from "../lib/format.js";
import { href } from "../lib/router.js";
import { outcomeBadge } from "./badges.js";
import { groupCases, groupView } from "./cases.js";
import { figureView } from "./figure.js";
import { stacking, tableView } from "./layout.js";
import { operatorHref } from "./links.js";
import { runLink } from "./runs.js";
import { sparklineView } from "./sparkline.js";

/** @type {import("./layout.js").Column<Series>[]} */
const SUMMARY_COLUMNS = [
  {
    title: "Latest",
    style: "number",
    cell: ({ summary: { latest }, unit }) =>
      latest ? figureView(latest, latest.value, unit) : ABSENT,
  },
  { title: "Recent", cell: ({ summary, unit }) => sparklineView(summary.recent, unit) },
  {
    title: "Outcome",
    cell: ({ summary: { latest } }) => (latest ? outcomeBadge(latest) : "Only on other branches"),
  },
  {
    title: "Timing",
    style: "muted",
    cell: ({ timing, metric }) =>
      metric === "time" ? timing : [timing, metric].filter(Boolean).join(", "),
  },
  {
    title: "Last run",
    style: "number muted",
    cell: ({ summary: { latest } }) => (latest ? runLink(latest.run) : ABSENT),
  },
];

/** @param {Series[]} series */
export const seriesView = (series) =>
  groupCases(series).map((group) => {
    /** @param {Series} row */
    const link = (row) => [
      el("a", { href: href(`/series/${row.id}`) }, row.impl ?? row.operator),
      el("code", { class: "params" }, group.paramsOf(row)),
    ];
    const title = el("a", { href: operatorHref(group.rows[0]) }, group.title);
    const columns = [{ title: "Case", style: "wide", cell: link }, ...SUMMARY_COLUMNS];
    return groupView(
      { ...group, title },
      stacking(tableView(`Series of ${group.title}`, columns, group.rows)),
    );
  });
