// The dashboard's arithmetic, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { formatBytes, formatPercent, formatRate, formatTime } from "../../web/lib/format.js";
import { trendColumns, valueRange } from "../../web/views/trend-data.js";

/** Values spread evenly over the powers of ten from 1 to 1e11, the same on every run. */
const magnitudes = Array.from({ length: 5000 }, (_, i) => 10 ** (((i * 0.6180339887) % 1) * 11));

test("rounding decides a time's unit", () => {
  const times = [0.5, 999.4, 999.6, 15_200, 3000, 999_999_999];
  const shown = ["0.500 ns", "999 ns", "1.00 µs", "15.2 µs", "3.00 µs", "1.00 s"];
  assert.deepEqual(times.map(formatTime), shown);
});

test("any time has three significant digits and reads back within half of the last", () => {
  const NS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 };
  for (const ns of magnitudes) {
    const [digits, unit] = formatTime(ns).split(" ");
    assert.match(digits, /^(\d\.\d\d|\d\d\.\d|\d\d\d)$/, `${ns} ns`);
    assert.ok(Math.abs((digits * NS[unit]) / ns - 1) <= 0.005, `${ns} ns`);
  }
});

test("an absent figure is a dash, never zero", () => {
  for (const format of [formatTime, formatBytes, formatPercent, formatRate])
    assert.deepEqual(
      [undefined, null, NaN].map((value) => format(value)),
      ["–", "–", "–"],
    );
});

test("a share is never rounded to none or to all", () => {
  const shown = ["0%", "<0.1%", "12.5%", ">99.9%", "100%", ">100%"];
  assert.deepEqual([0, 1e-6, 0.125, 0.9999, 1, 1.0001].map(formatPercent), shown);
});

test("sizes and rates count in thousands", () => {
  assert.equal(formatBytes(80 * 2 ** 30), "85.9 GB");
  assert.equal(formatRate(0.263, "B/s"), "263 GB/s");
});

test("only good points are plotted", () => {
  const timed = { status: "measured", value: 5, ci_low: 4, ci_high: 6 };
  const [, values, highs, lows] = trendColumns([
    { ...timed, verdict: "pass" },
    { ...timed, verdict: "mismatch" },
    { status: "skipped" },
    { status: "error" },
    { status: "measured", verdict: "unchecked", value: 7 },
  ]);
  assert.deepEqual(values, [5, null, null, null, 7]);
  assert.deepEqual(highs, [6, null, null, null, null]);
  assert.deepEqual(lows, [4, null, null, null, null]);
});

test("the axis holds every value, and a change of 0.1% fills little of it", () => {
  for (const value of magnitudes) {
    const [foot, top] = valueRange(value, value * 1.001);
    assert.ok(foot < value && top > value * 1.001 && top - foot > value * 0.05, `${value}`);
    const [wideFoot, wideTop] = valueRange(value, value * 100);
    assert.ok(wideFoot >= 0 && wideFoot <= value && wideTop > value * 100, `${value}`);
  }
});
