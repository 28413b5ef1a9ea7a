// What a paired run found: a gate, or a step of confirming or bisecting a regression.

import { get, post } from "../lib/api.js";
import { cached } from "../lib/cached.js";
import { el } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { isActive } from "../lib/outcome.js";
import { canWrite } from "../lib/session.js";
import { makeAttemptsView } from "./attempts.js";
import { comparedCasesView, gateView } from "./comparison.js";
import { submit } from "./controls.js";
import { fieldView, pagerView, sectionView } from "./layout.js";
import { signInLink } from "./states.js";

const PAGE_SIZE = 100;

/** @param {ComparedCase} item */
const isDeciding = ({ gate, accepted }) => Boolean(gate || accepted);

/** @param {string} id */
function acceptForm(id) {
  const reason = el("input", { required: true, maxlength: 250, size: 40, autocomplete: "off" });
  const filter = el("input", { placeholder: "All", size: 22, spellcheck: "false" });
  filter.title = "Words that a case must match, such as operator=softmax";
  const problem = el("div", { role: "alert", class: "whole" });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const body = { reason: reason.value.trim(), filter: filter.value.trim() || undefined };
    submit(() => post(`runs/${id}/accept`, body), problem);
  }
  const fields = [fieldView("If this is intended, say why", reason), fieldView("Cases", filter)];
  return el(
    "form",
    { "aria-label": "Accept", onsubmit },
    fields,
    el("button", {}, "Accept"),
    problem,
  );
}

/** @param {string} id @param {Record<string, string>} query @param {AbortSignal} signal */
export function makePairedRun(id, { cursor }, signal) {
  const attemptsView = makeAttemptsView(id, signal);
  const accept = canWrite()
    ? acceptForm(id)
    : el(
        "p",
        { class: "muted" },
        signInLink(),
        " with a token that may write, to accept an intended slowdown.",
      );
  /** @type {(version: unknown) => Promise<Comparison>} */
  const loadComparison = cached(
    () => get("compare", { run: id, cursor, limit: PAGE_SIZE }, signal),
    Infinity,
  );

  return {
    /** Accepting a case adds a line to the log. @param {Run} run */
    load: (run) => loadComparison([run.state, run.progress, run.gate, run.log_bytes]),

    /** @param {Run} run @param {Comparison} comparison */
    verdictView: (run, { base, head, ...rest }) =>
      gateView({ ...rest, base: { ...base, runs: [] }, head: { ...run, ...head, runs: [] } }, run),

    /** The service lists the cases that block the gate first. @param {Run} run @param {Comparison} comparison */
    casesView(run, { items, total, next }) {
      const deciding = items.filter(isDeciding);
      const others = items.filter((item) => !isDeciding(item));
      const mayAccept =
        run.purpose === "gate" &&
        run.state === "done" &&
        items.some(({ acceptable }) => acceptable);
      /** @param {ComparedCase[]} shown */
      const count = (shown) => `${shown.length} of ${formatCount(total, "case")}, worst first`;
      return [
        deciding.length > 0 &&
          sectionView(
            isActive(run) ? "Cases that have not passed yet" : "Cases that decided it",
            count(deciding),
            comparedCasesView(deciding, attemptsView),
            mayAccept && accept,
          ),
        others.length > 0 &&
          sectionView(
            others.length < total ? "Other cases" : "Cases",
            count(others),
            comparedCasesView(others, attemptsView),
          ),
        pagerView(`/runs/${id}`, { cursor }, next),
      ];
    },
  };
}
