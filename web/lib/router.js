// Every view is an address of the form #/path?query, so links, reloading and Back all work.

import { queryString } from "./api.js";
import { replace } from "./dom.js";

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

/** @param {string} path @param {Query} query */
export const href = (path, query = {}) => `#${path}${queryString(query)}`;

/** @param {string} path @param {Query} query */
export function navigate(path, query = {}) {
  location.hash = href(path, query);
}

export function currentAddress() {
  const [, path, search] = /^#?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(search)) };
}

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
export const replaceQuery = (query) =>
  history.replaceState(null, "", href(currentAddress().path, query));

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
  let shownPath = currentAddress().path;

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

  async function show() {
    leaving.abort();
    leaving = new AbortController();
    const { signal } = leaving;
    const slow = setTimeout(() => {
      if (signal.aborted) return;
      // A page whose filters changed stays, dimmed, so that scrolling and focus are kept.
      if (shownPath === currentAddress().path && outlet.firstChild) outlet.ariaBusy = "true";
      else replace(outlet, states.loading());
    }, LOADING_DELAY_MS);
    const { title, content } = await load(signal);
    clearTimeout(slow);
    if (signal.aborted) return;
    document.title = `${title} · kbenchd`;
    outlet.ariaBusy = null;
    replace(outlet, content);
    if (shownPath === currentAddress().path) return;
    shownPath = currentAddress().path;
    outlet.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  addEventListener("hashchange", show);
  addEventListener("sessionchange", show);
  addEventListener("refresh", show);
  show();
}
