// Addresses that several pages lead to.

import { el } from "../lib/dom.js";
import { formatParams } from "../lib/format.js";
import { href } from "../lib/router.js";
import { choicesView } from "./layout.js";

/** @param {{ operator: string, project?: string, device?: string, metric?: string }} of */
export const operatorHref = ({ operator, project, device, metric }) =>
  href("/operator", { name: operator, project, device, metric: metric === "time" ? null : metric });

/** @param {number | undefined} base_run @param {number | undefined} head_run @param {Query} more */
export const compareHref = (base_run, head_run, more = {}) =>
  href("/compare", { base_run, head_run, ...more });

/** @param {"runs" | "models"} chosen */
export const compareKindsView = (chosen) =>
  choicesView("What to compare", [
    ["Runs and commits", href("/compare"), chosen === "runs"],
    ["Device models", href("/compare/models"), chosen === "models"],
  ]);

/** A case, whose name leads to its trend. @param {Case & Measure & { series?: number }} row */
export function caseView({ operator, impl, params, series, metric }) {
  const name = [operator, impl].filter(Boolean).join(" ");
  return [
    series ? el("a", { href: href(`/series/${series}`) }, name) : name,
    " ",
    el("code", { class: "params" }, formatParams(params)),
    metric && metric !== "time" && el("span", { class: "muted" }, ` ${metric} `),
  ];
}

/** The way back up. @param {[string, string][]} steps text and address */
export const trailView = (steps) =>
  el(
    "nav",
    { class: "trail", "aria-label": "Breadcrumb" },
    steps.map(([text, to]) => el("a", { href: to }, text)),
  );
