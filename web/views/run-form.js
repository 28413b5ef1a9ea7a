import { postOnce } from "../lib/api.js";
import { el, replace } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { canWrite, session } from "../lib/session.js";
import { noDevicesView } from "./devices.js";
import { fieldView, selectView } from "./layout.js";
import { failureNotice, signInLink } from "./states.js";

/** @typedef {{ nodes: Node[], values: () => object }} Fields */

/** @param {string} placeholder */
const textInput = (placeholder, size = 14) =>
  el("input", { placeholder, size, autocomplete: "off", spellcheck: "false" });

/** @param {HTMLInputElement | HTMLSelectElement} control */
const valueOf = (control) => control.value.trim() || undefined;

/** @param {Device[]} devices @returns {[string, string][]} */
function deviceOptions(devices) {
  const usual = devices.some(({ kind }) => kind === "cuda") ? "Each GPU model" : "The CPU";
  if (devices.length < 2) return [["", usual]];
  const models = devices.map(({ model }) => model);
  const repeated = new Set(models.filter((model, at) => models.indexOf(model) !== at));
  return /** @type {[string, string][]} */ ([
    ["", usual],
    ...[...repeated].map((model) => [model, `Any ${model}`]),
    ...devices.map(({ id, model }) => [id, `${model} (${id})`]),
    ["all", "Every device"],
  ]);
}

/** @param {Suite[]} suites @returns {Fields} */
function builtinFields(suites) {
  const options = suites.map(({ name, error, description }) =>
    el(
      "option",
      { value: name, title: error ?? description, disabled: Boolean(error) },
      error ? `${name} (broken)` : name,
    ),
  );
  const suite = el("select", { required: true }, options);
  if (suites.some(({ name, error }) => name === "smoke" && !error)) suite.value = "smoke";
  return { nodes: [fieldView("Suite", suite)], values: () => ({ suite: suite.value }) };
}

/** Its suites change with its commits, so any name may be typed. @param {Project} project @returns {Fields} */
function projectFields({ suites }) {
  const list = "project-suites";
  const suite = el("input", { list, size: 14, required: true, value: suites[0] ?? "smoke" });
  const known = el(
    "datalist",
    { id: list },
    suites.map((value) => el("option", { value })),
  );
  const [branch, commit, base] = ["The default", "Its tip", "None"].map((hint) =>
    textInput(hint, 11),
  );
  const controls = { Suite: suite, Branch: branch, Commit: commit, Base: base };
  return {
    nodes: [...Object.entries(controls).map(([text, input]) => fieldView(text, input)), known],
    values: () =>
      Object.fromEntries(
        Object.entries(controls).map(([text, input]) => [text.toLowerCase(), valueOf(input)]),
      ),
  };
}

/** @param {Suite[]} suites @param {Device[]} devices @param {Project[]} projects */
export function runFormView(suites, devices, projects = []) {
  if (devices.length === 0) return noDevicesView();
  if (!session.who) return el("p", { class: "muted" }, signInLink(), " to start a run.");
  if (!canWrite()) return el("p", { class: "muted" }, "This token can read, but not start runs.");
  if (projects.length < 2 && suites.every(({ error }) => error))
    return el("p", { class: "muted" }, "There is no suite to run. Put one in the suites folder.");

  let what = builtinFields(suites);
  const whatNodes = el("div", { class: "inline" }, what.nodes);
  const project = selectView(
    projects.map(({ name }) => [name, name]),
    "builtin",
    (chosen) => {
      const found = projects.find(({ name }) => name === chosen && name !== "builtin");
      what = found ? projectFields(found) : builtinFields(suites);
      replace(whatNodes, what.nodes);
    },
  );
  const device = selectView(deviceOptions(devices), "");
  const filter = textInput("All cases", 20);
  filter.title = "Words that a case must match, such as impl=tuned batch=16";
  const start = el("button", { class: "primary" }, "Start run");
  const problem = el("div", { role: "alert", class: "whole" });

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    start.disabled = true;
    const rest = { project: valueOf(project), device: valueOf(device), filter: valueOf(filter) };
    try {
      /** @type {Run} */
      const run = await postOnce("runs", { ...what.values(), ...rest });
      navigate(`/runs/${run.id}`);
    } catch (error) {
      const advice = "Press Start run again: the same run is not started twice.";
      replace(problem, failureNotice("The run was not started.", error, advice));
      start.disabled = false;
    }
  }

  return el(
    "form",
    { class: "run-form", "aria-label": "Start a run", onsubmit },
    projects.length > 1 && fieldView("Project", project),
    whatNodes,
    fieldView("Device", device),
    fieldView("Filter", filter),
    start,
    problem,
  );
}
