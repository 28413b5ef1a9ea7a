import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { browserTest, button, heading, sharedService } from "./browser.mjs";
import { BINARY } from "./service.mjs";

const shared = sharedService({}, { settings: { reads: "private" } });
const expectedErrors = /status of 401|ERR_CONNECTION_REFUSED/;

browserTest(
  "signing in while the service is down says so, and keeps the token typed",
  { shared, expectedErrors },
  async ({ page, service, open }) => {
    await open("/sign-in");
    await page.getByLabel("Token").fill(service.token);
    await page.route(/api\/v1/, (route) => route.abort("connectionrefused"));
    await button(page, "Sign in").click();
    await page.getByText(/You are not signed in.*does not answer/).waitFor();
    await page.unrouteAll();
    await button(page, "Sign in").click();
    await heading(page, "Overview");
  },
);

browserTest(
  "an old link leaves a good token in place",
  { shared, expectedErrors },
  async ({ page, service, open }) => {
    await open(`token=${service.token}`);
    await heading(page, "Overview");
    for (const inNewTab of [false, true]) {
      if (inNewTab) await page.goto("about:blank");
      await open("token=outdated");
      await page.getByText("You are still signed in with the token “first”.").waitFor();
      await page.reload();
      await heading(page, "Overview");
    }
  },
);

browserTest(
  "a private service does not tell a revoked user that they can read",
  { shared, expectedErrors },
  async ({ page, service, open }) => {
    const token = (action) =>
      execFileSync(BINARY, ["token", action, "guest", "--data", service.data], {
        encoding: "utf8",
        stdio: "pipe",
      });
    await open(`token=${token("create").trim()}`);
    await heading(page, "Overview");
    token("revoke");
    await open("/runs");
    await heading(page, "You are signed out");
    assert.equal(
      await page.locator(".banner").innerText(),
      "That token is not valid. Sign in with a current token to see anything.",
    );
  },
);
