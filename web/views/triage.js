// Setting an alert's state and note, while somebody else may be doing the same.

import { get, write } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { canWrite } from "../lib/session.js";
import { actionButton } from "./actions.js";
import { fieldView } from "./layout.js";
import { noticeView, signInLink } from "./states.js";
import { ageView } from "./time.js";

/** State, button, and what it means. @type {[AlertState, string, string][]} */
const VERDICTS = [
  ["acknowledged", "Acknowledge", "It is real, and someone is on it"],
  ["expected", "Expected", "It was meant, or is accepted"],
  ["invalid", "Invalid", "It is a false alarm"],
  ["open", "Reopen", "It needs attention again"],
];

/** @param {Alert} alert @param {import("../lib/dom.js").Child[]} content */
function cardView({ triaged_by, triaged_time }, ...content) {
  const last = triaged_time && ["Triaged by ", triaged_by, ", ", ageView(triaged_time)];
  const heading = [el("h2", {}, "Triage"), el("small", { class: "muted" }, last)];
  return el(
    "section",
    { class: "card padded" },
    el("div", { class: "heading" }, heading),
    ...content,
  );
}

/** @param {Alert} alert */
const readOnlyView = (alert) =>
  cardView(
    alert,
    alert.note && el("p", { class: "quote" }, alert.note),
    el("p", { class: "muted" }, signInLink(), " with a token that can write to triage it."),
  );

/**
 * Gives the view of an alert's triage. Its text box is made once, so that a draft survives redraws.
 * @returns {(alert: Alert) => HTMLElement}
 */
export function makeTriageView() {
  if (!canWrite()) return readOnlyView;
  const text = el("textarea", { name: "note", rows: 3, maxlength: 10_000 });
  const [rival, problem] = [el("div", { role: "status" }), el("div", { role: "alert" })];
  /** The stored note that the draft would replace, as far as its author knows. */
  let known = "";
  const hasDraft = () => text.value !== text.defaultValue;

  /** @param {Alert} alert */
  function showNote({ note = "" }) {
    if (hasDraft()) {
      const headline = "The note was changed while you wrote yours.";
      if (note !== known)
        replace(
          rival,
          noticeView("warn", headline, note ? `It now says: ${note}` : "It was removed."),
        );
      return;
    }
    known = text.value = note;
    text.defaultValue = text.value; // with line ends as the box has them
    replace(rival);
  }

  /** Sends only what this person changed. @param {Alert} alert @param {AlertState} [state] */
  async function save(alert, state) {
    const path = `alerts/${alert.id}`;
    const draft = hasDraft() && { note: text.value, if_note: known };
    if (!state && !draft) return;
    try {
      await write("PATCH", path, { ...(state && { state, if_state: alert.state }), ...draft });
    } catch (error) {
      /** Once the other note has been shown, saving again replaces it. @type {Alert} */
      const now = await get(path).catch(() => alert);
      showNote(now);
      known = now.note ?? "";
      throw error;
    }
    if (draft) text.defaultValue = known = draft.note;
  }

  return (alert) => {
    showNote(alert);
    // Every button keeps its place, so that none slides under the pointer when the state changes.
    const buttons = VERDICTS.map(([state, label, title]) => {
      const button = actionButton(label, problem, "That was not saved.", () => save(alert, state));
      const ended =
        alert.resolution !== undefined && (state === "open" || state === "acknowledged");
      return Object.assign(button, { title, disabled: state === alert.state || ended });
    });
    const saveNote = actionButton("Save note", problem, "That was not saved.", () => save(alert));
    return cardView(
      alert,
      fieldView("Note", text),
      rival,
      el("div", { class: "row" }, buttons, saveNote),
      problem,
    );
  };
}
