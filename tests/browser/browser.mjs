// Chromium, and tests that fail on any console error.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join, resolve } from "node:path";
import { after, test } from "node:test";

import { ROOT, startService } from "./service.mjs";

const require = createRequire(join(ROOT, "web/package.json"));
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const PATIENCE_MS = 60_000;

function findChromium() {
  const names = process.env.CHROMIUM
    ? [process.env.CHROMIUM]
    : ["chromium", "chromium-browser", "google-chrome"];
  const folders = process.env.PATH.split(delimiter);
  const found = names.flatMap((name) => folders.map((f) => resolve(f, name))).find(existsSync);
  assert.ok(found, `none of ${names.join(", ")} is on PATH; CHROMIUM can name the browser`);
  return found;
}

let launching;
after(async () => (await launching)?.close());

/** A service for several tests of one file, which give it as `shared`. The first starts it. */
export function sharedService(suites, more) {
  let starting;
  after(async () => (await starting)?.stop());
  return () => (starting ??= startService(suites, more));
}

/**
 * `body` gets a new service with `suites`, a new page, and `open(hash)`. Console errors that a
 * test provokes on purpose must match `expectedErrors`.
 */
export function browserTest(name, { suites = {}, shared, expectedErrors = /$^/, ...more }, body) {
  test(name, async (t) => {
    launching ??= chromium.launch({ executablePath: findChromium() });
    const context = await (await launching).newContext({ locale: "en-US", timezoneId: "UTC" });
    t.after(() => context.close());
    const service = await (shared ? shared() : startService(suites, more));
    if (!shared) t.after(service.stop);

    const page = await context.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    const errors = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.stack));
    const open = (hash) => page.goto(`${service.url}/#${hash}`);

    await body({ page, service, open, t }).catch(async (error) => {
      t.diagnostic(`Console: ${errors.join("\n")}\nPage: ${await page.innerText("body")}`);
      throw error;
    });
    const unexpected = errors.filter((text) => !expectedErrors.test(text));
    assert.deepEqual(unexpected, []);
  });
}

export async function assertAccessible(page) {
  await page.evaluate(`window.axe || (function () { ${axe.source} })(); undefined`);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  const serious = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${page.url()} ${id}: ${nodes.map(({ html }) => html).join(" ")}`);
  assert.deepEqual(serious, []);
}

export const heading = (page, name) => page.getByRole("heading", { name, level: 1 }).waitFor();
export const rowOf = (page, text) => page.locator("tbody", { hasText: text });
export const button = (page, name) => page.getByRole("button", { name, exact: true });
