// A series' trend: its dates, its zoom and its branches.

import assert from "node:assert/strict";

import { browserTest, heading } from "./browser.mjs";
import { gemm, nightly } from "./history.mjs";
import { daysAgo, realResults } from "./real.mjs";

const runsListed = (page) => page.locator("td[data-title=Run]").allInnerTexts();
const dateOf = (time) =>
  new Date(time).toLocaleDateString("en-US", { dateStyle: "medium", timeZone: "UTC" });

/** A real shape's two impls, measured `count` times at one commit, the last an hour ago. */
function repeated(count, stepDays, factorOf = () => 1) {
  const shape = realResults("gdn_decode").slice(0, 2);
  return Array.from({ length: count }, (_, index) => count - 1 - index).flatMap((ago) =>
    shape.map(({ operator, impl, params, device, timing, commit, commit_time, median_ns }) => ({
      ...{ operator, impl, params, device, timing, commit, commit_time },
      time: daysAgo(ago * stepDays),
      median_ns: median_ns * factorOf(ago) * (1 + (ago % 5) / 5000),
      run_details: { suite: "nightly" },
    })),
  );
}

browserTest(
  "nightly runs of one commit are dated by when they ran",
  {},
  async ({ page, service, open }) => {
    await service.load(repeated(30, 1, (ago) => (ago <= 10 ? 1.5 : 1)));
    await open("/alerts");
    await page.locator(".alert").getByText("10 days ago").waitFor();

    await open("/series/1");
    await page
      .locator(".readout")
      .getByText(dateOf(daysAgo(0)))
      .waitFor();
    const changed = page.getByRole("group", { name: "Events" }).locator("td[data-title=Date]");
    assert.deepEqual(await changed.allInnerTexts(), [dateOf(daysAgo(10))]);
    await page.getByRole("link", { name: "7 days" }).click();
    await page.getByText(/^[78] points$/).waitFor();
    assert.equal(await changed.count(), 0);
    await page.getByRole("link", { name: "30 days" }).click();
    await changed.waitFor();
  },
);

browserTest(
  "a zoom restores thinned points, and an overlay covers the same runs",
  {},
  async ({ page, service, open }) => {
    await service.load(repeated(700, 0.05));
    await open("/series/1?with=2");
    await page.getByText(/^Showing \d+ of 700 points/).waitFor();
    const { x, y, width } = await page.locator(".plot.tall .u-over").boundingBox();
    await page.mouse.move(x + width * 0.4, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.6, y + 50, { steps: 2 });
    await page.mouse.up();
    await page.getByRole("link", { name: "Zoomed" }).waitFor();
    const zoom = new URLSearchParams(page.url().split("?")[1]);
    const [first, last] = ["first_run", "last_run"].map((end) => Number(zoom.get(end)));
    assert.ok(last - first > 100 && last - first < 180, page.url());
    assert.equal(await page.getByText(/^Showing/).count(), 0);
    await assert.rejects(service.api("series/1/points?last_run=701"), /there is no run 701/);

    for (const pressed of [true, false]) {
      await page.getByRole("button", { name: "tuned", pressed }).click();
      await page.getByRole("button", { name: "tuned", pressed: !pressed }).waitFor();
      await page.getByText(`15 of ${last - first + 1} points`).waitFor();
    }
    for (const [key, run] of Object.entries({ Home: first, End: last })) {
      await page.getByRole("group", { name: /Trend chart/ }).press(key);
      await page.locator(".readout").getByText(`run #${run}`).waitFor();
      assert.equal(await page.locator(".readout .figure").count(), 2);
    }
  },
);

browserTest(
  "a result's trend has its change points in a project on master",
  { settings: { projects: [{ name: "lib", repository: "/nowhere", default_branch: "master" }] } },
  async ({ page, service, open }) => {
    const history = nightly(gemm((m, ago) => m === 16 && ago < 8 && { factor: 1.5 }));
    await service.load(history.map((result) => ({ ...result, branch: "master" })));
    await open("/results/1");
    await page.getByRole("link", { name: "Trend" }).click();
    await page.getByRole("group", { name: "Events" }).getByText("regression").waitFor();
    await page.getByText("Latest,").waitFor();
  },
);

browserTest(
  "a series measured only on branches opens on the latest, and offers the others",
  {},
  async ({ page, service, open }) => {
    const onBranch = (result) => ({ ...result, branch: result.run < 3 ? "older" : "newer" });
    await service.load(realResults("grouped_gemm").map(onBranch));
    await open("/series/1");
    await page.getByText("branch newer").waitFor();
    assert.deepEqual(await runsListed(page), ["#3"]);
    await page.getByLabel("Branch").selectOption("older");
    await page.getByText("branch older").waitFor();
    assert.deepEqual(await runsListed(page), ["#2", "#1"]);

    await page.getByRole("link", { name: "grouped_gemm" }).click();
    await page.getByText("measured only on other branches").waitFor();
    await page.getByRole("link", { name: "tuned" }).first().click();
    await heading(page, "grouped_gemm tuned");
  },
);
