import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after } from "node:test";

import { assertAccessible, browserTest, rowOf } from "./browser.mjs";
import { suites } from "./suites.mjs";

const statuses = [410];
const receiver = createServer((_, reply) => reply.writeHead(statuses.shift() ?? 200).end());
await once(receiver.listen(0, "127.0.0.1"), "listening");
after(() => receiver.close());
process.env.HOOK_SECRET = "a secret";

const url = `http://127.0.0.1:${receiver.address().port}`;
const settings = {
  devices: [{ id: "dead", kind: "host", launcher: ["false"] }],
  notifications: [{ name: "pager", kind: "webhook", url, secret: { env: "HOOK_SECRET" } }],
};

browserTest(
  "a delivery that failed shows on the overview, and can be sent again",
  { suites, settings },
  async ({ page, service, open }) => {
    await service.api("runs", { suite: "quick" });
    await open(`token=${service.token}`);
    await page.getByText("1 message did not reach pager.").waitFor();
    await page.getByRole("link", { name: "See the deliveries" }).click();
    assert.match(await rowOf(page, "HTTP 410").innerText(), /run 1 of quick failed/);
    await assertAccessible(page);
    await page.getByRole("button", { name: "Retry" }).click();
    await rowOf(page, "delivered").waitFor();
  },
);
