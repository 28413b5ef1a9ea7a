// Three real runs of `nightly` on an H100, all of one commit: gdn_decode, grouped_gemm and rms_norm.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

import { ROOT } from "./service.mjs";

const DAY_MS = 86_400_000;
const NOW = Date.now();

export const H100 = "NVIDIA H100 80GB HBM3";
export const daysAgo = (days) => new Date(NOW - 3_600_000 - days * DAY_MS).toISOString();

const exported = gunzipSync(readFileSync(join(ROOT, "tests/fixtures/h100-nightly.jsonl.gz")))
  .toString()
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

/**
 * The export, for `service.load`; with `operator`, only its results. The dates are moved so that
 * tests do not age: the runs are the last three nights, and the commit is 45 days old.
 */
export const realResults = (operator) =>
  exported
    .filter((result) => !operator || result.operator === operator)
    .map((result) => ({ ...result, time: daysAgo(3 - result.run), commit_time: daysAgo(45) }));
