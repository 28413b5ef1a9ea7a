import { el } from "../lib/dom.js";
import { formatCommit } from "../lib/format.js";

/** @param {{ commit?: string, branch?: string }} source */
export const commitView = ({ commit, branch }) => [
  el("code", { title: commit }, formatCommit(commit)),
  branch && el("span", { class: "muted" }, ` on ${branch}`),
];
