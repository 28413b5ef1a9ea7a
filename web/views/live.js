// A part of a page that keeps itself up to date, and says so when it cannot.

import { eventWaiter, pause } from "../events.js";
import { el, replace } from "../lib/dom.js";
import { messageOf, noticeView } from "./states.js";

export const BUSY_POLL_MS = 700;
export const IDLE_POLL_MS = 5000;
const SLOW_LOAD_MS = 8000;

/**
 * The first load is the caller's to fail on. After that the last good data stays, under a warning.
 * @template Data
 * @param {object} source
 * @param {AbortSignal} source.signal
 * @param {() => Promise<Data>} source.load
 * @param {(data: Data) => import("../lib/dom.js").Child} source.render called when the data changes
 * @param {(data: Data) => number | null} source.nextPollMs null once the data is final
 * @param {import("../events.js").EventName[]} [source.events] load after these, and poll less
 * @param {number} [source.onlyRun] pass over the events of other runs
 */
export async function liveView({ signal, load, render, nextPollMs, events, onlyRun }) {
  /** @type {(ms: number) => Promise<unknown>} */
  const wait = events ? eventWaiter(signal, events, onlyRun) : (ms) => pause(ms, signal);
  let data = await load();
  const warning = el("div", { role: "status" });
  const content = el("div", { class: "stack" }, render(data));

  /** @param {string} cause */
  function warn(cause) {
    if (!signal.aborted && !warning.firstChild)
      replace(warning, noticeView("warn", "This may be out of date.", cause));
  }

  /** A control that was made once loses the focus as `render` moves it. @param {Data} fresh */
  function redraw(fresh) {
    const focused = document.activeElement;
    replace(content, render(fresh));
    if (focused instanceof HTMLElement && content.contains(focused))
      focused.focus({ preventScroll: true });
  }

  async function refresh() {
    const slow = setTimeout(warn, SLOW_LOAD_MS, "The service is slow to answer.");
    const fresh = await load().finally(() => clearTimeout(slow));
    // Redrawing under a pressed button would lose the click or the drag.
    if (content.matches(":active")) return;
    if (JSON.stringify(fresh) !== JSON.stringify(data)) redraw(fresh);
    data = fresh;
    replace(warning);
  }

  async function follow() {
    for (let ms = nextPollMs(data); ms !== null; ms = nextPollMs(data)) {
      await wait(ms);
      if (signal.aborted) return;
      if (document.hidden) continue;
      await refresh().catch((error) => warn(`${messageOf(error)} Trying again…`));
    }
  }

  follow();
  return el("div", { class: "stack" }, warning, content);
}
