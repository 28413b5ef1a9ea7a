import { get } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { replaceQuery } from "../lib/router.js";
import { pagerView, titleView } from "../views/layout.js";
import { seriesView } from "../views/series.js";
import { emptyView, messageOf, noticeView } from "../views/states.js";

const PAGE_SIZE = 200;
const TYPING_PAUSE_MS = 150;

/** @param {Query} query @param {AbortSignal} signal */
async function loadMatches(query, signal) {
  /** @type {List<Series>} */
  const { items, next } = await get("series", { ...query, limit: PAGE_SIZE }, signal);
  if (items.length > 0) return [...seriesView(items), pagerView("/series", query, next)];
  return query.q
    ? emptyView(
        "No series matches",
        "KEY=VALUE must equal a param; other words must occur in the case, device or timing.",
      )
    : emptyView("No series yet", "Start a run: each case gets a series with its first result.");
}

/** @type {import("../lib/router.js").Page} */
export async function seriesListPage({ query: { q, cursor }, signal }) {
  const matches = el("section", {}, await loadMatches({ q, cursor }, signal));
  let timer = 0;

  async function search() {
    const typed = box.value;
    if (signal.aborted) return;
    replaceQuery({ q: typed.trim() });
    const found = await loadMatches({ q: typed.trim() }, signal).catch((error) =>
      noticeView("bad", "The search failed.", messageOf(error)),
    );
    // Answers can overtake one another.
    if (typed === box.value && !signal.aborted) replace(matches, found);
  }

  const box = el("input", {
    type: "search",
    value: q,
    size: 40,
    placeholder: "Search, as in: gdn_decode tuned batch=16",
    "aria-label": "Search series",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(search, TYPING_PAUSE_MS);
    },
  });
  const heading = el("h2", { class: "unseen" }, "Matches");
  return { title: "Series", content: [titleView("Series", null, box), heading, matches] };
}
