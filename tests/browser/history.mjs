// A small history, ending an hour ago, in which every figure is known.

const DAY_MS = 86_400_000;
const NOW = Date.now();

export const NIGHTS = 30;
export const commitOf = (ago) => String(10 + ago).repeat(20);
const timeOf = (ago) => new Date(NOW - 3_600_000 - ago * DAY_MS).toISOString();

/** `resultsOf(ago)` gives one night's. Nights come oldest first. */
export const nightly = (resultsOf, { nights = NIGHTS, newest = 0 } = {}) =>
  Array.from({ length: nights }, (_, index) => newest + nights - 1 - index).flatMap((ago) =>
    resultsOf(ago).map((result) => ({
      project: "lib",
      device: "GPU",
      timing: "cupti-cold",
      commit: commitOf(ago),
      time: timeOf(ago),
      run_details: { suite: "nightly", subject: `Night ${ago}` },
      ...result,
    })),
  );

/** `tuned` takes half of `library`'s time, until `change(m, ago)` says otherwise. */
export const gemm =
  (change = () => ({})) =>
  (ago) =>
    [16, 256, 4096].flatMap((m) =>
      ["tuned", "library"].map((impl) => {
        const { factor = 1, ...fields } = (impl === "tuned" && change(m, ago)) || {};
        const noise = 1 + (((ago * 7 + m) % 5) - 2) / 20_000;
        const median_ns = m * (impl === "tuned" ? 1000 : 2000) * factor * noise;
        const figures = {
          verdict: "pass",
          median_ns,
          ci_low_ns: median_ns * 0.998,
          ci_high_ns: median_ns * 1.002,
          tb_per_s: (m * 1000) / median_ns,
          share_of_limit: (m * 500) / median_ns,
          accuracy: { tolerance_used: 0.25 },
          kernels: [{ kind: "kernel", name: "gemm", registers: 64 }],
          software: { driver: ago < 20 ? "2.0" : "1.0" },
        };
        const named = { operator: "gemm", impl, params: { m, k: 64 }, baseline: "library" };
        return { ...named, ...(!fields.status && figures), ...fields };
      }),
    );

/** The smallest shape spills from eight nights ago; last night the largest was wrong, and fast. */
export const troubled = () =>
  nightly(
    gemm((m, ago) => {
      if (m === 16 && ago < 8)
        return { factor: 1.5, kernels: [{ kind: "kernel", name: "gemm", registers: 128 }] };
      return m === 4096 && ago === 0 && { factor: 0.01, verdict: "mismatch" };
    }),
  );
