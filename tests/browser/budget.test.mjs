// What the pages ask for when the service has 10,000 series. Here only those that a page shows
// have their 1,000 points; `make bench BENCH=dashboard` gives every series as many.

import assert from "node:assert/strict";

import { browserTest } from "./browser.mjs";

const SERIES = 10_000;
const POINTS = 1000;
const BUDGET_BYTES = 500_000;
const MOST_REQUESTS = 15;
const NIGHTS_AT_ONCE = process.env.KBENCHD_EVERY_POINT ? 25 : POINTS;
const IMPLS = ["tuned", "triton", "simple", "library"];

// The first operator has 1,000 series, and each of 225 others has 40.
const operatorOf = (series) => (series < 1000 ? "wide" : `op${Math.floor(series / 40)}`);

/** Enough to fill each figure that is shown: a trend, or a sparkline of 30. */
function pointsOf(series) {
  if (process.env.KBENCHD_EVERY_POINT || series < IMPLS.length) return POINTS;
  return series < 1000 || series % 40 === 0 ? 31 : 2;
}

function resultOf(series, ago) {
  const noise = 1 + Math.sin(series * 12.9898 + ago * ago * 78.233) / 300;
  const median_ns = (10_000 + series) * noise * (ago < 10 && series % 8 === 0 ? 1.3 : 1);
  const shape = Math.floor(series / IMPLS.length);
  const detail = ago < 31 || series < IMPLS.length;
  return JSON.stringify({
    operator: operatorOf(series),
    impl: IMPLS[series % IMPLS.length],
    params: { batch: 1 + (shape % 10), heads: 1 + Math.floor(shape / 10), dtype: "bf16" },
    device: "NVIDIA H100 80GB HBM3",
    timing: "cupti-cold-graph",
    commit: `${(0x1000 + ago).toString(16)}`.repeat(10),
    time: new Date(Date.UTC(2026, 0, 1) - ago * 86_400_000).toISOString(),
    verdict: "pass",
    median_ns,
    ...(detail && {
      baseline: "library",
      ci_low_ns: median_ns * 0.997,
      ci_high_ns: median_ns * 1.003,
      tb_per_s: 1e4 / median_ns,
      tflop_per_s: 3e5 / median_ns,
      share_of_limit: 3e3 / median_ns,
      accuracy: { tolerance_used: noise / 7 },
    }),
  });
}

async function fill(service) {
  let lines = [];
  for (let ago = POINTS - 1; ago >= 0; ago--) {
    for (let series = 0; series < SERIES; series++)
      if (ago < pointsOf(series)) lines.push(resultOf(series, ago));
    if (ago % NIGHTS_AT_ONCE > 0) continue;
    if (ago > 0) await service.api("imports", lines.join("\n"));
    else await service.load(lines.join("\n"));
    lines = [];
  }
}

browserTest(
  "with 10,000 series no page asks for over 500 KB, or makes a request for each row",
  {},
  async ({ page, service, open, t }) => {
    await fill(service);
    const [alert] = (await service.api("alerts")).items;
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
      assert.ok(requests <= MOST_REQUESTS, `${address} made ${requests} requests`);
    }
  },
);
