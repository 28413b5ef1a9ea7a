import { el, replace, svg } from "../lib/dom.js";
import { currentAddress, href } from "../lib/router.js";
import { session, signOut } from "../lib/session.js";
import { currentTheme, toggleTheme } from "../lib/theme.js";
import { searchView } from "./search.js";
import { noticeView, signInLink } from "./states.js";

/** @param {import("../lib/router.js").Route} route */
function tabView({ path, tab }) {
  const here = `${currentAddress().path}/`.startsWith(`${path}/`);
  return el("a", { href: href(path), "aria-current": here && "page" }, tab);
}

function themeButton() {
  const label = `Switch to the ${currentTheme() === "dark" ? "light" : "dark"} theme`;
  const icon = svg(
    "svg",
    { viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": "true" },
    svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor" }),
    svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z", fill: "currentColor" }),
  );
  return el("button", { class: "quiet", title: label, onclick: toggleTheme }, icon);
}

function accountView() {
  if (!session.who) return signInLink();
  const title = `Signed in with the token “${session.who.name}”`;
  return el("button", { class: "quiet", title, onclick: () => signOut() }, "Sign out");
}

function adviceAfterRefusal() {
  if (session.who) return `You are still signed in with the token “${session.who.name}”.`;
  return session.reads === "public"
    ? "You can still read everything. To change anything, sign in with a current token."
    : "Sign in with a current token to see anything.";
}

/** @param {import("../lib/router.js").Route[]} routes */
export function headerView(routes) {
  const tabs = el("nav", { "aria-label": "Main" });
  const theme = el("span");
  const account = el("span");
  const refusal = el("div", { class: "banner", role: "alert" });
  const label = el("p", { class: "label" });
  function draw() {
    replace(label, session.banner);
    replace(tabs, routes.filter((route) => route.tab).map(tabView));
    replace(account, accountView());
    replace(
      refusal,
      session.refused && noticeView("warn", "That token is not valid.", adviceAfterRefusal()),
    );
  }
  function drawTheme() {
    const focused = theme.contains(document.activeElement);
    const button = themeButton();
    replace(theme, button);
    if (focused) button.focus();
  }
  addEventListener("hashchange", draw);
  addEventListener("sessionchange", draw);
  addEventListener("themechange", drawTheme);
  draw();
  drawTheme();

  const logo = el("img", { src: "icon.svg", alt: "", width: 24, height: 24 });
  const brand = el("a", { class: "brand", href: href("/") }, logo, el("span", {}, "kbenchd"));
  const bar = el("div", { class: "bar" }, brand, tabs, searchView(), theme, account);
  return el("header", {}, label, bar, refusal);
}
