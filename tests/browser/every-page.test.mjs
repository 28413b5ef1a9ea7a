// What must hold on each page of the history.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";

import { assertAccessible, browserTest } from "./browser.mjs";
import { troubled } from "./history.mjs";
import { ROOT } from "./service.mjs";
import { MARKUP } from "./suites.mjs";

const CODE_BUDGET_BYTES = 200_000;

/** One address for each page, about the first series of the newest regression. */
async function addressesOf(service) {
  const [alert] = (await service.api("alerts?kind=regression")).items;
  const [{ operator, series, result }] = alert.worst;
  return [
    "/",
    `/operator?${new URLSearchParams({ name: operator })}`,
    `/series?${new URLSearchParams({ q: operator })}`,
    `/series/${series}?with=${series + 1}`,
    `/results/${result}`,
    "/compare",
    `/compare?base_run=${alert.last_good_run}&head_run=${alert.run}&change=regressed`,
    "/alerts?state=all",
    `/alerts/${alert.id}`,
  ];
}

/** The last page's heading is removed first, so that only the new page can end the wait. */
async function visit(page, open, address) {
  await page.evaluate(() => document.querySelector("h1")?.remove());
  await open(address);
  await page.locator("h1").waitFor();
  assert.doesNotMatch(await page.title(), /^(Error|Not found)/, address);
}

browserTest(
  "the demo's pages are labelled, accessible and fit, light and wide as well as dark and narrow",
  { options: ["--banner", "Generated"] },
  async ({ page, service, open }) => {
    const generate = ["-B", `${ROOT}/web/demo/history.py`, "25"];
    await service.load(execFileSync("python3", generate, { encoding: "utf8", maxBuffer: 1e8 }));
    await open(`token=${service.token}`);
    await page.getByRole("heading", { name: "2 cases broke in the last run" }).waitFor();
    await page.setViewportSize({ width: 1100, height: 800 });
    const operators = page.getByRole("group", { name: "Operators" });
    assert.equal(await operators.evaluate((table) => table.scrollWidth - table.clientWidth), 0);
    for (const width of [1280, 380]) {
      await page.setViewportSize({ width, height: 800 });
      if (width < 1280) await page.getByRole("button", { name: /dark theme/ }).click();
      for (const address of (await addressesOf(service)).reverse()) {
        await visit(page, open, address);
        assert.ok(await page.getByText("Generated", { exact: true }).isVisible());
        await assertAccessible(page);
        const taken = await page.evaluate(() => document.documentElement.scrollWidth);
        assert.ok(taken <= width, `${address} is ${taken} wide`);
      }
    }
    await page.getByRole("combobox", { name: "Find a series" }).fill("gemm");
    await page.getByRole("option", { name: "All matches" }).waitFor();
    await assertAccessible(page);
  },
);

browserTest(
  "a name that looks like markup is text everywhere",
  {},
  async ({ page, service, open }) => {
    const results = troubled().map((result) => ({
      ...result,
      ...Object.fromEntries(["operator", "device", "timing"].map((key) => [key, MARKUP])),
      impl: MARKUP + result.impl,
      baseline: MARKUP + result.baseline,
      params: { [MARKUP]: MARKUP + result.params.m },
      commit: MARKUP + result.commit,
      run_details: { suite: MARKUP, subject: MARKUP, author: MARKUP },
      kernels: [{ ...result.kernels[0], name: MARKUP }],
      software: { [MARKUP]: MARKUP + result.software.driver },
      rules: [MARKUP],
      repeat_command: MARKUP,
    }));
    await service.load(results);
    await service.api("notes", { text: MARKUP });
    for (const address of await addressesOf(service)) {
      await visit(page, open, address);
      assert.ok((await page.innerText("main")).includes(MARKUP), address);
      assert.equal(await page.locator("main img").count(), 0, address);
    }
    await page.getByRole("combobox", { name: "Find a series" }).fill("onerror");
    await page.getByRole("option", { name: MARKUP }).first().waitFor();
    assert.equal(await page.locator(".popup img").count(), 0);
  },
);

browserTest(
  "scripts and styles come from the service alone, and are under 200 KB gzipped",
  {},
  async ({ page, service, open, t }) => {
    const responses = [];
    page.on("response", (response) => responses.push(response));
    await open("/");
    await page.getByText("No results yet").waitFor();
    assert.ok(responses.every((response) => response.url().startsWith(`${service.url}/`)));
    const code = responses.filter((response) => /\.(js|css)$/.test(response.url()));
    const bodies = await Promise.all(code.map((response) => response.body()));
    const bytes = bodies.reduce((sum, body) => sum + gzipSync(body).length, 0);
    t.diagnostic(`${code.length} files, ${Math.round(bytes / 1000)} KB gzipped`);
    assert.ok(code.some((response) => response.url().includes("uPlot")));
    assert.ok(bytes < CODE_BUDGET_BYTES, `${bytes} bytes`);
  },
);

browserTest("every tab is in sight at any width", {}, async ({ page, service, open }) => {
  await open(`token=${service.token}`);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  for (const width of [1280, 1100, 980, 600, 480, 390, 320]) {
    await page.setViewportSize({ width, height: 800 });
    const hidden = await page.locator(".bar nav a").evaluateAll((tabs) =>
      tabs
        .filter((tab) => {
          const { right, top, height } = tab.getBoundingClientRect();
          return document.elementFromPoint(right - 2, top + height / 2) !== tab;
        })
        .map((tab) => tab.textContent),
    );
    assert.deepEqual(hidden, [], `at ${width} px`);
  }
});
