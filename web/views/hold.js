// Lending a device out.

import { post } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { formatDateTime } from "../lib/format.js";
import { fieldView } from "./layout.js";
import { failureNotice } from "./states.js";

/** @param {Device} device @param {"hold" | "release"} action @param {object} [body] */
export const postToDevice = ({ id }, action, body) =>
  post(`devices/${encodeURIComponent(id)}/${action}`, body);

/** It lives apart from the devices, so that what is typed survives their being redrawn. */
export function holdDialog() {
  const node = el("dialog", { class: "card hold", "aria-label": "Hold a device" });

  /** @param {Device} device */
  function open(device) {
    const { hold } = device;
    const duration = el("input", {
      value: hold ? null : "2h",
      placeholder: hold && "Same end",
      required: !hold,
      size: 8,
      autocomplete: "off",
    });
    const reason = el("input", { maxlength: 250, size: 28, value: hold?.reason });
    const problem = el("div", { role: "alert", class: "whole" });
    const failure = hold ? "The hold was not changed." : "It is not held.";
    /** @param {SubmitEvent} event */
    async function onsubmit(event) {
      event.preventDefault();
      const body = {
        for: duration.value.trim() || undefined,
        reason: reason.value.trim() || undefined,
      };
      await postToDevice(device, "hold", body).then(
        () => node.close(),
        (error) => replace(problem, failureNotice(failure, error)),
      );
    }
    const buttons = el(
      "div",
      { class: "row whole" },
      el("button", { class: "primary" }, hold ? "Change hold" : "Hold device"),
      el("button", { type: "button", onclick: () => node.close() }, "Close"),
    );
    const fields = [fieldView("For (90m, 2h, 3d)", duration), fieldView("Reason", reason)];
    replace(
      node,
      el("h2", {}, `Hold ${device.id}`),
      el(
        "p",
        { class: "muted" },
        hold
          ? `It is held until ${formatDateTime(hold.until)}. A new duration counts from now.`
          : "A running job pauses after its current case, and resumes later.",
      ),
      el("form", { onsubmit }, fields, problem, buttons),
    );
    node.showModal();
  }

  return { node, open };
}
