import { loadSession } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { session, setToken } from "../lib/session.js";
import { fieldView, titleView } from "../views/layout.js";
import { noticeView } from "../views/states.js";

/** @type {import("../lib/router.js").Page} */
export async function signInPage({ query: { next } }) {
  if (session.who) location.replace(href(next && !next.startsWith("/sign-in") ? next : "/"));
  const token = el("input", { type: "password", required: true, size: 40, autocomplete: "off" });
  const problem = el("div", { role: "alert", class: "whole" });

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    // A whole sign-in link serves as well as its token.
    setToken(token.value.trim().replace(/^.*#token=/, ""));
    await loadSession();
    if (!session.who && !session.refused)
      replace(problem, noticeView("bad", "The service does not answer.", "Check that it runs."));
  }

  const advice = [
    "Open the link that the service printed, or paste the content of the file ",
    el("code", {}, "token"),
    " in its data folder. Whoever runs it can make another with ",
    el("code", {}, "kbenchd token create NAME"),
    ".",
  ];
  const submit = el("button", { class: "primary" }, "Sign in");
  const form = el("form", { onsubmit }, fieldView("Token", token), submit, problem);
  return { title: "Sign in", content: [titleView("Sign in", advice), form] };
}
