import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";

import { assertAccessible, browserTest, heading, rowOf } from "./browser.mjs";
import { MARKUP, suites } from "./suites.mjs";

const settings = {
  devices: ["left", "right"].map((id) => ({ id, kind: "host" })),
  schedules: [{ suite: "quick", cron: "@yearly", device: "right" }],
};

/** Serves the service under /bench/. `relay` passes each reply on. */
async function startProxy(service, relay) {
  const proxy = createServer((incoming, answer) => {
    const { method, headers } = incoming;
    const target = service.url + incoming.url.slice("/bench".length);
    const forwarded = request(target, { method, headers }, (reply) =>
      relay(reply, answer, incoming.url).catch(() => answer.destroy()),
    );
    answer.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded.on("error", () => answer.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${proxy.address().port}/bench/`;
}

browserTest(
  "a device is held, keeps its queue waiting, and is released",
  { suites, settings, expectedErrors: /status of 400/ },
  async ({ page, service, open }) => {
    await open(`token=${service.token}`);
    await open("/devices");
    const [left, right] = ["left", "right"].map((id) => page.locator(".station", { hasText: id }));
    await right.getByText(/quick, in \d+/).waitFor();
    await left.getByText("Nothing scheduled").waitFor();

    await page.getByRole("button", { name: "Hold… left" }).click();
    await page.getByLabel("For (").fill("a while");
    await page.getByLabel("Reason").fill(MARKUP);
    await page.keyboard.press("Enter");
    await page.getByText("It is not held.").waitFor();
    await assertAccessible(page);
    await page.getByLabel("For (").fill("1h");
    await page.keyboard.press("Enter");
    await left.getByText(MARKUP).waitFor();

    const { id } = await service.api("runs", { suite: "quick", device: "left" });
    await left.getByRole("link", { name: `#${id} quick` }).waitFor();
    await right.getByText("Nothing waiting").waitFor();
    assert.equal(await page.locator("main img").count(), 0);
    await page.getByRole("button", { name: "Release left" }).click();
    await page.getByText("Nothing is queued").waitFor();
    assert.equal((await service.api(`runs/${id}`)).state, "done");
  },
);

browserTest(
  "events move a page that never polls, also after the stream was cut or the tab hidden",
  { suites },
  async ({ page, service }) => {
    const streams = [];
    const url = await startProxy(service, async (reply, answer, path) => {
      reply.pipe(answer.writeHead(reply.statusCode, reply.headers));
      if (path.endsWith("/events")) streams.push(() => reply.unpipe(answer) && answer.end());
    });
    // Once a stream is open, a page's next look is five seconds away. Here it never comes.
    await page.addInitScript(() => {
      const real = setTimeout;
      window.setTimeout = (act, ms) => (ms > 3000 ? 0 : real(act, ms));
    });
    const opening = page.waitForResponse(/events$/);
    await page.goto(`${url}#token=${service.token}`);
    await page.getByRole("link", { name: "Runs", exact: true }).click();
    const sent = await (await opening).request().headerValue("authorization");
    assert.equal(sent, `Bearer ${service.token}`);
    await page.getByText("No runs yet").waitFor();
    await service.run("quick");
    await rowOf(page, "quick").getByText("done").waitFor();

    const reopening = page.waitForResponse(/events$/);
    streams.at(-1)();
    await service.run("starved");
    await reopening;
    await rowOf(page, "starved").getByText("done").waitFor();

    const setHidden = (hidden) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, hidden);
    await Promise.all([page.waitForEvent("requestfailed"), setHidden(true)]);
    await service.run("mixed");
    await setHidden(false);
    await rowOf(page, "mixed").getByText("done").waitFor();
  },
);

browserTest(
  "behind a proxy that holds the stream back, a run is followed by polling",
  { suites },
  async ({ page, service }) => {
    const url = await startProxy(service, async (reply, answer) => {
      const body = await buffer(reply);
      answer.writeHead(reply.statusCode, reply.headers).end(body);
    });
    const { id } = await service.api("runs", { suite: "endless" });
    await page.goto(`${url}#/runs/${id}`);
    await rowOf(page, "faulty hang").waitFor();
    await service.api(`runs/${id}/cancel`, {});
    await heading(page, /endless cancelled/);
  },
);

browserTest(
  "the API page has every route, and its curl lines work",
  { suites: { smoke: suites.quick } },
  async ({ page, service, open }) => {
    const { paths } = await service.api("openapi.json");
    await open("/api");
    await heading(page, "API");
    const count = Object.values(paths).flatMap(Object.keys).length;
    assert.equal(await page.locator(".routes > details").count(), count);

    await page.getByLabel("Find a route").fill("POST queue a suite");
    await page.getByText("Queue a suite to be measured").click();
    await page.waitForURL(/open=post_runs/);
    await page.reload();
    await page.getByText("remaining_s").waitFor();
    const line = await page.locator(".command code").innerText();
    const env = { PATH: process.env.PATH, KBENCHD_TOKEN: service.token };
    const { stdout } = await promisify(execFile)("sh", ["-c", line], { env });
    assert.equal(JSON.parse(stdout).suite, "smoke");
  },
);

browserTest(
  "runs, devices and the API are accessible, light and wide as well as dark and narrow",
  { suites, settings },
  async ({ page, service, open }) => {
    await service.run("mixed");
    await service.api("devices/right/hold", { for: "1h", reason: "profiling" });
    await service.api("runs", { suite: "endless", device: "all" });
    await open(`token=${service.token}`);
    const pages = {
      "/runs?suite=endless": "Runs",
      "/runs/1?log=open": /mixed/,
      "/runs/2": /endless/,
      "/devices": "Devices",
      "/api?q=runs&open=post_runs": "API",
    };
    for (const width of [1280, 380]) {
      await page.setViewportSize({ width, height: 800 });
      if (width < 1280) await page.getByRole("button", { name: /dark theme/ }).click();
      for (const [path, title] of Object.entries(pages)) {
        await open(path);
        await heading(page, title);
        await assertAccessible(page);
        const used = await page.evaluate(() => document.body.scrollWidth);
        assert.ok(used <= width, `${path} is ${used} px wide`);
      }
    }
  },
);

browserTest(
  "a service without devices says that it keeps results, and not that it measures on the CPU",
  { settings: { devices: [] } },
  async ({ page, service, open }) => {
    await service.load([{ operator: "gemm", device: "NVIDIA H100", median_ns: 1000 }]);
    await open(`token=${service.token}`);
    await page.getByRole("heading", { name: "Operators" }).waitFor();
    assert.doesNotMatch(await page.innerText("main"), /CPU|Start a run/);
    for (const address of ["/runs", "/devices"]) {
      await open(address);
      await page.getByRole("heading", { name: new RegExp(address.slice(1), "i") }).waitFor();
      await page.getByText("only keeps results").waitFor();
      assert.doesNotMatch(await page.innerText("main"), /CPU/);
    }
  },
);
