import { get } from "../lib/api.js";
import { hrefWith } from "../lib/router.js";
import { ALERT_KINDS, alertsView } from "../views/alerts.js";
import { queryInput, querySelect, toolbarView } from "../views/controls.js";
import { choicesView, pagerView, titleView } from "../views/layout.js";
import { IDLE_POLL_MS, liveView } from "../views/live.js";
import { emptyView, noticeView } from "../views/states.js";

const PAGE_SIZE = 25;
const STATES = ["open", "acknowledged", "expected", "invalid", "resolved", "all"];

/** @type {import("../lib/router.js").Page} */
export async function alertsPage({ query, signal }) {
  const { state = "open", kind, operator, project, device, series, cursor } = query;
  const filters = {
    state: state === "all" ? null : state,
    kind,
    operator,
    project,
    device,
    series,
  };
  const list = await liveView({
    signal,
    /** @returns {Promise<List<Alert> & { pending: number }>} */
    load: () => get("alerts", { ...filters, cursor, limit: PAGE_SIZE }, signal),
    events: ["alerts"],
    nextPollMs: ({ pending }) => (pending ? 1 : 6) * IDLE_POLL_MS,
    render: ({ items, next, pending }) => [
      pending > 0 && noticeView("info", "New results are being analysed.", "More may follow."),
      items.length > 0
        ? alertsView(items)
        : emptyView(
            state === "all" ? "No alerts" : `No ${state} alerts`,
            "An alert is raised when a case on the default branch changes, breaks or stops reporting. ",
            "Choose another state or kind to see others.",
          ),
      pagerView("/alerts", query, next),
    ],
  });
  /** @type {[string, string][]} */
  const kinds = ALERT_KINDS.map((name) => [name, name]);
  const scope = [project, device, series && `series ${series}`].filter(Boolean).join(" · ");
  const controls = toolbarView(
    choicesView(
      "State",
      STATES.map((name) => [name, hrefWith({ state: name }), name === state]),
    ),
    querySelect("Kind", "kind", [["", "any"], ...kinds]),
    queryInput("Operator", "operator", "any", 18),
  );
  return { title: "Alerts", content: [titleView("Alerts", scope), controls, list] };
}
