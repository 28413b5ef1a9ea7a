// From the overview to the shape, the commit and the cause.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";

import { browserTest, heading, rowOf } from "./browser.mjs";
import { commitOf, gemm, nightly, NIGHTS, troubled } from "./history.mjs";

const link = (page, name) => page.getByRole("link", { name }).first();
const button = (page, name) => page.getByRole("button", { name, exact: true });
const textOf = async (locator) => (await locator.innerText()).replace(/\s+/g, " ");
const seriesId = async (service, q) => (await service.api(`series?q=${q}`)).items[0].id;

browserTest(
  "the overview tells that last night broke, and leads to the shape, the commit and the cause",
  {},
  async ({ page, service, open }) => {
    await service.load(troubled());
    await open("/");
    await page.getByRole("heading", { name: "1 case broke in the last run" }).waitFor();
    // The wrong answer's hundredfold speed enters neither the change nor the speed-up.
    const row = await textOf(rowOf(page, "gemm"));
    assert.match(row, /1 failed.*5 good 0\.0% ?2 cases/);
    assert.match(row, /\+22\.5% \(slower\) ?2 cases 1\.63× tuned over library, 2 of 3 cases/);

    await link(page, "1 series of gemm got worse").click();
    await heading(page, /got worse/);
    assert.match(await textOf(page.locator(".pairs")), /17171717 Night 7.*registers 64 → 128/);
    assert.match(await textOf(rowOf(page, "m=16")), /16\.0 µs → 24\.0 µs \+50\.0%/);
    await link(page, "Compare the two runs").click();
    await page.getByRole("heading", { name: "Fail: 1 case regressed" }).waitFor();
  },
);

browserTest(
  "lost accuracy is an alert that shows shares of the tolerance, not times",
  {},
  async ({ page, service, open }) => {
    const sloppy = (m, ago) => m === 16 && ago < 4 && { accuracy: { tolerance_used: 0.9 } };
    await service.load(nightly(gemm(sloppy)));
    await open("/");
    await page.getByRole("heading", { name: "1 alert needs triage" }).waitFor();
    await link(page, "1 series of gemm lost accuracy").click();
    await heading(page, /lost accuracy/);
    assert.match(await textOf(rowOf(page, "m=16")), /25% → 90% of tolerance/);
    await link(rowOf(page, "m=16"), /gemm/).click();
    await page.getByRole("link", { name: "Alert 1, open" }).waitFor();
    assert.match(await textOf(rowOf(page, "Alert 1, open")), /accuracy 25% → 90% of tolerance/);
  },
);

browserTest(
  "the overview is not green after an unattended run that failed with nothing measured",
  {
    settings: {
      projects: [
        { name: "gone", repository: "/nonexistent/gone.git", poll: "1s", follow: [{ suite: "s" }] },
      ],
    },
  },
  async ({ page, service, open }) => {
    await service.load(nightly(gemm()));
    await open("/");
    await page.getByRole("heading", { name: "1 run failed with nothing measured" }).waitFor();
    await page.getByText("cannot look for new commits").waitFor();
  },
);

browserTest(
  "a wildly wrong answer does not flatten the accuracy trend, and axes scale with the screen",
  {},
  async ({ page, service, open }) => {
    const wrong = { verdict: "mismatch", accuracy: { tolerance_used: 1e6 } };
    await service.load(nightly(gemm((_, ago) => ago === 5 && wrong)));
    await page.addInitScript(() => {
      const { fillText } = CanvasRenderingContext2D.prototype;
      window.devicePixelRatio = 2;
      window.fonts = {};
      CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        window.fonts[text] = this.font;
        fillText.call(this, text, ...place);
      };
    });
    await open(`/series/${await seriesId(service, "tuned m=16")}`);
    const font = await page.waitForFunction(() => window.fonts["≥200%"]);
    assert.match(await font.jsonValue(), /^24px/);
  },
);

browserTest(
  "the overview is green only while results are good, whole and fresh",
  {},
  async ({ page, service, open }) => {
    const verdict = (name) => page.getByRole("heading", { name, level: 2 }).waitFor();
    await service.load(nightly(gemm(), { newest: 3 }));
    await open("/");
    await verdict("There are no recent results");
    await service.load(nightly(gemm(), { nights: 2, newest: 1 }));
    await verdict("Nothing regressed or broke in the last run");
    const skip = (m) => m === 4096 && { status: "skipped", reason: "memory" };
    await service.load(nightly(gemm(skip), { nights: 1 }));
    await page.reload();
    await verdict("1 case went missing in the last run");
  },
);

browserTest(
  "throttled cases are shown, not counted as good",
  {},
  async ({ page, service, open }) => {
    const hot = { factor: 2, flags: [{ code: "throttled", message: "too hot" }] };
    await service.load(nightly(gemm((m, ago) => m === 16 && ago < 15 && hot)));
    await open("/");
    await page.locator(".verdict.warn", { hasText: "1 case has no usable time" }).waitFor();
    assert.match(await textOf(rowOf(page, "gemm")), /1 throttled.*5 good/);
    await link(page, "1 series of gemm gave no usable time").click();
    await rowOf(page, "throttled").waitFor();
  },
);

browserTest("unguarded_outputs is not shown as a warning", {}, async ({ page, service, open }) => {
  const flags = ["unguarded_outputs", "leak"].map((code) => ({ code, message: `about ${code}` }));
  await service.load(nightly(gemm(() => ({ flags }))));
  await open(`/results/${(await service.api("results")).items[0].id}`);
  await page.getByText("about leak").waitFor();
  assert.equal(await page.getByText("unguarded").count(), 0);
});

browserTest(
  "neither a slower run of the same commit nor a planted fault is red",
  {},
  async ({ page, service, open }) => {
    const slower = gemm((m, ago) => ago === 0 && m > 16 && { factor: 2 });
    const fault = { operator: "faulty", impl: "wrong", median_ns: 5, verdict: "mismatch" };
    const results = nightly((ago) => [...slower(ago), ...(ago ? [] : [fault])], { nights: 2 });
    await service.load(results.map((one) => ({ ...one, project: "builtin", commit: commitOf(0) })));
    await open("/");
    await page.locator(".verdict").waitFor();
    assert.match(
      await textOf(page.locator(".verdict.warn")),
      /2 cases got worse at the same commit: the machine changed, not the code.*1 planted fault/,
    );
  },
);

browserTest(
  "an alert is triaged with a note, by one who is signed in",
  {},
  async ({ page, service, open }) => {
    await service.load(troubled());
    await open("/alerts?kind=regression");
    await link(page, "got worse").click();
    await page.getByRole("main").getByRole("link", { name: "Sign in" }).click();
    await page.getByLabel("Token").fill(service.token);
    await button(page, "Sign in").click();
    await page.getByLabel("Note").fill("Unrolled on purpose");
    await button(page, "Expected").click();
    await heading(page, /expected/);

    await link(page, "Alerts").click();
    await link(page, "broke").waitFor();
    assert.equal(await page.locator(".alert").count(), 1);
    await link(page, "expected").click();
    await page.getByText("Unrolled on purpose").waitFor();
    await page.getByLabel("Kind").selectOption("missing");
    await page.getByText("No expected alerts").waitFor();
  },
);

browserTest(
  "an operator's impls stand side by side against any param, without the wrong answer",
  {},
  async ({ page, service, open }) => {
    const deeper = troubled().map((result) => ({
      ...result,
      params: { ...result.params, k: 128 },
    }));
    await service.load([...troubled(), ...deeper].sort((a, b) => a.time.localeCompare(b.time)));
    await open("/");
    await page.getByRole("link", { name: "gemm", exact: true }).click();
    await heading(page, "gemm");
    assert.match(await textOf(page.locator(".tiles")), /1\.63× geomean of 4 cases.*2 without/);
    const plotted = () => page.locator(".panels figure").first().locator("title").allTextContents();
    const tuned = async () => (await plotted()).filter((title) => title.startsWith("tuned"));
    assert.deepEqual(await tuned(), [
      "tuned m=16 k=128: 24.0 µs",
      "tuned m=256 k=128: 256 µs",
      "tuned m=4096 k=128: mismatch",
    ]);
    assert.equal(await page.locator(".panels figure").count(), 3);
    assert.doesNotMatch(await textOf(rowOf(page, "m=4096 k=64").locator("td").nth(1)), /best|×/);
    assert.match(await textOf(page.locator(".readout")), /^1\.63× 4 cases/);

    await page.getByLabel("Against").selectOption("k");
    await page.locator("select[name='at.m']").selectOption("256");
    await page
      .locator("title", { hasText: "tuned m=256 k=64" })
      .first()
      .waitFor({ state: "attached" });
    await page.reload();
    await heading(page, "gemm");
    assert.deepEqual(await tuned(), ["tuned m=256 k=64: 256 µs", "tuned m=256 k=128: 256 µs"]);
    await page.getByLabel("Filter").fill("m=16");
    await page.keyboard.press("Enter");
    await rowOf(page, "mismatch").first().waitFor({ state: "detached" });
  },
);

browserTest(
  "a series is found, overlaid, annotated and opened with the keyboard alone",
  {},
  async ({ page, service, open }) => {
    await service.load(troubled());
    await open(`token=${service.token}`);
    await heading(page, "Overview");
    await page.keyboard.press("/");
    await page.keyboard.type("gemm m=16");
    await page.getByRole("option").nth(2).waitFor({ state: "detached" });
    await page.getByRole("option", { name: /library m=16/ }).waitFor();
    await page.keyboard.press("ArrowDown");
    await page.getByRole("option", { name: /library/, selected: true }).waitFor();
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    await heading(page, "gemm tuned");
    await rowOf(page, "driver 1.0 → 2.0").waitFor();
    await rowOf(page, "Night 7").getByText("+50.0%").waitFor();
    await page.getByText("Tolerance used; over 100% fails").waitFor();

    await page.getByRole("button", { name: /library/ }).press("Enter");
    await page.locator(".readout", { hasText: "32.0 µs" }).waitFor();
    await page.getByLabel("Note on gemm").fill("New fans");
    await page.keyboard.press("Enter");
    await rowOf(page, "New fans").waitFor();

    await page.getByRole("group", { name: /Trend chart/ }).press("Shift+ArrowLeft");
    await page.locator(".readout", { hasText: "16.0 µs" }).waitFor();
    await page.keyboard.press("Enter");
    await page.getByText("Night 10").waitFor();
    assert.match(page.url(), /#\/results\//);
    await page.goBack();
    await page.getByRole("button", { name: /library/, pressed: true }).waitFor();
  },
);

browserTest(
  "a comparison lists the worst first, filters, and leaves as Markdown and CSV",
  {},
  async ({ page, service, open }) => {
    await service.load(troubled());
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await open("/compare");
    await page.getByLabel("Head", { exact: true }).fill(`#${NIGHTS}`);
    await page.getByLabel("Base", { exact: true }).fill(commitOf(9).slice(0, 8));
    await button(page, "Compare").click();
    await page.getByRole("heading", { name: "Fail: 1 case broke; 1 case regressed" }).waitFor();
    await page.getByText("over 5 cases good on both sides").waitFor();
    const verdicts = () => page.locator("td[data-title=Verdict]").allTextContents();
    assert.deepEqual((await verdicts()).slice(0, 3), ["✕broken", "▼regressed", "unchanged"]);

    await link(page, "regressed 1").click();
    await rowOf(page, "mismatch").waitFor({ state: "detached" });
    await rowOf(page, "registers 64 → 128").waitFor();
    await button(page, "Copy as Markdown").click();
    await button(page, "Copied").waitFor();
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /\|.*m=16.*24\.0 µs/);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name: "Download CSV" }).click(),
    ]);
    const rows = (await readFile(await download.path(), "utf8")).trim().split("\n");
    assert.equal(rows.length, 2);
    assert.match(rows[1], /regressed/);

    await page.goBack();
    await rowOf(page, "mismatch").waitFor();
    await button(page, "Swap base and head").click();
    await rowOf(page, "improved").waitFor();
  },
);

browserTest(
  "a figure that is no time keeps its unit and its direction on every page",
  {},
  async ({ page, service, open }) => {
    const copy = { operator: "copy", metric: "bandwidth", unit: "GB/s", better: "higher" };
    await service.load(
      nightly((ago) => [{ ...copy, value: (ago < 8 ? 600 : 800) + (ago % 3) / 10 }]),
    );
    const id = await seriesId(service, "copy");
    const { latest } = (await service.api(`series/${id}`)).summary;
    const expected = {
      "/": /bandwidth, higher is better.*−25\.0% \(worse\)/,
      "/operator?name=copy": /600 GB\/s/,
      [`/series/${id}`]: /regression −25\.0% \(worse\) 800 GB\/s → 600 GB\/s/,
      [`/results/${latest.result}`]: /bandwidth 600 GB\/s higher is better/,
      [`/compare?base_run=1&head_run=${NIGHTS}`]: /800 GB\/s 600 GB\/s −25\.0% \(worse\)/,
    };
    for (const [address, text] of Object.entries(expected)) {
      await page.goto("about:blank");
      await open(address);
      await page.locator("h1").waitFor();
      assert.match(await textOf(page.locator("main")), text);
      assert.doesNotMatch(await textOf(page.locator("main")), /undefined|NaN|\d [nµm]s/);
    }
  },
);

const forge = createServer((_, answer) => answer.writeHead(404).end());
await once(forge.listen(0, "127.0.0.1").unref(), "listening");
const repository = `http://127.0.0.1:${forge.address().port}/org/lib`;

browserTest(
  "a result shows its distribution, its kernels, its commit's page and its command",
  { settings: { projects: [{ name: "lib", repository: `${repository}.git` }] } },
  async ({ page, service, open }) => {
    const more = {
      quantiles_ns: Array.from({ length: 21 }, (_, at) => 15_000 + 100 * at),
      repeat_command: "kbenchd run nightly --filter m=16",
      rules: ["small shapes drift"],
    };
    await service.load(
      nightly(
        gemm(() => more),
        { nights: 1 },
      ),
    );
    await open(`/results/${(await service.api("results")).items[0].id}`);
    await heading(page, /gemm tuned/);
    assert.match(await textOf(page.locator(".quantiles")), /Min 15\.0 µs.*Max 17\.0 µs/);
    assert.match(await textOf(page.getByRole("group", { name: "Kernels" })), /gemm.* 64 /);
    await page.getByText("small shapes drift").waitFor();
    await page.getByText(more.repeat_command).waitFor();
    assert.equal(
      await link(page, "10101010").getAttribute("href"),
      `${repository}/commit/${commitOf(0)}`,
    );
  },
);
