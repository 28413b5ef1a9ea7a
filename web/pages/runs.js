import { ApiError, get, getOrRefusal } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { capitalize } from "../lib/format.js";
import { isActive } from "../lib/outcome.js";
import { href, navigate } from "../lib/router.js";
import { querySelect, toolbarView } from "../views/controls.js";
import { choicesView, pagerView, selectView, titleView } from "../views/layout.js";
import { BUSY_POLL_MS, IDLE_POLL_MS, liveView } from "../views/live.js";
import { runFormView } from "../views/run-form.js";
import { runsView } from "../views/runs.js";
import { emptyView, noticeView } from "../views/states.js";

const PAGE_SIZE = 50;
const STATES = ["", "running", "queued", "done", "failed", "cancelled"];
const PURPOSES = ["", "history", "gate", "confirm", "bisect"];
const FIELDS = ["suite", "project", "branch", "commit"];

/** @param {Query} filters */
function narrowingForm(filters) {
  const field = selectView(
    FIELDS.map((name) => [name, capitalize(name)]),
    "suite",
  );
  field.ariaLabel = "Search by";
  const value = el("input", {
    "aria-label": "Value",
    placeholder: "is…",
    size: 12,
    required: true,
  });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    navigate("/runs", { ...filters, [field.value]: value.value.trim() });
  }
  return el("form", { role: "search", onsubmit }, field, value, el("button", {}, "Search"));
}

/** @param {Query} filters */
function filtersView(filters) {
  const states = choicesView(
    "State",
    STATES.map((state) => [
      capitalize(state || "all"),
      href("/runs", { ...filters, state }),
      state === (filters.state ?? ""),
    ]),
  );
  const applied = FIELDS.filter((name) => filters[name]).map((name) => {
    const without = href("/runs", { ...filters, [name]: null });
    const text = `${name}: ${filters[name]} ✕`;
    return el("a", { class: "applied", href: without, title: "Remove this filter" }, text);
  });
  const purpose = querySelect(
    "Purpose",
    "purpose",
    PURPOSES.map((name) => [name, capitalize(name || "any")]),
  );
  const chosen = toolbarView(states, purpose, applied);
  return el("div", { class: "heading" }, chosen, narrowingForm(filters));
}

/** @type {import("../lib/router.js").Page} */
export async function runsPage({ query, signal }) {
  const filters = Object.fromEntries(
    ["state", "purpose", ...FIELDS].map((name) => [name, query[name]]),
  );
  const page = { ...filters, cursor: query.cursor };
  const narrowed = Object.values(page).some(Boolean);
  const showAll = () => el("a", { href: href("/runs") }, "Show all runs");
  const [suites, devices, projects, live] = await Promise.all([
    get("suites", { limit: 1000 }, signal),
    get("devices", { limit: 1000 }, signal),
    get("projects", { limit: 1000 }, signal),
    liveView({
      signal,
      events: ["run", "result"],
      /** @returns {Promise<List<Run> | ApiError>} */
      load: () => getOrRefusal("runs", { ...page, limit: PAGE_SIZE }, signal),
      render(runs) {
        if (runs instanceof ApiError)
          return noticeView("bad", "That filter cannot be used:", `${runs.message} `, showAll());
        const { items, next } = runs;
        return [
          narrowed && items.length === 0 ? emptyView("No run matches", showAll()) : runsView(items),
          pagerView("/runs", page, next),
        ];
      },
      nextPollMs: (runs) =>
        runs instanceof ApiError || !runs.items.some(isActive) ? IDLE_POLL_MS : 2 * BUSY_POLL_MS,
    }),
  ]);
  const form = runFormView(suites.items, devices.items, projects.items);
  return {
    title: "Runs",
    content: [titleView("Runs", null, form), el("section", {}, filtersView(filters), live)],
  };
}
