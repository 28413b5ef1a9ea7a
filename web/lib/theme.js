// Light or dark: the system's choice until the reader makes one. Changes fire "themechange".

import { el } from "./dom.js";
import { getSetting, setSetting } from "./settings.js";

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemDark.matches ? "dark" : "light");

export const currentTheme = () => getSetting("theme") ?? systemTheme();

export function applyTheme() {
  document.documentElement.dataset.theme = currentTheme();
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  const wanted = currentTheme() === "dark" ? "light" : "dark";
  setSetting("theme", wanted === systemTheme() ? null : wanted);
  applyTheme();
}

/** A token of styles/tokens.css as a plain colour, for a canvas. @param {string} token */
export function themeColor(token) {
  const probe = document.body.appendChild(el("span"));
  probe.style.color = `var(--${token})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

systemDark.addEventListener("change", applyTheme);
