// The pages about data, on a real GPU's results.

import assert from "node:assert/strict";

import { assertAccessible, browserTest, heading, rowOf } from "./browser.mjs";
import { daysAgo, H100, realResults } from "./real.mjs";

/** How many points each line of the first scaling chart has, in the order of the legend. */
const pointsDrawn = (page) =>
  page
    .locator(".scaling figure")
    .first()
    .locator("g.impl")
    .evaluateAll((lines) => lines.map((line) => line.querySelectorAll(".marker").length).reverse());

const tileOf = (page, name) => page.locator(".tiles > div", { hasText: name });

/** gdn_decode's last night, with `simple` taking twice as long as `tuned` until `change` says otherwise. */
const halved = (change = () => ({})) =>
  realResults("gdn_decode")
    .filter(({ run }) => run === 3)
    .map((result) => ({
      ...result,
      median_ns: result.params.batch * (result.impl === "tuned" ? 1000 : 2000),
      ci_low_ns: undefined,
      ci_high_ns: undefined,
      ...change(result),
    }));

const timesOf = (result, factor) =>
  Object.fromEntries(
    ["median_ns", "ci_low_ns", "ci_high_ns"].map((name) => [name, result[name] * factor]),
  );

browserTest("an operator opens on its fullest slice", {}, async ({ page, service, open }) => {
  await service.load(realResults());
  await open("/");
  await page.getByText("98 good").waitFor();
  await page.getByRole("link", { name: "gdn_decode" }).first().click();
  await heading(page, "gdn_decode");
  assert.equal(await page.getByLabel("Against").inputValue(), "batch");
  assert.deepEqual(await pointsDrawn(page), [10, 10]);
  const stride = page.locator("select[name='at.state_stride']");
  assert.equal(await stride.inputValue(), "(absent)");
  await stride.selectOption("589824");
  await page.locator("option[selected][value='589824']").waitFor({ state: "attached" });
  assert.deepEqual(await pointsDrawn(page), [1, 0]);

  for (const [name, points] of Object.entries({ grouped_gemm: 8, rms_norm: 6 })) {
    await open(`/operator?name=${name}`);
    await heading(page, name);
    assert.deepEqual(await pointsDrawn(page), [points]);
  }
});

browserTest("params match by value, in every filter", {}, async ({ page, service, open }) => {
  const twin = (result) => ({ ...result, impl: "twin" });
  await service.load([...realResults(), ...realResults("rms_norm").map(twin)]);
  const expected = [
    ["gdn_decode", "batch=1", 4],
    ["gdn_decode", "gdn_decode/tuned BATCH=16.0 l2norm=true", 2],
    ["rms_norm", "eps=0.000001 impl=twin n=1024", 6],
    ["grouped_gemm", "rows=[128.0]", 1],
    ["grouped_gemm", "rows=[12]", 0],
  ];
  for (const [operator, q, count] of expected) {
    const lists = [
      "series?",
      "results?run=3&",
      `overview/cases?operator=${operator}&`,
      "compare?base_run=2&head_run=3&",
    ];
    for (const list of lists) {
      const { items } = await service.api(`${list}${new URLSearchParams({ q })}`);
      assert.equal(items.length, count, `${list} ${q}`);
    }
  }

  await open("/series");
  await page.getByLabel("Search series").fill("tuned eps=0.000001 n=1024 dtype=bf16 pass=fwd");
  await rowOf(page, "simple").first().waitFor({ state: "detached" });
  await page.getByRole("link", { name: "tuned" }).click();
  await page.getByRole("button", { name: "twin" }).waitFor();
});

browserTest(
  "any impl can be the baseline, and a throttled result has all its flags and no speed-up",
  {},
  async ({ page, service, open }) => {
    const flags = ["unconverged", "throttled"].map((code) => ({ code, message: code }));
    const isHot = ({ impl, params }) => impl === "simple" && params.batch === 1;
    await service.load(halved((result) => isHot(result) && { flags, median_ns: 9000 }));
    await open("/operator?name=gdn_decode");
    await page.getByLabel("Baseline").selectOption("simple");
    await tileOf(page, "tuned over simple").getByText("2.00×", { exact: true }).waitFor();
    await tileOf(page, "tuned over simple").getByText("geomean of 18 cases").waitFor();
    await page.getByRole("columnheader", { name: "simple, the baseline" }).waitFor();
    for (const route of ["speedups", "speedups/history"]) {
      const [{ geomean, cases }] = (await service.api(`${route}?baseline=simple`)).items;
      assert.deepEqual([geomean.toFixed(9), cases], ["2.000000000", 18]);
    }
    const row = await rowOf(page, "batch=1 ").first().innerText();
    assert.match(row, /throttled[^]*unconverged/);
    assert.doesNotMatch(row, /×|best/);
    assert.deepEqual(await pointsDrawn(page), [10, 9]);
  },
);

browserTest(
  "a speed-up stays when a suite without the baseline measures the same cases",
  {},
  async ({ page, service, open }) => {
    const night = (ago, suite, fields) =>
      halved(() => ({
        run_uuid: undefined,
        run_details: { suite },
        time: daysAgo(ago),
        ...fields,
      }));
    for (const ago of [3, 2]) await service.load(night(ago, "peers", { baseline: "simple" }));
    const faster = (result) => ({ ...result, median_ns: result.median_ns / 2 });
    const tuned = night(1, "nightly").filter(({ impl }) => impl === "tuned");
    await service.load(tuned.map(faster));
    await open("/");
    await rowOf(page, "gdn_decode").getByText("4.00×").waitFor();
    await open("/operator?name=gdn_decode");
    await tileOf(page, "tuned over simple").getByText("4.00×", { exact: true }).waitFor();
    const geomeans = async (route) =>
      (await service.api(route)).items.map(({ geomean }) => geomean?.toFixed(6));
    assert.deepEqual(await geomeans("speedups"), ["4.000000"]);
    assert.deepEqual(await geomeans("speedups/history"), ["2.000000", "2.000000"]);
  },
);

browserTest(
  "a stray shape is not joined to a sweep, and another timing is not called unmeasured",
  {},
  async ({ page, service, open }) => {
    const sweep = halved().filter(({ params }) => params.dk === 128);
    const stray = { ...sweep.at(0), params: { ...sweep.at(0).params, batch: 48, dk: 256 } };
    const other = { ...sweep.at(0), run_uuid: undefined, device: "Other GPU", timing: "wall" };
    await service.load([...sweep, stray, other]);
    await open(`/operator?name=gdn_decode&at.layout=${stray.params.layout}`);
    await page.locator(".scaling figure").first().waitFor();
    assert.deepEqual(await pointsDrawn(page), [10, 10]);
    assert.equal(await page.locator("select[name='at.dk']").inputValue(), "128");

    await open("/compare/models");
    await page.getByText("not measured with the timing wall").waitFor();
  },
);

browserTest(
  "cases that read slower with another timer are not listed as unchanged",
  {},
  async ({ page, service, open }) => {
    const retimed = (result) =>
      result.run < 3
        ? result
        : { ...result, ...timesOf(result, 1.5), software: { ...result.software, timer: "2" } };
    await service.load(realResults("rms_norm").map(retimed));
    await open("/compare?base_run=2&head_run=3");
    await page.getByRole("heading", { name: /^Inconclusive.*timer/ }).waitFor();
    await page.getByRole("link", { name: "unchanged or inconclusive 36" }).waitFor();
  },
);

browserTest(
  "two device models are compared, and share a chart",
  {},
  async ({ page, service, open }) => {
    const faster = ({ impl, params }) => ({
      device: "Other GPU",
      run_uuid: undefined,
      commit: "b".repeat(40),
      median_ns: params.batch * (impl === "tuned" ? 800 : 1000),
      verdict: params.batch === 512 ? "mismatch" : "pass",
    });
    await service.load([...halved(), ...halved(faster)]);
    await open("/operator?name=gdn_decode");
    await page.getByLabel("Lines").selectOption("tuned on each model");
    await page.locator(".legend").getByText("Other GPU").waitFor();
    assert.deepEqual(await pointsDrawn(page), [10, 9]);

    await page.getByRole("link", { name: "Compare two models" }).click();
    await heading(page, "Compare");
    assert.equal(await page.getByLabel("Base").inputValue(), H100);
    const operators = page.getByRole("group", { name: "Operators" });
    assert.match(await rowOf(operators, "tuned").innerText(), /1\.25×\s+26 cases.*2 without/);
    assert.match(await rowOf(operators, "simple").innerText(), /2\.00×\s+18 cases/);
    await page.getByText("at different commits in 44 cases").waitFor();
    assert.equal(await page.locator(".verdict").count(), 0);
    await assertAccessible(page);

    await page.getByLabel("Commit").fill("da3e5995");
    await page.keyboard.press("Enter");
    await page.getByText("Other GPU has no such results").waitFor();
  },
);

browserTest(
  "a page counts a verdict as good only on the service's word",
  { expectedErrors: /Failed to load resource/ },
  async ({ page, service, open }) => {
    await service.load(halved());
    // The first answer is lost, as when the service is down while the dashboard starts.
    let asked = 0;
    await page.route("**/api/v1/session", (route) =>
      asked++ ? route.fulfill({ json: { good_verdicts: ["unchecked"] } }) : route.abort(),
    );
    await open("/results/1");
    await page.getByText("The answer was wrong").waitFor();
    assert.equal(asked, 2);
    assert.deepEqual((await service.api("session")).good_verdicts, ["pass", "unchecked"]);
  },
);
