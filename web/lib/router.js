// Every view is an address of the form #/path?query, so links, reloading and Back all work.

import { queryString } from "./api.js";
import { replace } from "./dom.js";
import { editsIn, forgetEdits, restoreEdits } from "./edits.js";

/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {object} Visit
 * @property {Record<string, string>} params the path's :named parts
 * @property {Record<string, string>} query
 * @property {AbortSignal} signal fires on leaving: a page ends its requests, timers and charts on it
 */
/** @typedef {(visit: Visit) => Promise<{ title: string, content: Child }>} Page */
/** @typedef {{ path: string, page: Page, tab?: string }} Route */
/**
 * @typedef {object} States
 * @property {() => Child} loading
 * @property {() => Child} notFound
 * @property {(error: unknown, retry: () => void) => Child} error
 */

// A page that loads sooner than this takes the last one's place without a flash between them.
const LOADING_DELAY_MS = 200;
const PRESS_POLL_MS = 50;

/** @param {string} path @param {Query} query */
export const href = (path, query = {}) => `#${path}${queryString(query)}`;

/** @param {string} path @param {Query} query */
export function navigate(path, query = {}) {
  location.hash = href(path, query);
}

/** @param {string} hash */
function addressOf(hash) {
  const [, path, search] = /^#?([^?]*)(.*)$/s.exec(hash) ?? [];
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(search)) };
}

export const currentAddress = () => addressOf(location.hash);

// The address of the page in sight. It is behind the current one while the next page loads.
let shown = currentAddress();
const isLoading = () => JSON.stringify(shown) !== JSON.stringify(currentAddress());

/** This page's address with some fields changed. A list starts again. @param {Query} changes */
export function hrefWith(changes) {
  const { path, query } = currentAddress();
  return href(path, { ...query, cursor: null, ...changes });
}

/** @param {Query} changes */
export function navigateWith(changes) {
  location.hash = hrefWith(changes);
}

/** Loads the page again, after it changed what it shows. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** Records a change that the page has already shown, such as a search being typed. @param {Query} query */
export function replaceQuery(query) {
  history.replaceState(null, "", href(currentAddress().path, query));
  shown = currentAddress();
}

/**
 * A click on a tab also ends the typing in a filter, which changes the address. The tab's link was
 * made before that, so only what it changes is applied.
 * @param {MouseEvent} event
 */
function updateClickedLink({ target }) {
  const link = target instanceof Element && target.closest("a");
  const now = currentAddress();
  if (!link || !isLoading() || now.path !== shown.path) return;
  const to = addressOf(link.getAttribute("href") ?? "");
  if (to.path !== now.path) return;
  const changed = Object.keys({ ...shown.query, ...to.query }).filter(
    (name) => name !== "cursor" && to.query[name] !== shown.query[name],
  );
  link.setAttribute(
    "href",
    hrefWith(Object.fromEntries(changed.map((name) => [name, to.query[name]]))),
  );
}

/** Replacing a page under a pressed button would lose the click. @param {HTMLElement} outlet */
async function released(outlet) {
  while (outlet.querySelector("a:active, button:active"))
    await new Promise((resume) => setTimeout(resume, PRESS_POLL_MS));
}

/** @param {Query} before @param {Query} after */
const turnsPage = (before, after) =>
  before.cursor !== after.cursor &&
  Object.keys({ ...before, ...after }).every(
    (name) => name === "cursor" || before[name] === after[name],
  );

/** @param {HTMLElement} outlet */
const scrollToList = (outlet) =>
  (outlet.querySelector("nav[aria-label=Pages]")?.closest("section") ?? outlet).scrollIntoView();

/** @param {Route[]} routes @param {string} path */
function match(routes, path) {
  for (const route of routes) {
    const found = new RegExp(`^${route.path.replace(/:(\w+)/g, "(?<$1>[\\w-]+)")}/?$`).exec(path);
    if (found) return { page: route.page, params: { ...found.groups } };
  }
  return null;
}

/** @param {Route[]} routes @param {HTMLElement} outlet @param {States} states */
export function startRouter(routes, outlet, states) {
  let leaving = new AbortController();

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const { path, query } = currentAddress();
    const found = match(routes, path);
    if (!found) return { title: "Not found", content: states.notFound() };
    try {
      return await found.page({ params: found.params, query, signal });
    } catch (error) {
      return { title: "Error", content: !signal.aborted && states.error(error, show) };
    }
  }

  /** @param {Event} [cause] */
  async function show(cause) {
    leaving.abort();
    leaving = new AbortController();
    const { signal } = leaving;
    const slow = setTimeout(() => {
      if (signal.aborted) return;
      // A page whose filters changed stays, dimmed, so that scrolling and focus are kept.
      if (shown.path === currentAddress().path && outlet.firstChild) outlet.ariaBusy = "true";
      else replace(outlet, states.loading());
    }, LOADING_DELAY_MS);
    const { title, content } = await load(signal);
    clearTimeout(slow);
    await released(outlet);
    if (signal.aborted) return;
    document.title = `${title} · kbenchd`;
    outlet.ariaBusy = null;
    const before = shown;
    shown = currentAddress();
    const samePage = before.path === shown.path;
    // A refresh follows a write, which has saved what was typed.
    const edits = samePage && cause?.type === "hashchange" ? editsIn(outlet) : [];
    replace(outlet, content);
    restoreEdits(outlet, edits);
    if (!samePage) {
      outlet.focus({ preventScroll: true });
      scrollTo(0, 0);
    } else if (turnsPage(before.query, shown.query)) scrollToList(outlet);
  }

  outlet.addEventListener("click", updateClickedLink);
  // A form that changed the address has done its work, so its edits are not carried over.
  outlet.addEventListener("submit", ({ target }) => {
    if (target instanceof HTMLFormElement && isLoading()) forgetEdits(target);
  });
  addEventListener("hashchange", show);
  addEventListener("sessionchange", show);
  addEventListener("refresh", show);
  show();
}
