import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { browserTest, heading } from "./browser.mjs";
import { suites } from "./suites.mjs";

browserTest(
  "a private service asks for a token, and then its pages, events and downloads work",
  { suites, settings: { reads: "private" }, expectedErrors: /status of 401/ },
  async ({ page, service, open }) => {
    const [result] = await service.run("quick");
    async function saved(label) {
      const download = page.waitForEvent("download");
      await page.getByRole("button", { name: label, exact: true }).click();
      return readFile(await (await download).path(), "utf8");
    }

    await open(`/results/${result.id}`);
    await heading(page, "You are signed out");
    await page.locator("main").getByRole("link", { name: "Sign in" }).click();
    await page.getByLabel("Token").fill(service.token);
    await page.keyboard.press("Enter");
    assert.equal(JSON.parse(await saved("JSON")).id, result.id);

    const stream = page.waitForResponse((reply) => reply.url().endsWith("/events") && reply.ok());
    await open("/runs");
    await stream;
    await service.run("quick");
    await open("/compare?base_run=1&head_run=2");
    assert.ok((await saved("Download CSV")).includes(result.operator));
  },
);
