import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

import { assertAccessible, browserTest, rowOf } from "./browser.mjs";
import { ROOT } from "./service.mjs";
import { MARKUP } from "./suites.mjs";

const recorded = gunzipSync(readFileSync(join(ROOT, "tests/fixtures/h200-regressions.jsonl.gz")))
  .toString()
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

browserTest(
  "a regression shows its cause, and unfolds to its timeline, counters and SASS diff",
  {},
  async ({ page, service, open }) => {
    const results = recorded.filter(({ impl }) => impl === "narrow_loads-cuda");
    for (const { commit, kernels, machine_code } of results) {
      kernels[0].name = MARKUP;
      const load = commit === "base" ? "LDG.E.128" : "LDG.E.U16";
      machine_code[kernels[0].code_hash].sass = `${load} R4, [R2]\nEXIT\n`;
    }
    await service.load(results);
    await open("/compare?base=base&head=head");
    const row = rowOf(page, "narrow_loads-cuda").first();
    await row.getByText("Global loads went from 128 to 16 bits each").waitFor();
    await row.getByText("Timeline, counters and code").click();
    await row.getByText("SASS diff").click();
    assert.equal(await row.locator(".diff .added").innerText(), "+LDG.E.U16 R4, [R2]");
    const timeline = row.getByRole("group", { name: "Timeline" });
    const [base, head] = await timeline.getByText(MARKUP).all();
    const ratio = (await head.boundingBox()).width / (await base.boundingBox()).width;
    assert.ok(Math.abs(ratio - results[1].median_ns / results[0].median_ns) < 0.05, ratio);
    const counters = await row.getByRole("group", { name: "Counters" }).innerText();
    assert.match(counters, /load requests\s+65,536\s+524,288/);
    await assertAccessible(page);
  },
);
