// A part of a page that keeps itself up to date, and says so when it cannot.

import { el, replace } from "../lib/dom.js";
import { messageOf, noticeView } from "./states.js";

export const BUSY_POLL_MS = 700;
export const IDLE_POLL_MS = 5000;

/** Ends early when the page is left. @param {number} ms @param {AbortSignal} signal */
function pause(ms, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(end, ms);
    signal.addEventListener("abort", end);
    function end() {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve(undefined);
    }
  });
}

/**
 * The first load is the caller's to fail on. After that the last good data stays, under a warning.
 * @template Data
 * @param {object} source
 * @param {AbortSignal} source.signal
 * @param {() => Promise<Data>} source.load
 * @param {(data: Data) => import("../lib/dom.js").Child} source.render called when the data changes
 * @param {(data: Data) => number | null} source.nextPollMs null once the data is final
 */
export async function liveView({ signal, load, render, nextPollMs }) {
  let data = await load();
  const warning = el("div", { role: "status" });
  const content = el("div", { class: "stack" }, render(data));

  async function refresh() {
    const fresh = await load();
    // Redrawing under a pressed button would lose the click or the drag.
    if (content.matches(":active")) return;
    if (JSON.stringify(fresh) !== JSON.stringify(data)) replace(content, render(fresh));
    data = fresh;
    replace(warning);
  }

  async function follow() {
    for (let ms = nextPollMs(data); ms !== null; ms = nextPollMs(data)) {
      await pause(ms, signal);
      if (signal.aborted) return;
      if (document.hidden) continue;
      await refresh().catch((error) => {
        if (signal.aborted || warning.firstChild) return;
        const cause = `${messageOf(error)} Trying again…`;
        replace(warning, noticeView("warn", "This may be out of date.", cause));
      });
    }
  }

  follow();
  return el("div", { class: "stack" }, warning, content);
}
