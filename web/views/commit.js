import { commitPages } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { formatCommit } from "../lib/format.js";

/** It links to the repository where the service knows its address. @param {Commit} source */
export function commitView({ project, commit, branch }) {
  const prefix = /^[0-9a-f]{7,}$/.test(commit ?? "") && commitPages.get(project);
  const code = el("code", { title: commit }, formatCommit(commit));
  return [
    prefix ? el("a", { href: prefix + commit, rel: "noreferrer" }, code) : code,
    branch && el("span", { class: "muted" }, ` on ${branch}`),
  ];
}

/** @param {Commit} source */
export const describedCommitView = (source) =>
  source.commit &&
  el(
    "span",
    { class: "commit" },
    commitView(source),
    source.subject && ` ${source.subject}`,
    source.author && el("span", { class: "muted" }, ` by ${source.author}`),
  );

export const notCheckedOutView = () => el("span", { class: "muted" }, "not checked out");

/** A run's commit and branch are known only once it is checked out. @param {Run} run */
export const runCommitView = (run) =>
  !run.commit && run.jobs.some(({ stage }) => stage === "checkout")
    ? notCheckedOutView()
    : commitView(run);
