import { getBytes } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { formatBytes } from "../lib/format.js";
import { actionButton, saveFile } from "./actions.js";
import { messageOf, noticeView } from "./states.js";

const SHOWN_BYTES = 64_000;

/**
 * The end of a run's log, fetched only while it is open. Call `refresh` with the log's length.
 * @param {string} runId @param {AbortSignal} signal
 * @param {boolean} open @param {(open: boolean) => void} onToggle
 */
export function runLogView(runId, signal, open, onToggle) {
  const path = `runs/${runId}/log`;
  const text = el("pre", { tabindex: 0, role: "log", "aria-label": "Log", "aria-live": "off" });
  const problem = el("div", { role: "alert" });
  const extent = el("span", { class: "muted" });
  const save = actionButton("Download log", problem, "The log was not saved.", () =>
    saveFile(`run-${runId}.log`, path),
  );
  const node = el(
    "details",
    { class: "card log", open, ontoggle: () => [onToggle(node.open), refresh(length)] },
    el("summary", {}, "Log"),
    text,
    el("div", { class: "heading" }, extent, save),
    problem,
  );
  let length = 0;
  let offset = 0;
  let shown = "";
  let cut = false;
  let fetching = Promise.resolve();

  async function fetchMore() {
    const from = Math.max(offset, length - SHOWN_BYTES);
    const bytes = from < length ? await getBytes(path, { offset: from }, signal) : null;
    if (bytes) {
      const following = text.scrollHeight - text.scrollTop - text.clientHeight < 4;
      const fresh = new TextDecoder().decode(bytes);
      if (from > offset || shown.length + fresh.length > 2 * SHOWN_BYTES) {
        const tail = from > offset ? fresh : (shown + fresh).slice(-SHOWN_BYTES);
        text.textContent = shown = tail.slice(tail.indexOf("\n") + 1) || tail;
        cut = true;
      } else {
        shown += fresh;
        text.append(fresh);
      }
      offset = from + bytes.byteLength;
      if (following) text.scrollTop = text.scrollHeight;
    }
    const whole = offset ? `All ${formatBytes(offset)}` : "Nothing has been logged";
    replace(extent, cut ? `Only the end of ${formatBytes(offset)} is shown` : whole);
    replace(problem);
  }

  /** @param {number} logBytes */
  function refresh(logBytes) {
    length = logBytes;
    if (!node.open || signal.aborted) return;
    fetching = fetching
      .then(fetchMore)
      .catch((error) =>
        replace(problem, noticeView("warn", "The log may be incomplete.", messageOf(error))),
      );
  }

  return { node, refresh };
}
