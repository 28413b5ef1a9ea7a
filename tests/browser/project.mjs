// A git project whose commits report whatever figures a test wants, through a script.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";

const REPORT = `for file in times/*; do
  echo '{"operator": "'\${file#times/}'", "median_ns": '$(sh $file)'}' >> "$KBENCH_RESULTS"
done`;

/** Files that make each operator take this long. A shell expands the values. */
export const times = (ns) =>
  Object.fromEntries(Object.entries(ns).map(([name, value]) => [`times/${name}`, `echo ${value}`]));

/** In its suite `s`, `alpha` takes 1000 ns and `beta` 2000 ns. It builds unless `broken` has text. */
export function scriptedProject() {
  const repository = mkdtempSync(join(tmpdir(), "kbenchd-project-"));
  after(() => rmSync(repository, { recursive: true }));
  const who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  const git = (...args) =>
    execFileSync("git", ["-C", repository, ...who, ...args], { encoding: "utf8" }).trim();

  /** Commits on `main`, or on a new branch from `parent`, and gives the hash. */
  function commit(subject, files, branch, parent = "main") {
    if (branch) git("checkout", "-qb", branch, parent);
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(repository, name)), { recursive: true });
      writeFileSync(join(repository, name), typeof text === "string" ? text : JSON.stringify(text));
    }
    git("add", ".");
    git("commit", "-qm", subject);
    const hash = git("rev-parse", "HEAD");
    git("checkout", "-q", "main");
    return hash;
  }

  git("init", "-qb", "main");
  commit("Start", {
    "kbench.json": { build: "if [ -s broken ]; then cat broken; exit 1; fi" },
    "suites/s.json": { benchmarks: [{ name: "report", command: ["sh", "-c", REPORT] }] },
    ...times({ alpha: 1000, beta: 2000 }),
  });
  return { settings: { name: "lib", repository }, commit };
}
