import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { formatTime } from "../../web/lib/format.js";
import { assertAccessible, browserTest, heading, rowOf } from "./browser.mjs";
import { MARKUP, suites } from "./suites.mjs";

const spins = { operator: "spin", params: { ns: [1000, 2000, 3000] } };
const stalling = { benchmarks: [spins, { operator: "faulty", impls: ["hang"], timeout_s: 600 }] };

const button = (page, name) => page.getByRole("button", { name, exact: true });

/** A repository with one suite, whose build prints `lines` lines. */
function makeProject(lines) {
  const repository = mkdtempSync(join(tmpdir(), "kbenchd-project-"));
  after(() => rmSync(repository, { recursive: true }));
  mkdirSync(join(repository, "suites"));
  const build = `seq -f 'line %g of a build that has a great deal to say' ${lines}`;
  writeFileSync(join(repository, "kbench.json"), JSON.stringify({ build }));
  writeFileSync(
    join(repository, "suites/own.json"),
    JSON.stringify({ name: "own", ...suites.quick }),
  );
  const who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  const git = (...args) => execFileSync("git", ["-C", repository, ...who, ...args]);
  git("init", "-qb", "main");
  git("add", ".");
  git("commit", "-qm", MARKUP);
  git("branch", "faster");
  return { name: "mylib", repository };
}

browserTest(
  "a run shows wrong answers, crashes and skips for what they are",
  { suites },
  async ({ page, service, open }) => {
    const results = await service.run("mixed", { commit: "9f1c2ab" });
    const wrong = results.find(({ impl }) => impl === "wrong");
    await open(`/runs/${wrong.run}`);
    assert.equal(
      await rowOf(page, "mismatch").locator("s").innerText(),
      formatTime(wrong.median_ns),
    );
    assert.doesNotMatch(
      await rowOf(page, "error: crash").locator("tr").first().innerText(),
      /\d [nµm]?s/,
    );
    const skip = await rowOf(page, "skipped: memory").first().innerText();
    assert.match(skip, /Needs 900 TB; [\d.]+ [MGT]B free/);
    assert.ok(skip.includes(MARKUP));
    assert.equal(await page.locator("main img").count(), 0);

    await page.getByRole("link", { name: "Failed or error 2" }).click();
    await rowOf(page, "skipped: memory").first().waitFor({ state: "detached" });
    assert.equal(await page.locator("tbody").count(), 2);
  },
);

browserTest(
  "a run is started, watched with its log and time left, cancelled, saved and deleted",
  { suites: { ...suites, stalling }, expectedErrors: /status of 400/ },
  async ({ page, service, open }) => {
    await open(`token=${service.token}`);
    await page.getByRole("link", { name: "Runs", exact: true }).click();
    await page.getByLabel("Suite").selectOption("stalling");
    await page.getByLabel("Filter").fill("nothing-like-it");
    await button(page, "Start run").click();
    await page.getByText(/The run was not started.*nothing-like-it/).waitFor();
    await page.getByLabel("Filter").fill("");
    await button(page, "Start run").click();

    await page.getByText("Log", { exact: true }).click();
    await page.getByText("3 of 4 cases").waitFor();
    await page.getByText(/about \d+ (s|min) left/).waitFor();
    await rowOf(page, "faulty hang").waitFor();
    await page.getByRole("log").getByText("[3/4]").waitFor();
    await assertAccessible(page);

    await button(page, "Cancel run").click();
    await heading(page, /stalling cancelled/);
    await rowOf(page, "skipped: cancelled").waitFor();
    assert.equal(await rowOf(page, "ns=").count(), 3);
    const [saved] = await Promise.all([page.waitForEvent("download"), button(page, "CSV").click()]);
    assert.equal((await readFile(await saved.path(), "utf8")).trim().split("\n").length, 5);

    await button(page, "Delete…").click(); // a dialog with no listener is dismissed
    assert.equal((await service.api("runs")).items.length, 1);
    page.once("dialog", (dialog) => dialog.accept());
    await button(page, "Delete…").click();
    await page.getByText("No runs yet").waitFor();
  },
);

browserTest(
  "a project's branch is run from the form, and only the end of a long log is fetched",
  { suites, settings: { projects: [makeProject(20_000)] } },
  async ({ page, service, open }) => {
    await open(`token=${service.token}`);
    await open("/runs");
    await page.getByLabel("Project").selectOption("mylib");
    await page.getByLabel("Suite").fill("own");
    await page.getByLabel("Branch").fill("faster");
    await button(page, "Start run").click();
    await heading(page, /mylib \/ own done/);
    await page.getByText("on faster").waitFor();
    await page.getByText(MARKUP).waitFor();

    const [log] = await Promise.all([
      page.waitForResponse(/\/log/),
      page.getByText("Log", { exact: true }).click(),
    ]);
    await page.getByText(/Only the end of/).waitFor();
    assert.ok((await log.body()).length < 100_000);
    assert.match(await page.getByRole("log").innerText(), /^line \d+ of.*line 20000 of/s);
    await page.reload();
    await page.getByRole("log").getByText("is done").waitFor();
  },
);

browserTest(
  "the list of runs is narrowed by its address, and Back undoes that",
  { suites },
  async ({ page, service, open }) => {
    await service.run("quick", { branch: MARKUP.replaceAll(" ", "/") });
    await service.run("starved");
    await open("/runs");
    await page.getByLabel("Value").fill("starved");
    await page.keyboard.press("Enter");
    await rowOf(page, "quick").waitFor({ state: "detached" });
    await page.getByRole("link", { name: "Failed", exact: true }).click();
    await page.getByText("No run matches").waitFor();
    assert.match(page.url(), /state=failed&suite=starved/);
    await page.goBack();
    await page.getByRole("link", { name: "suite: starved" }).click();
    await rowOf(page, "<img/src=x").waitFor();
    assert.equal(await page.locator("main img").count(), 0);
  },
);

browserTest(
  "a run with 10,000 results is paged and searched within the budget",
  {},
  async ({ page, service, open }) => {
    const kernels = [{ kind: "kernel", name: "long_template_name_".repeat(300) }];
    const results = Array.from({ length: 10_000 }, (_, n) => ({
      operator: "gemm",
      impl: "tuned",
      params: { n },
      median_ns: 1000 + n,
      verdict: n === 9876 ? "mismatch" : "pass",
      kernels: n < 200 ? kernels : undefined,
    }));
    const rate = { operator: "copy", metric: "rate", value: 3.9, unit: "TB/s", better: "higher" };
    await service.api("imports", [rate, ...results].map((one) => JSON.stringify(one)).join("\n"));
    await open("/runs/1");
    await rowOf(page, "3.90 TB/s").waitFor();
    const sizes = await page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .filter(({ name }) => name.includes("/api/"))
        .map(({ decodedBodySize }) => decodedBodySize),
    );
    const bytes = sizes.reduce((sum, size) => sum + size);
    assert.ok(bytes > 10_000 && bytes < 500_000 && sizes.length < 10, String(sizes));
    assert.equal(await page.locator("tbody").count(), 100);

    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByText("n=99", { exact: true }).waitFor();
    await page.getByRole("link", { name: "Failed or error 1" }).click();
    await rowOf(page, "mismatch").waitFor();
    await page.getByRole("link", { name: "All 10,001" }).click();
    await page.getByRole("link", { name: "Next page" }).waitFor();
    await page.getByRole("main").getByLabel("Find").fill("777");
    await page.keyboard.press("Enter");
    await page.getByText("n=7779").waitFor();
    assert.equal(await page.locator("tbody").count(), 19); // 777x and x777
  },
);
