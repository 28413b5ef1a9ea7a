// The header's search: any series as one types, by mouse or keyboard. "/" goes there.

import { get } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { formatParams } from "../lib/format.js";
import { href } from "../lib/router.js";
import { figureView } from "./figure.js";
import { operatorHref } from "./links.js";
import { messageOf } from "./states.js";

const MATCHES_SHOWN = 8;
const TYPING_PAUSE_MS = 100;

/** @typedef {{ to: string, content: import("../lib/dom.js").Child }} Suggestion */

/** @param {Series} series @returns {Suggestion} */
function seriesSuggestion({ id, operator, impl, params, device, metric, unit, summary }) {
  const where = [device, metric !== "time" && metric].filter(Boolean).join(", ");
  const content = [
    el(
      "span",
      {},
      el("strong", {}, operator, impl && ` ${impl}`),
      el("code", { class: "params" }, formatParams(params)),
      el("small", { class: "muted" }, where),
    ),
    summary.latest && figureView(summary.latest, summary.latest.value, unit),
  ];
  return { to: href(`/series/${id}`), content };
}

/** @param {string} q @param {AbortSignal} signal @returns {Promise<Suggestion[]>} */
async function suggest(q, signal) {
  /** @type {List<Series>} */
  const { items, next } = await get("series", { q, limit: MATCHES_SHOWN }, signal);
  const named = items.find(({ operator }) => operator.toLowerCase().includes(q.toLowerCase()));
  const suggestions = items.map(seriesSuggestion);
  if (named) {
    const content = [el("strong", {}, named.operator), el("span", { class: "muted" }, "operator")];
    suggestions.unshift({ to: operatorHref(named), content });
  }
  if (next) suggestions.push({ to: href("/series", { q }), content: "All matches…" });
  return suggestions;
}

export function searchView() {
  /** @type {Suggestion[]} */
  let suggestions = [];
  let [chosen, timer, asking, answered] = [0, 0, new AbortController(), ""];
  const list = el("ul", { id: "suggestions", role: "listbox", "aria-label": "Matches" });
  const message = el("p", { class: "muted", role: "status" });
  // Keeping the focus in the box keeps the list open until the click lands.
  const onmousedown = (/** @type {Event} */ event) => event.preventDefault();
  const popup = el("div", { class: "card popup", hidden: true, onmousedown }, list, message);

  /** @param {Suggestion[]} found @param {string} text */
  function show(found, text = "", index = 0) {
    [suggestions, chosen] = [found, index];
    const options = found.map(({ to, content }, at) => {
      const state = { id: `suggestion-${at}`, "aria-selected": String(at === chosen) };
      return el("li", { role: "option", ...state, onclick: () => open(to) }, content);
    });
    replace(list, options);
    replace(message, text || null);
    list.hidden = found.length === 0;
    popup.hidden = list.hidden && !text;
    box.ariaExpanded = String(!list.hidden);
    box.setAttribute("aria-activedescendant", options[chosen]?.id ?? "");
  }

  function close() {
    clearTimeout(timer);
    asking.abort();
    show([]);
  }

  /** @param {string} to */
  function open(to) {
    box.value = "";
    box.blur();
    location.hash = to;
  }

  async function search() {
    const { signal } = (asking = new AbortController());
    try {
      const found = await suggest(box.value.trim(), signal);
      if (signal.aborted) return;
      answered = box.value;
      show(found, found.length ? "" : "No series matches.");
    } catch (error) {
      if (!signal.aborted) show([], messageOf(error));
    }
  }

  function oninput() {
    clearTimeout(timer);
    asking.abort();
    if (box.value.trim()) timer = setTimeout(search, TYPING_PAUSE_MS);
    else close();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: suggestions.length - 1 }[event.key];
    // Suggestions for what was typed before must not take an Enter.
    const current = answered === box.value ? suggestions[chosen] : undefined;
    if (step && current) show(suggestions, "", (chosen + step) % suggestions.length);
    else if (event.key === "Enter") open(current?.to ?? href("/series", { q: box.value.trim() }));
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  }

  const box = el("input", {
    role: "combobox",
    placeholder: "Find a series",
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": "Find a series",
    "aria-controls": list.id,
    "aria-expanded": "false",
    "aria-keyshortcuts": "/",
    oninput,
    onkeydown,
    onblur: close,
  });
  addEventListener("keydown", (event) => {
    const typing = document.activeElement?.matches("input, textarea, select");
    if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    box.focus();
  });
  const hint = el("kbd", { "aria-hidden": "true" }, "/");
  return el("div", { class: "search", role: "search" }, box, hint, popup);
}
