import { getBytes } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { messageOf, noticeView } from "./states.js";

/**
 * A run's log, fetched only while it is open. Call `refresh` when there may be more.
 * @param {string} runId @param {AbortSignal} signal
 */
export function runLogView(runId, signal) {
  const text = el("pre", { tabindex: 0, role: "log", "aria-label": "Log" });
  const problem = el("div", { role: "alert" });
  const summary = el("summary", {}, "Log");
  const node = el("details", { class: "card", ontoggle: refresh }, summary, problem, text);
  // One decoder for all the pieces, since a piece may end inside a character.
  const decoder = new TextDecoder();
  let offset = 0;
  let fetching = Promise.resolve();

  async function fetchMore() {
    try {
      const bytes = await getBytes(`runs/${runId}/log`, { offset }, signal);
      const following = text.scrollHeight - text.scrollTop - text.clientHeight < 4;
      offset += bytes.byteLength;
      text.append(decoder.decode(bytes, { stream: true }));
      if (following) text.scrollTop = text.scrollHeight;
      replace(problem);
    } catch (error) {
      replace(problem, noticeView("warn", "The log may be incomplete.", messageOf(error)));
    }
  }

  function refresh() {
    if (node.open) fetching = fetching.then(fetchMore);
  }

  return { node, refresh };
}
