import { post } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { canWrite, session } from "../lib/session.js";
import { fieldView } from "./layout.js";
import { messageOf, noticeView, signInLink } from "./states.js";

/** @param {string} value @param {string} text */
const option = (value, text, selected = false) => el("option", { value, selected }, text);

/** @param {Device[]} devices */
function deviceOptions(devices) {
  const gpus = devices.some((device) => device.kind === "cuda");
  return [
    option("", gpus ? "Each GPU model" : "The CPU"),
    ...(devices.length > 1 ? devices.map(({ id, model }) => option(id, `${model} (${id})`)) : []),
  ];
}

/** @param {Suite[]} suites @param {Device[]} devices */
export function runFormView(suites, devices) {
  if (!session.who) return el("p", { class: "muted" }, signInLink(), " to start a run.");
  if (!canWrite()) return el("p", { class: "muted" }, "This token can read, but not start runs.");
  const usable = suites.filter(({ error }) => !error);
  if (usable.length === 0) return el("p", { class: "muted" }, "There is no suite to run.");

  const names = usable.map(({ name }, index) => option(String(index), name, name === "smoke"));
  const suite = el("select", {}, names);
  const device = el("select", {}, deviceOptions(devices));
  const filter = el("input", { placeholder: "All cases", autocomplete: "off", size: 14 });
  const start = el("button", { class: "primary" }, "Start run");
  const problem = el("div", { role: "alert", class: "whole" });

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    start.disabled = true;
    const { name, project } = usable[Number(suite.value)];
    try {
      /** @type {Run} */
      const run = await post("runs", {
        suite: name,
        project,
        device: device.value || undefined,
        filter: filter.value.trim() || undefined,
      });
      navigate(`/runs/${run.id}`);
    } catch (error) {
      replace(problem, noticeView("bad", "The run was not started.", messageOf(error)));
      start.disabled = false;
    }
  }

  const fields = [fieldView("Suite", suite), fieldView("Device", device)];
  return el("form", { onsubmit }, fields, fieldView("Filter", filter), start, problem);
}
