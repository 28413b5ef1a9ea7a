// What must survive a change of page or tab, and where links between runs lead.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { browserTest, rowOf } from "./browser.mjs";
import { daysAgo, realResults } from "./real.mjs";
import { suites } from "./suites.mjs";

browserTest(
  "the run before is the earlier commit's, whenever it was measured",
  { suites },
  async ({ page, service, open }) => {
    // The third run measures a commit that lies between the first two.
    const ages = { 1: 30, 2: 10, 3: 20 };
    const dated = (result) => ({
      ...result,
      commit: String(result.run).repeat(40),
      commit_time: daysAgo(ages[result.run]),
    });
    const results = realResults("grouped_gemm").map(dated);
    const elsewhere = { ...results[0], run_uuid: undefined, device: "Other", time: daysAgo(0) };
    await service.load([...results, elsewhere]);
    for (const suite of ["quick", "starved", "quick"]) await service.run(suite);
    await open("/compare");
    await rowOf(page, "#7 quick").waitFor();
    assert.deepEqual(await page.locator("td[data-title='The run before']").allInnerTexts(), [
      "Compare with #5",
      "",
      "",
      "",
      "Compare with #1",
      "Compare with #3",
      "",
    ]);
    await open("/runs/3");
    await page.getByRole("link", { name: "Compare with #1" }).waitFor();
  },
);

browserTest(
  "a download and a tab take in a filter that was just typed",
  {},
  async ({ page, service, open }) => {
    await service.load(realResults());
    await open("/compare?base_run=1&head_run=2");
    const filter = page.getByLabel("Filter");
    // The press lasts longer than the filtered page takes to load.
    const slowly = { delay: 400 };
    await filter.fill("grouped_gemm groups=128");
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download CSV" }).click(slowly);
    const csv = await readFile(await (await download).path(), "utf8");
    assert.equal(csv.trim().split("\n").length, 2);

    await page.getByText("1 case, worst first").waitFor();
    await filter.fill("rms_norm");
    await page.getByRole("link", { name: /^unchanged/ }).click(slowly);
    await page.locator("a[aria-current]", { hasText: "unchanged" }).waitFor();
    assert.equal(await filter.inputValue(), "rms_norm");
    assert.equal(await rowOf(page, "grouped_gemm").count(), 0);
  },
);

browserTest(
  "a form keeps its text and choices over tabs and pages, and the next page starts at its top",
  { suites },
  async ({ page, service, open }) => {
    const [result] = realResults();
    const copy = (ago) => ({ ...result, run_uuid: undefined, time: daysAgo(ago) });
    await service.load(Array.from({ length: 120 }, (_, ago) => copy(ago)));
    await open(`token=${service.token}`);
    await page.getByRole("button", { name: "Sign out" }).waitFor();
    await open("/runs");
    const form = page.getByRole("form", { name: "Start a run" });
    await form.getByLabel("Suite").selectOption("starved");
    await form.getByLabel("Filter").fill("spin");
    await page.getByRole("link", { name: "Done", exact: true }).click();
    await page.locator("a[aria-current]", { hasText: "Done" }).waitFor();
    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByRole("link", { name: "First page" }).waitFor();
    assert.equal(await form.getByLabel("Suite").inputValue(), "starved");
    assert.equal(await form.getByLabel("Filter").inputValue(), "spin");
    assert.ok((await page.locator("tbody").first().boundingBox()).y >= 0);
  },
);
