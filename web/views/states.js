// What stands in for content: loading, empty, failed, signed out. Each says what to do next.

import { ApiError } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { href } from "../lib/router.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export const loadingView = () => el("p", { class: "loading", role: "status" }, "Loading…");

/** @param {string} headline @param {Child[]} advice */
export const emptyView = (headline, ...advice) =>
  el("div", { class: "state" }, el("strong", {}, headline), el("p", {}, ...advice));

/** @param {"info" | "warn" | "bad"} tone @param {string} headline @param {Child[]} detail */
export const noticeView = (tone, headline, ...detail) =>
  el("p", { class: `notice ${tone}` }, el("strong", {}, headline), " ", ...detail);

/**
 * Why an action failed. One that got no answer from the service may still have worked.
 * @param {string} headline @param {unknown} error @param {string} [advice] for that case
 */
export const failureNotice = (headline, error, advice = "Reload the page to see.") =>
  error instanceof ApiError && error.mayHaveWorked
    ? noticeView("warn", "It is not known whether that worked.", `${error.message} ${advice}`)
    : noticeView("bad", headline, messageOf(error));

/** A link that comes back to this page. */
export const signInLink = () =>
  el("a", { href: href("/sign-in", { next: location.hash.slice(1) }) }, "Sign in");

/** @param {string} headline @param {string} detail @param {Child} action */
const failureView = (headline, detail, action) =>
  el("div", { class: "state", role: "alert" }, el("h1", {}, headline), el("p", {}, detail), action);

export const notFoundView = (detail = "There is no page at this address.") =>
  failureView("Not found", detail, el("a", { href: href("/") }, "Go to the overview"));

/** @param {unknown} error @param {() => void} retry */
export function errorView(error, retry) {
  const again = el("button", { onclick: retry }, "Try again");
  if (!(error instanceof ApiError)) {
    console.error(error);
    return failureView("This page could not be shown", messageOf(error), again);
  }
  if (error.status === 404) return notFoundView(error.message);
  if (error.status === 401)
    return failureView(
      "You are signed out",
      "This service is private: it needs a token.",
      signInLink(),
    );
  const advice = error.status === 0 ? " Check that kbenchd is running." : "";
  return failureView("This page could not be loaded", error.message + advice, again);
}
