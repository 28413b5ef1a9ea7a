import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after } from "node:test";

import { assertAccessible, browserTest, button, rowOf, sharedService } from "./browser.mjs";
import { suites } from "./suites.mjs";

const answers = [];
const receiver = createServer((_, reply) => reply.writeHead(...(answers.shift() ?? [200])).end());
await once(receiver.listen(0, "127.0.0.1"), "listening");
after(() => receiver.close());
process.env.HOOK_SECRET = "a secret";

const url = `http://127.0.0.1:${receiver.address().port}`;
const settings = {
  devices: [{ id: "dead", kind: "host", launcher: ["false"] }],
  notifications: [{ name: "pager", kind: "webhook", url, secret: { env: "HOOK_SECRET" } }],
};
const shared = sharedService(suites, { settings });

browserTest(
  "a delivery that failed shows on the overview, and can be sent again",
  { shared },
  async ({ page, service, open }) => {
    answers.push([410]);
    await service.api("runs", { suite: "quick" });
    await open(`token=${service.token}`);
    await page.getByText("1 message did not reach pager.").waitFor();
    await page.getByRole("link", { name: "See the deliveries" }).click();
    assert.match(await rowOf(page, "HTTP 410").last().innerText(), /run 1 of quick failed/);
    await assertAccessible(page);
    await page.getByRole("button", { name: "Retry" }).click();
    await rowOf(page, "delivered").waitFor();
  },
);

browserTest(
  "a delivery shows its next try, and Retry does not wait for it",
  { shared },
  async ({ page, service, open }) => {
    answers.push([429, { "Retry-After": "7500" }]);
    const ids = [];
    for (const suite of ["quick", "mixed"]) ids.push((await service.api("runs", { suite })).id);
    const rows = ids.map((id) => rowOf(page, `run ${id} of`));
    await open(`token=${service.token}`);
    await page.getByRole("link", { name: "Deliveries", exact: true }).click();
    for (const row of rows) await row.getByText("in 2 h").waitFor();
    await button(rows[1], "Retry").click(); // the older one goes first
    for (const row of rows) await row.getByText("delivered").waitFor();
    assert.equal(await page.getByText("failing").count(), 0);
  },
);

browserTest(
  "a destination that refuses its messages is failing, even once they are dismissed",
  { shared },
  async ({ page, service, open }) => {
    answers.push([401]);
    await service.api("runs", { suite: "quick" });
    await open(`token=${service.token}`);
    await page.getByRole("link", { name: "Deliveries", exact: true }).click();
    await button(rowOf(page, "HTTP 401"), "Dismiss").click();
    await rowOf(page, "dismissed").waitFor();
    assert.match(await rowOf(page, "webhook").innerText(), /failing HTTP 401/);
    await open("/");
    await page.getByText("pager is failing.").waitFor();
  },
);
