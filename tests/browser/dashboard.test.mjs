import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";

import { formatTime } from "../../web/lib/format.js";
import { browserTest, heading, rowOf } from "./browser.mjs";
import { MARKUP, suites } from "./suites.mjs";

async function startRun(page, suite) {
  await page.getByRole("link", { name: "Start a run" }).click();
  await page.getByLabel("Suite").selectOption({ label: suite });
  await page.getByRole("button", { name: "Start run" }).click();
}

/** Whether the chart has the line's colour in the column of pixels at each share of its width. */
const lineIsAt = (page, shares) =>
  page.locator(".plot.tall canvas").evaluate(async (canvas, places) => {
    // The chart takes its size in one frame and draws in the next.
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    const plot = document.querySelector(".u-over");
    const accent = getComputedStyle(document.querySelector("td a")).color.match(/\d+/g);
    return places.map((share) => {
      const x = plot.offsetLeft + share * plot.offsetWidth;
      const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
      const isLine = (at) =>
        data[at + 3] > 150 && accent.every((part, index) => Math.abs(data[at + index] - part) < 12);
      return data.some((_, at) => at % 4 === 0 && isLine(at));
    });
  }, shares);

browserTest(
  "the printed link leads from starting a run to its results and their trend",
  { suites },
  async ({ page, service, open }) => {
    await open(`token=${service.token}`);
    await page.getByText("Measuring on the CPU, not a GPU.").waitFor();
    await page.getByText("No results yet").waitFor();
    assert.ok(!page.url().includes(service.token));

    await startRun(page, "quick");
    await heading(page, /quick done/);
    const [result] = (await service.api("results")).items;
    await rowOf(page, result.impl)
      .getByText(formatTime(result.median_ns), { exact: true })
      .waitFor();
    await page.getByText("Log", { exact: true }).click();
    await page.getByRole("log").getByText(/\S/).waitFor();

    await page.getByRole("link", { name: "Trend" }).first().click();
    await heading(page, `spin ${result.impl}`);
    assert.deepEqual(await lineIsAt(page, [0.25, 0.5]), [false, true]);
    await service.run("quick");
    await page.getByText("2 points").waitFor();
    assert.deepEqual(await lineIsAt(page, [0.1, 0.4, 0.6]), [false, true, true]);
  },
);

browserTest(
  "a trend breaks at a skip, zooms by dragging and opens a point",
  { suites },
  async ({ page, service, open }) => {
    const points = [];
    for (const suite of ["quick", "quick", "starved", "quick"])
      points.push((await service.run(suite))[0]);
    await open(`/series/${points[0].series}`);
    await rowOf(page, "skipped: memory").first().waitFor();
    // The four points stand at 1/8, 3/8, 5/8 and 7/8 of the width.
    assert.deepEqual(await lineIsAt(page, [2 / 8, 4 / 8, 5 / 8, 6 / 8, 7 / 8]), [
      true,
      false,
      false,
      false,
      true,
    ]);

    const plot = page.locator(".plot.tall .u-over");
    const { x, y, width } = await plot.boundingBox();
    await page.mouse.move(x + width / 4, y + 50);
    await page.mouse.down();
    await page.mouse.move(x + width / 2, y + 50, { steps: 4 });
    await page.mouse.up();
    await page.getByRole("link", { name: "Zoomed" }).waitFor();
    assert.deepEqual(await page.locator("td[data-title=Run]").allInnerTexts(), [
      `#${points[1].run}`,
    ]);

    await page.goBack();
    await page.getByRole("link", { name: "Zoomed" }).waitFor({ state: "detached" });
    await plot.click({ position: { x: (width * 5) / 8, y: 50 } });
    await heading(page, /skipped: memory/);
    assert.ok(page.url().endsWith(`#/results/${points[2].id}`));
  },
);

browserTest(
  "search narrows the series as one types, and lives in the address",
  { suites },
  async ({ page, service, open }) => {
    await service.run("mixed");
    await open("/series");
    await page.getByLabel("Search series").fill("faulty wrong");
    await rowOf(page, "crash").waitFor({ state: "detached" });
    await page.reload();
    await rowOf(page, "mismatch").waitFor();
    assert.equal(await page.locator("tbody").count(), 1);
    await page.getByLabel("Search series").fill(MARKUP);
    await page.getByText("No series matches").waitFor();
  },
);

browserTest(
  "a wrong token is reported, and the right one signs in and out",
  { suites, expectedErrors: /status of 401/ },
  async ({ page, service, open }) => {
    await open("token=outdated");
    await page.getByText("That token is not valid.").waitFor();
    await page.getByRole("link", { name: "Start a run" }).click();
    await page.getByRole("main").getByRole("link", { name: "Sign in" }).click();
    await page.getByLabel("Token").fill(` ${service.token} `);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByRole("button", { name: "Start run" }).waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByText("to start a run").waitFor();
  },
);

browserTest(
  "a broken suite, a missing run and a stopped service are each explained",
  {
    suites: { ...suites, typo: { benchmarks: [{ operator: "spin", parms: {} }] } },
    expectedErrors: /status of 404|ERR_CONNECTION|ERR_EMPTY_RESPONSE/,
  },
  async ({ page, service, open }) => {
    await open("/runs/999");
    await heading(page, "Not found");
    await page.getByRole("link", { name: "Go to the overview" }).click();
    await page.getByText(/cannot run.*parms/).waitFor();
    await service.stop();
    await page.getByText("This may be out of date.").waitFor();
    await page.getByRole("link", { name: "Alerts" }).click();
    await page.getByText("Check that kbenchd is running.").waitFor();
  },
);

browserTest(
  "the dashboard works behind a proxy under a path prefix",
  { suites },
  async ({ page, service }) => {
    const proxy = createServer((incoming, answer) => {
      if (!incoming.url.startsWith("/bench/")) return answer.writeHead(404).end();
      const { method, headers } = incoming;
      const target = service.url + incoming.url.slice("/bench".length);
      const forwarded = request(target, { method, headers }, (reply) =>
        reply.pipe(answer.writeHead(reply.statusCode, reply.headers)),
      );
      incoming.pipe(forwarded.on("error", () => answer.destroy()));
    });
    await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
    await page.goto(`http://127.0.0.1:${proxy.address().port}/bench/#token=${service.token}`);
    await startRun(page, "quick");
    await page.getByRole("link", { name: "Trend" }).first().click();
    await page.locator(".plot.tall canvas").waitFor();
  },
);
