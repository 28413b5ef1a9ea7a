import { signIn } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { session } from "../lib/session.js";
import { fieldView, titleView } from "../views/layout.js";
import { messageOf, noticeView } from "../views/states.js";

/** @type {import("../lib/router.js").Page} */
export async function signInPage({ query: { next } }) {
  if (session.who) location.replace(href(next && !next.startsWith("/sign-in") ? next : "/"));
  const token = el("input", { type: "password", required: true, size: 40, autocomplete: "off" });
  const problem = el("div", { role: "alert", class: "whole" });

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    // A whole sign-in link serves as well as its token.
    await signIn(token.value.trim().replace(/^.*#token=/, "")).catch((error) =>
      replace(
        problem,
        noticeView(
          "bad",
          "You are not signed in.",
          `${messageOf(error)} Check that kbenchd is running.`,
        ),
      ),
    );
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
