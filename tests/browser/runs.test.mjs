import assert from "node:assert/strict";

import { formatTime } from "../../web/lib/format.js";
import { browserTest, heading, rowOf } from "./browser.mjs";
import { MARKUP, suites } from "./suites.mjs";

async function startRun(page, suite) {
  await page.getByLabel("Suite").selectOption({ label: suite });
  await page.getByRole("button", { name: "Start run" }).click();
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
  "a run shows its progress while it lasts, and can be cancelled",
  { suites },
  async ({ page, service, open }) => {
    await open(`token=${service.token}`);
    await startRun(page, "endless");
    await rowOf(page, "faulty hang")
      .getByText(/^[1-9] of \d$/)
      .waitFor();
    await page.getByRole("heading", { name: "spin", exact: true }).waitFor();
    await page.getByRole("button", { name: "Cancel run" }).click();
    await heading(page, /endless cancelled/);
    await rowOf(page, "skipped: cancelled").waitFor();
  },
);
