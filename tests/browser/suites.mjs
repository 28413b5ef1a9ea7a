// Small suites that give each kind of result.

export const MARKUP = "<img src=x onerror=alert(1)>";

const spin = { operator: "spin", params: { ns: 20000 } };
const starved = { when: { ns: 20000 }, min_free_memory: "900 TB", why: MARKUP };

export const suites = {
  quick: { benchmarks: [spin] },
  // The same case as `quick`, so its skips fall in the same series.
  starved: { benchmarks: [{ ...spin, rules: [starved] }] },
  mixed: {
    benchmarks: [
      { ...spin, rules: [starved] },
      { operator: "faulty", impls: ["correct", "wrong", "crash"] },
    ],
  },
  endless: { benchmarks: [spin, { operator: "faulty", impls: ["hang"], timeout_s: 600 }] },
};
