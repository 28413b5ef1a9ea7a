// The command on a result's page, run as it stands.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { delimiter, dirname } from "node:path";

import { browserTest } from "./browser.mjs";
import { BINARY } from "./service.mjs";

const devices = [
  { id: "roomy", kind: "host" },
  { id: "small", kind: "host", memory_limit: "1 MB" },
];
const exact = { when: { device: "small" }, tolerance: { rtol: 0, atol: 0, norm: 0 } };
const benchmarks = [
  { operator: "rewrite", params: { bytes: 4_194_304 } },
  { operator: "rms_norm", params: { m: 2, n: 64 }, rules: [exact] },
];

browserTest(
  "a result's command gives the same outcome where the configuration decided it",
  { suites: { limited: { benchmarks } }, settings: { devices } },
  async ({ page, service, open }) => {
    const results = await service.run("limited", { device: "small" });
    const outcomeOf = ({ reason, verdict }) => reason ?? verdict;
    assert.deepEqual(results.map(outcomeOf), ["memory", "mismatch"]);
    const env = { ...process.env, PATH: dirname(BINARY) + delimiter + process.env.PATH };
    for (const result of results) {
      await open(`/results/${result.id}`);
      await page.getByText(result.repeat_command).waitFor();
      await page.getByText("The configuration is a file on the machine").waitFor();
      const { stdout } = spawnSync(`${result.repeat_command} --json`, { shell: true, env });
      assert.equal(outcomeOf(JSON.parse(stdout)), outcomeOf(result));
    }
  },
);
