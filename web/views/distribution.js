// The spread of a result's samples, drawn from its quantiles.

import { el, svg } from "../lib/dom.js";
import { formatChange, formatTime } from "../lib/format.js";

const [WIDTH, HEIGHT, MARGIN, FOOT] = [560, 168, 34, 128];
const BINS = 48;
// The axis spans at least this share of the median on each side, so that a narrow distribution
// looks narrow.
const MIN_REACH = 0.02;
/** Places in `quantiles_ns`. */
const QUANTILES = { Min: 0, "5%": 1, "25%": 5, Median: 10, "75%": 15, "95%": 19, Max: 20 };

/**
 * The share of the samples in each bin, taking them as even between two quantiles.
 * @param {number[]} quantiles @param {number} low @param {number} high
 */
export function binShares(quantiles, low, high) {
  const shares = Array(BINS).fill(0);
  const places = quantiles.map((value) => ((value - low) / (high - low)) * BINS);
  places.slice(1).forEach((end, index) => {
    const start = places[index];
    for (let bin = Math.max(Math.floor(start), 0); bin <= end && bin < BINS; bin++) {
      const overlap = Math.min(end, bin + 1) - Math.max(start, bin);
      shares[bin] += (end > start ? overlap / (end - start) : 1) / (places.length - 1);
    }
  });
  return shares;
}

/** @param {number[]} quantiles_ns all 21 */
export function distributionView(quantiles_ns) {
  const [median, greatest] = [quantiles_ns[10], quantiles_ns[20]];
  // One slow sample would squeeze the rest into a single bar.
  const reach = Math.max(2 * (quantiles_ns[19] - quantiles_ns[1]), median * MIN_REACH) || 1;
  const low = Math.max(Math.min(quantiles_ns[0], median * (1 - MIN_REACH)), median - reach);
  const high = Math.min(Math.max(greatest * 1.001, median * (1 + MIN_REACH)), median + reach) || 1;
  const shares = binShares(quantiles_ns, low, high);
  const [tallest, step] = [Math.max(...shares), (WIDTH - 2 * MARGIN) / BINS];
  /** @param {number} value */
  const x = (value) => MARGIN + ((value - low) / (high - low)) * (WIDTH - 2 * MARGIN);
  const bars = shares.map((share, bin) => {
    const height = (share / tallest) * (FOOT - 24);
    return svg("rect", {
      x: MARGIN + bin * step,
      y: FOOT - height,
      width: step - 1.5,
      height,
      class: "bin",
    });
  });
  const ends = [low, high].map((value) => [
    svg("text", { x: x(value), y: FOOT + 17, class: "middle" }, formatTime(value)),
    svg("text", { x: x(value), y: FOOT + 35, class: "middle" }, formatChange(value / median)),
  ]);
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "drawing distribution", "aria-hidden": "true" },
    bars,
    svg("path", { class: "rule", d: `M${MARGIN} ${FOOT}H${WIDTH - MARGIN}` }),
    svg("path", { class: "median", d: `M${x(median)} 18V${FOOT}` }),
    svg("text", { x: x(median), y: 13, class: "middle" }, "median"),
    ends,
  );
  const figures = Object.entries(QUANTILES).map(([name, at]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, formatTime(quantiles_ns[at]))),
  );
  const cut = greatest > high || quantiles_ns[0] < low;
  const caption = `Estimated from every fifth percentile${cut ? "; the tail goes beyond the axis" : ""}.`;
  return [
    plot,
    el("dl", { class: "quantiles" }, figures),
    el("small", { class: "muted" }, caption),
  ];
}
