import assert from "node:assert/strict";

import { browserTest, button, heading, sharedService } from "./browser.mjs";
import { gemm, nightly, troubled } from "./history.mjs";

const shared = sharedService({});

/** Signs in, and opens the alert of that kind. A second load of the same results adds nothing. */
async function openAlert({ page, service, open }, kind) {
  await service.load(troubled());
  const [alert] = (await service.api(`alerts?kind=${kind}`)).items;
  await open(`token=${service.token}`);
  await button(page, "Sign out").waitFor();
  await open(`/alerts/${alert.id}`);
  await page.getByLabel("Note").waitFor();
  return alert;
}

const saving = (page, name) =>
  Promise.all([
    page.waitForResponse((reply) => reply.request().method() === "PATCH"),
    button(page, name).click(),
  ]);

browserTest(
  "two people on one alert see each other's work, and neither erases it unawares",
  { shared, expectedErrors: /status of 409/ },
  async (visit) => {
    const { page, service } = visit;
    const { id } = await openAlert(visit, "regression");
    const stored = async () => {
      const { state, note } = await service.api(`alerts/${id}`);
      return [state, note];
    };
    // The second person's page is in a hidden tab, so it learns nothing by itself.
    const stale = await page.context().newPage();
    await stale.addInitScript(() => Object.defineProperty(document, "hidden", { value: true }));
    await stale.goto(page.url());
    await stale.getByLabel("Note").waitFor();

    await page.getByLabel("Note").fill("Looking into it");
    await saving(page, "Save note");
    await page.getByLabel("Note").pressSequentially("Draft ");
    await saving(stale, "Acknowledge");
    assert.deepEqual(await stored(), ["acknowledged", "Looking into it"]);
    await heading(page, /acknowledged/);
    assert.match(await page.locator("textarea:focus").inputValue(), /Draft /);

    await button(stale, "Invalid").click();
    await stale.getByText("state has changed since you read it").waitFor();
    await page.getByLabel("Note").fill("It spills");
    await saving(page, "Save note");
    await stale.getByLabel("Note").fill("Mine");
    await button(stale, "Save note").click();
    await stale.getByText("note has changed since you read it").waitFor();
    await stale.getByText("It now says: It spills").waitFor();
    assert.deepEqual(await stored(), ["acknowledged", "It spills"]);
    await saving(stale, "Save note");
    assert.deepEqual(await stored(), ["acknowledged", "Mine"]);
    await page.waitForFunction(() => document.querySelector("textarea").value === "Mine");
  },
);

browserTest(
  "a double click on Acknowledge or Add note is one action",
  { shared },
  async (visit) => {
    const { page, service, open } = visit;
    const { id, series } = await openAlert(visit, "broken");
    const writes = [];
    page.on("request", (request) => request.method() !== "GET" && writes.push(request.method()));
    const { x, y } = await button(page, "Acknowledge").boundingBox();
    await page.mouse.click(x + 20, y + 10);
    await heading(page, /acknowledged/);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await open(`/series/${series[0]}`);
    await page.getByLabel("Note on").fill("Driver upgraded");
    await button(page, "Add note").dblclick();
    await button(page, "Remove").first().waitFor();
    assert.deepEqual(writes, ["PATCH", "POST"]);
    assert.equal((await service.api(`alerts/${id}`)).state, "acknowledged");
  },
);

browserTest(
  "a suite that stops while another runs is named",
  { shared },
  async ({ page, service, open }) => {
    const suite = (name, options) =>
      nightly(gemm(), options).map((result) => ({
        ...result,
        project: "two",
        operator: name,
        run_details: { suite: name },
      }));
    await service.load(suite("going", { nights: 6 }));
    await service.load(suite("once", { nights: 1, newest: 5 }));
    await open("/?project=two");
    await page.getByRole("heading", { name: "Nothing regressed or broke" }).waitFor();
    await service.load(suite("stopped", { nights: 3, newest: 3 }));
    await page.reload();
    await page.getByRole("heading", { name: "two / stopped has stopped reporting" }).waitFor();
    await page.locator(".verdict.warn").getByText("last measured 3 days ago").waitFor();
  },
);
