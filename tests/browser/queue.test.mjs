import assert from "node:assert/strict";

import { browserTest, button, heading, rowOf, sharedService } from "./browser.mjs";
import { suites } from "./suites.mjs";

const dayAfterTomorrow = new Date(Date.now() + 2 * 86_400_000).toLocaleDateString("en-US", {
  weekday: "short",
});
const devices = [
  { id: "left", kind: "host", model: "Twin" },
  { id: "right", kind: "host", model: "Twin" },
  {
    id: "night",
    kind: "host",
    model: "Owl",
    allowed_hours: `${dayAfterTomorrow.toLowerCase()} 01:00-02:00`,
  },
];
const wrong = { benchmarks: [{ operator: "faulty", impls: ["correct", "wrong"] }] };
// It lasts until it is cancelled, and can give way between any two cases.
const ns = Array.from({ length: 1000 }, (_, at) => 1000 + at);
const long = { benchmarks: [{ operator: "spin", params: { ns }, sample_time_s: 0.2 }] };
const shared = sharedService({ ...suites, wrong, long }, { settings: { devices } });

async function signIn({ page, service, open }) {
  await open(`token=${service.token}`);
  await button(page, "Sign out").waitFor();
}

browserTest(
  "cancelling a queued run changes no figure, verdict or alert",
  { shared },
  async (visit) => {
    const { page, service, open } = visit;
    await service.run("wrong", { device: "left" });
    const standing = async () => [
      await service.api("alerts?wait=120"),
      await service.api("overview"),
      await service.api("overview/cases?operator=faulty"),
      await service.api("series"),
    ];
    const before = await standing();
    await service.api("devices/left/hold", { for: "1h" });
    const { id } = await service.api("runs", { suite: "wrong", device: "left" });
    await signIn(visit);
    await open(`/runs/${id}`);
    await button(page, "Cancel run").click();
    await heading(page, /cancelled/);
    await service.api("devices/left/release", {});
    assert.deepEqual(await standing(), before);
    await open("/");
    assert.match(await rowOf(page, "faulty").innerText(), /1 planted fault\s+1 good/);
  },
);

browserTest(
  "a run's page tells two devices of one model apart",
  { shared },
  async ({ page, service, open }) => {
    const [{ run }] = await service.run("quick", { device: ["left", "right"] });
    await open(`/runs/${run}`);
    await page.getByText("Twin (left), Twin (right)").waitFor();
    const shown = await page.locator("td[data-title=Device]").allInnerTexts();
    assert.deepEqual(shown.sort(), ["left", "right"]);
  },
);

browserTest(
  "a waiting run names what it waits for, and a held one is paused",
  { shared },
  async ({ page, service, open }) => {
    const { id } = await service.api("runs", { suite: "long", device: "left" });
    const second = await service.api("runs", { suite: "quick", device: ["left", "night"] });
    await open(`/runs/${second.id}`);
    await page.getByText(`left is measuring run #${id}`).waitFor();
    await page.getByText(/night is outside its hours until \w+ \d+/).waitFor();

    await open(`/runs/${id}`);
    await heading(page, /running/);
    await service.api("devices/left/hold", { for: "1h", reason: "profiling" });
    await heading(page, /paused/);
    await page.getByText(/left is held by first until .*: profiling/).waitFor();
    await open("/runs");
    await rowOf(page, `#${id} long`).getByText("paused").waitFor();

    // Only a GPU can have another user, so the device's state is put into the service's answer.
    await page.route(/v1\/devices/, (route) =>
      route.fulfill({ json: { items: [{ id: "left", state: "busy" }] } }),
    );
    await open(`/runs/${id}`);
    await page.getByText("left is in use by somebody else's process").waitFor();
    for (const run of [id, second.id]) await service.api(`runs/${run}/cancel`, {});
    await service.api("devices/left/release", {});
  },
);

browserTest(
  "changing a hold's reason keeps its end, and a refusal names only the field",
  { shared, expectedErrors: /status of 400/ },
  async (visit) => {
    const { page, service, open } = visit;
    const { hold } = await service.api("devices/right/hold", { for: "3d", reason: "before" });
    await signIn(visit);
    await open("/devices");
    await button(page, "Change hold… right").click();
    await page.getByLabel("For (").fill("0s");
    await page.keyboard.press("Enter");
    await page.getByText(/^The hold was not changed\. for: must be above zero/).waitFor();
    await page.getByLabel("For (").fill("");
    await page.getByLabel("Reason").fill("after");
    await page.keyboard.press("Enter");
    await page
      .locator(".station")
      .getByText(/Held by.*after/)
      .waitFor();
    assert.deepEqual((await service.api("devices/right")).hold, { ...hold, reason: "after" });
    await service.api("devices/right/release", {});
  },
);

browserTest(
  "Start run after a proxy's 504 finds the run that was started, and later starts a new one",
  { shared, expectedErrors: /status of 504/ },
  async (visit) => {
    const { page, service, open } = visit;
    async function timeOut(route) {
      await route.fetch();
      await route.fulfill({ status: 504, body: "Gateway Timeout" });
    }
    await page.route(/v1\/runs$/, timeOut, { times: 1 });
    async function start() {
      await open("/runs");
      await page.getByLabel("Suite").selectOption("starved");
      await page.getByRole("combobox", { name: "Device" }).selectOption("right");
      await button(page, "Start run").click();
    }
    const started = async () => (await service.api("runs?suite=starved")).items.length;
    await signIn(visit);
    await start();
    await page.getByText("It is not known whether that worked.").waitFor();
    await button(page, "Start run").click();
    await heading(page, /starved/);
    assert.equal(await started(), 1);
    await start();
    await heading(page, /starved/);
    assert.equal(await started(), 2);
  },
);

browserTest(
  "a request that is never answered does not freeze a run's page",
  { shared },
  async ({ page, service, open }) => {
    await page.addInitScript(() => {
      const real = AbortSignal.timeout;
      AbortSignal.timeout = (ms) => real(ms / 4);
    });
    const { id } = await service.api("runs", { suite: "quick", device: "night" });
    await open(`/runs/${id}`);
    await heading(page, /queued/);
    await new Promise((stalled) =>
      page
        .route(`**/v1/runs/${id}`, stalled, { times: 1 })
        .then(() => service.api(`runs/${id}/cancel`, {})),
    );
    await heading(page, /cancelled/);
  },
);
