import { el } from "../lib/dom.js";
import { formatCommit } from "../lib/format.js";

/** It links to the repository where the service knows its address. @param {Commit} source */
export function commitView({ commit, commit_url, branch }) {
  const code = el("code", { title: commit }, formatCommit(commit));
  return [
    /^https?:\/\//.test(commit_url ?? "")
      ? el("a", { href: commit_url, rel: "noreferrer" }, code)
      : code,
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
