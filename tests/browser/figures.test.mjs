// The dashboard's arithmetic, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  formatBytes,
  formatChange,
  formatPercent,
  formatRate,
  formatTime,
} from "../../web/lib/format.js";
import { goodVerdicts } from "../../web/lib/outcome.js";
import { binShares } from "../../web/views/distribution.js";
import { logTicks, sliceOf } from "../../web/views/scaling-data.js";
import { columnOf, layOut, valueRange } from "../../web/views/trend-data.js";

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

for (const verdict of ["pass", "unchecked"]) goodVerdicts.add(verdict);

const dateOf = (day) => new Date(day * 86_400_000).toISOString();
const pointOn = (day, run = day, measured = day) => ({
  status: "measured",
  value: 1,
  run,
  time: dateOf(day),
  run_time: dateOf(measured),
});

test("only good points are plotted", () => {
  const timed = { status: "measured", value: 5, ci_low: 4, ci_high: 6 };
  const points = [
    { ...timed, verdict: "pass" },
    { ...timed, verdict: "mismatch" },
    { status: "skipped" },
    { status: "error" },
    { status: "measured", verdict: "unchecked", value: 7 },
  ].map((point, day) => ({ ...pointOn(day), value: undefined, ...point }));
  const { slots } = layOut([points]);
  const [values, highs, lows] = ["value", "ci_high", "ci_low"].map((end) =>
    columnOf(slots, 0, end),
  );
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

test("a line breaks over nights without runs, and not at another line's points", () => {
  const days = [...Array(40).keys()].filter((day) => day < 20 || day > 29);
  const own = days.map((day) => pointOn(day));
  const other = days.slice(0, 10).map((day) => pointOn(day + 0.5, 100 + day));
  const { slots, xs, byTime } = layOut([own, other]);
  assert.ok(byTime && xs.every((x, index) => index === 0 || x > xs[index - 1]));
  const breaks = (line) => columnOf(slots, line, "value").filter((value) => value === null).length;
  assert.deepEqual([breaks(0), breaks(1)], [1, 0]);
});

test("a line does not break between nightly runs whose commits are far apart", () => {
  const points = [...Array(12).keys()].map((run) => pointOn(run < 11 ? 0 : 51, run, 40 + run));
  assert.ok(!columnOf(layOut([points]).slots, 0, "value").includes(null));
});

test("the runs of one commit each get a place", () => {
  const points = [...Array(20).keys()].map((run) => pointOn(run < 10 ? 0 : 30, run));
  const { xs, byTime } = layOut([points]);
  assert.ok(!byTime && new Set(xs).size >= points.length);
});

test("points are dated by their runs, unless history was measured afterwards or out of order", () => {
  const clockOf = (pointAt) => layOut([[...Array(20).keys()].map(pointAt)]).clock;
  assert.equal(
    clockOf((run) => pointOn(0, run, 40 + run)),
    "run_time",
  );
  assert.equal(
    clockOf((run) => pointOn(run, run, 40 + run / 100)),
    "time",
  );
  assert.equal(
    clockOf((run) => pointOn(run, run, run === 3 ? 40 : run)),
    "time",
  );
});

test("a change has a sign, and a large one is a factor", () => {
  const shown = ["+19.0%", "−7.5%", "0.0%", "×5.00", "×0.00200", "–"];
  assert.deepEqual([1.19, 0.925, 0.9999, 5, 0.002, 0].map(formatChange), shown);
});

test("a log axis holds its values with few ticks", () => {
  for (const [index, low] of magnitudes.entries()) {
    const high = low * magnitudes[index % 97] ** 0.4;
    const ticks = logTicks(low, high);
    assert.ok(ticks[0] <= low && ticks.at(-1) >= high && ticks.length <= 8, `${low} ${high}`);
    assert.ok(ticks.length >= 2);
  }
});

test("params that follow the plotted one stay free, and others are held", () => {
  const cases = [1, 2, 4].flatMap((m) =>
    ["bf16", "fp8"].map((dtype) => ({ impl: "a", params: { m, n: 8 * m, dtype } })),
  );
  const slice = sliceOf(cases, { "at.dtype": "bf16" });
  assert.deepEqual([slice.x, slice.held.map(({ name }) => name)], ["m", ["dtype"]]);
  assert.deepEqual(slice.free, ["n"]);
  assert.deepEqual(slice.cases, [cases[0], cases[2], cases[4]]);
});

test("a distribution accounts for every sample, also where the timer's ticks tie them", () => {
  const quantiles = Array.from({ length: 21 }, (_, at) => 1000 + 32 * Math.floor(at / 6));
  const total = binShares(quantiles, 990, 1100).reduce((sum, share) => sum + share);
  assert.ok(Math.abs(total - 1) < 1e-9, `${total}`);
});
