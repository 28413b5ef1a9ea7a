// What the pages ask for when the service has 10,000 series. Here only those that a page shows
// have their 1,000 points; `make bench BENCH=dashboard` gives every series as many.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { browserTest } from "./browser.mjs";
import { ROOT } from "./service.mjs";

const POINTS = 1000;
const BUDGET_BYTES = 500_000;
const MAX_REQUESTS = 15;
const database = process.env.KBENCHD_DATABASE;

const shownHistory = () =>
  execFileSync("python3", ["-m", "support.large_history"], {
    cwd: join(ROOT, "tests"),
    encoding: "utf8",
    maxBuffer: 1e8,
  });

browserTest(
  "with 10,000 series no page asks for over 500 KB, or makes a request for each row",
  { database },
  async ({ page, service, open, t }) => {
    if (!database) await service.load(shownHistory());
    const { items: alerts } = await service.api("alerts");
    const [alert] = alerts.sort((a, b) => b.series_count - a.series_count);
    const [head, base] = (await service.api("runs?limit=2")).items;
    const { summary } = await service.api("series/1");
    assert.equal(summary.points, POINTS);
    const addresses = [
      "/",
      "/operator?name=wide",
      "/series",
      "/series/1",
      "/series/1?with=2,3,4",
      `/results/${summary.latest.result}`,
      "/compare",
      `/compare?base_run=${base.id}&head_run=${head.id}`,
      "/alerts",
      `/alerts/${alert.id}`,
      "/runs",
      `/runs/${head.id}`,
    ];
    for (const address of addresses) {
      await page.goto("about:blank");
      await open(address);
      await page.locator("main :is(.table, .alerts, .tiles)").first().waitFor();
      // What had been asked for when the page was first drawn, as the browser counted it.
      const asked = await page.evaluate(() =>
        performance
          .getEntriesByType("resource")
          .filter(({ name }) => name.includes("/api/"))
          .map(({ name, decodedBodySize }) => ({ name, size: decodedBodySize })),
      );
      const bytes = asked.reduce((sum, { size }) => sum + size, 0);
      // On a slow machine the page may already have looked for news, at the same addresses.
      const requests = new Set(asked.map(({ name }) => name)).size;
      t.diagnostic(`${address}: ${requests} requests, ${Math.round(bytes / 1000)} KB`);
      assert.ok(bytes > 500 && bytes < BUDGET_BYTES, `${address} asked for ${bytes} bytes`);
      assert.ok(requests <= MAX_REQUESTS, `${address} made ${requests} requests`);
    }
  },
);
