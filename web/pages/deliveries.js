import { get, post } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { ABSENT } from "../lib/format.js";
import { canWrite } from "../lib/session.js";
import { actionButton } from "../views/actions.js";
import { badge, stateBadge } from "../views/badges.js";
import { querySelect } from "../views/controls.js";
import { pagerView, sectionView, tableView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { emptyView, signInLink } from "../views/states.js";
import { ageView } from "../views/time.js";

const PAGE_SIZE = 50;

/** @type {[string, string][]} */
const STATES = ["", "pending", "failed", "delivered", "dismissed"].map((one) => [
  one,
  one || "all",
]);

/** @type {import("../views/layout.js").Column<Destination>[]} */
const DESTINATION_COLUMNS = [
  { title: "Name", cell: ({ name }) => name },
  { title: "Kind", style: "muted", cell: ({ kind }) => kind },
  {
    title: "Problem",
    style: "wide",
    cell: ({ problem }) => (problem ? [badge("flag", "failing"), ` ${problem}`] : ABSENT),
  },
  { title: "Waiting", style: "number", cell: ({ pending }) => pending },
  { title: "Failed", style: "number", cell: ({ failed }) => failed },
];

/** @param {Delivery} delivery @param {HTMLElement} problem */
function actionsView({ id, state }, problem) {
  if (state !== "failed" && state !== "pending") return "";
  /** @param {string} label @param {string} action */
  const button = (label, action) =>
    actionButton(label, problem, "That did not work.", () =>
      post(`deliveries/${id}/${action}`, {}),
    );
  return el("span", { class: "row" }, button("Retry", "retry"), button("Dismiss", "dismiss"));
}

/** @param {Delivery} delivery */
function nextTryView({ next_time }) {
  if (!next_time) return ABSENT;
  return Date.parse(next_time) > Date.now() ? ageView(next_time) : "due";
}

/** @param {Delivery[]} deliveries @param {HTMLElement} problem */
const deliveriesView = (deliveries, problem) =>
  tableView(
    "Messages",
    [
      { title: "To", cell: ({ destination }) => destination },
      { title: "Message", style: "wide", cell: ({ summary }) => summary },
      { title: "State", cell: ({ state }) => stateBadge(state) },
      { title: "Last error", style: "muted", cell: ({ error }) => error ?? ABSENT },
      { title: "Tries", style: "number", cell: ({ attempts }) => attempts },
      { title: "Next try", style: "number", cell: nextTryView },
      { title: "Written", style: "number muted", cell: (row) => ageView(row.created_time) },
      canWrite() && { title: "Actions", cell: (row) => actionsView(row, problem) },
    ],
    deliveries,
  );

/** @type {import("../lib/router.js").Page} */
export async function deliveriesPage({ query, signal }) {
  const { state, cursor } = query;
  const problem = el("div", { role: "alert" });
  const live = await liveView({
    signal,
    /** @returns {Promise<DeliveryList>} */
    load: () => get("deliveries", { state, cursor, limit: PAGE_SIZE }, signal),
    nextPollMs: ({ destinations }) =>
      destinations.some(({ pending, failed }) => pending + failed > 0)
        ? 2 * BUSY_POLL_MS
        : IDLE_POLL_MS,
    render: ({ items, next, destinations }) => [
      destinations.length > 0
        ? tableView("Destinations", DESTINATION_COLUMNS, destinations)
        : emptyView(
            "No notifications are configured",
            "Add ",
            el("code", {}, "notifications"),
            ", or a project's ",
            el("code", {}, "github"),
            ", to the configuration.",
          ),
      sectionView(
        "Messages",
        "Newest first",
        items.length > 0 ? deliveriesView(items, problem) : emptyView("No messages"),
        pagerView("/deliveries", query, next),
      ),
    ],
  });
  const hint = !canWrite() && el("p", { class: "muted" }, signInLink(), " to retry one.");
  const title = titleView("Deliveries", null, hint, querySelect("State", "state", STATES));
  return { title: "Deliveries", content: [title, problem, live] };
}
