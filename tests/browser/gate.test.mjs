import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import {
  assertAccessible,
  browserTest,
  button,
  heading,
  rowOf,
  sharedService,
} from "./browser.mjs";
import { scriptedProject, times } from "./project.mjs";
import { MARKUP } from "./suites.mjs";

const project = scriptedProject();
const shared = sharedService({}, { settings: { projects: [project.settings] } });

const verdict = (page, name) => page.locator(".verdict").getByRole("heading", { name }).waitFor();
const section = (page, name) =>
  page.locator("section", { has: page.getByRole("heading", { name }) });
const ended = (service, { id }) => service.api(`runs/${id}?wait=120`);

function startGate(service, branch, files) {
  const commit = project.commit(`Work on ${branch}`, files, branch);
  return service.api("runs", { project: "lib", suite: "s", commit, base: "main" });
}

browserTest(
  "a gate's page leads with its verdict and the case that decided it, which a writer can accept",
  { shared, expectedErrors: /status of 40[09]/ },
  async ({ page, service, open }) => {
    const { id } = await ended(service, await startGate(service, "slower", times({ beta: 2400 })));
    await open(`/runs/${id}`);
    await verdict(page, "Fail: 1 case regressed");
    const deciding = section(page, "Cases that decided it");
    assert.match(await deciding.innerText(), /1 of 2 cases.*beta.*2\.00 µs.*2\.40 µs.*\+20\.0%/s);
    assert.doesNotMatch(await deciding.innerText(), /alpha/);
    await section(page, "Other cases").getByText("alpha").waitFor();
    assert.doesNotMatch(await page.innerText("main"), /\d good/);
    assert.equal(await button(page, "Accept").count(), 0);

    const [{ attempts }] = (await service.api(`compare?run=${id}`)).items;
    await deciding.getByText(`${attempts} attempts`).click();
    const rows = deciding.getByRole("group", { name: "Attempts" }).locator("tbody");
    await rows.first().waitFor();
    assert.equal(await rows.count(), attempts);
    assert.match(await rows.last().innerText(), /2\.00 µs.*2\.40 µs/s);

    await open(`token=${service.token}`);
    await button(page, "Sign out").waitFor();
    await open(`/runs/${id}`);
    await page.getByLabel("say why").fill(MARKUP);
    await assertAccessible(page);
    await page.getByRole("textbox", { name: "Cases" }).fill("alpha");
    await button(page, "Accept").click();
    await page.getByText(/not saved.*nothing to accept/).waitFor();
    await page.getByRole("textbox", { name: "Cases" }).fill("beta");
    await button(page, "Accept").dblclick();
    await verdict(page, "Pass: every slowdown was accepted");
    await deciding.getByText(`Accepted by first: ${MARKUP}`).waitFor();
    assert.equal(await button(page, "Accept").count(), 0);

    await open("/compare");
    assert.match(await rowOf(page, `#${id} s`).innerText(), /gate: pass.*\d+ measurements/s);

    await open("/runs");
    await page.getByLabel("Purpose").selectOption("Gate");
    await page.waitForURL(/purpose=gate/);
    assert.match(await rowOf(page, `#${id} lib`).innerText(), /gate: pass.*\d+ measurements/s);
    await open("/runs?purpose=nightly");
    await page.getByText(/That filter cannot be used.*nightly/).waitFor();
    await page.getByLabel("Purpose").waitFor();
  },
);

browserTest(
  "a gate's page shows the error of a head that does not build",
  { shared },
  async ({ page, service, open }) => {
    const { id } = await startGate(service, "unbuilt", { broken: "error: no such luck\n" });
    await open(`/runs/${id}`);
    await verdict(page, /^Fail: .*build/);
    await page.locator(".quoted-output", { hasText: "error: no such luck" }).waitFor();
  },
);

browserTest(
  "a gate that could not run says why, and names no commit that it lacks",
  { shared },
  async ({ page, service, open }) => {
    const request = { project: "lib", suite: "s", commit: "0123456789ab", base: "main" };
    const { id } = await ended(service, await service.api("runs", request));
    await open(`/runs/${id}`);
    await verdict(page, /^Could not run/);
    await page.locator(".notice", { hasText: request.commit }).waitFor();
    assert.match(await page.innerText(".verdict"), /Base\s+not checked out\s+Head\s+not checked/);
    await open("/runs");
    assert.doesNotMatch(await rowOf(page, `#${id} lib`).innerText(), /on main/);
  },
);

browserTest(
  "a gate that passed on a person's word does not claim that nothing regressed",
  { shared },
  async ({ page, service, open }) => {
    const flagged = `'2000, "flags": [{"code": "untimed_setup", "message": "-"}]'`;
    const { id } = await ended(
      service,
      await startGate(service, "setup", times({ beta: flagged })),
    );
    await service.api(`runs/${id}/accept`, { reason: "It is meant" });
    await open(`/runs/${id}`);
    await verdict(page, "Pass: 1 case was accepted, and no other regressed or broke");
  },
);

browserTest(
  "the attempts of a case that regressed on the CPU show the CPU's times",
  { shared },
  async ({ page, service, open }) => {
    const calling = (ns) =>
      times({
        gamma: `'2000, "host_ns": ${ns}, "flags": [{"code": "cpu_bound", "message": "-"}]'`,
      });
    const base = project.commit("Call cheaply", calling(30_000), "cheap");
    const commit = project.commit("Call dearly", calling(90_000), "dear", "cheap");
    const { id } = await service.api("runs", { project: "lib", suite: "s", commit, base });
    await open(`/runs/${id}`);
    await verdict(page, "Fail: 1 case regressed in the CPU's time per call");
    await section(page, "Cases that decided it").getByText("attempts").click();
    const attempt = page.getByRole("group", { name: "Attempts" }).locator("tbody").first();
    assert.match(await attempt.innerText(), /2\.00 µs.*2\.00 µs.*30\.0 µs → 90\.0 µs/s);
  },
);

browserTest(
  "a running gate has no verdict yet, and its page and its comparison follow it to one",
  { shared },
  async ({ page, service, open }) => {
    const opened = join(project.settings.repository, ".git/opened");
    const held = `$(until [ -e ${opened} ]; do sleep 0.05; done; echo 1500)`;
    const { id } = await startGate(service, "held", times({ alpha: held }));
    await open(`/runs/${id}`);
    await heading(page, /running/);
    await verdict(page, "No verdict yet");
    const other = await page.context().newPage();
    await other.goto(`${service.url}/#/compare?run=${id}`);
    await verdict(other, "No verdict yet");
    writeFileSync(opened, "");
    await verdict(page, "Fail: 1 case regressed");
    await verdict(other, "Fail: 1 case regressed");
  },
);

browserTest(
  "an open alert page follows a bisection to its range, whose steps are no gates",
  { shared },
  async ({ page, service, open }) => {
    const measure = async () =>
      ended(service, await service.api("runs", { project: "lib", suite: "s" }));
    await measure();
    const unbuilt = project.commit("Break the build", { broken: "no", ...times({ alpha: 3000 }) });
    const mended = project.commit("Mend it", { broken: "" });
    await measure();
    await open("/alerts");
    await page.getByRole("link", { name: "got worse" }).click();
    const range = page.locator("dt:text('It is one of') + dd");
    assert.deepEqual(await range.innerText().then((text) => text.split(/\s+/)), [
      unbuilt.slice(0, 8),
      mended.slice(0, 8),
    ]);

    await page.locator("dt:text('Measured again') + dd a").first().click();
    await verdict(page, "Measured again: 1 case regressed");
    await section(page, "Cases that decided it").getByText("alpha").waitFor();
    assert.equal(await page.getByText("accept").count(), 0);
  },
);
