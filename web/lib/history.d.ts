// The API's objects for overviews, comparisons and alerts: docs/dashboard.md, compare.md, alerts.md.

interface Measure {
  metric?: string;
  unit?: string;
  better?: "lower" | "higher";
}

interface Commit {
  project?: string;
  commit?: string;
  subject?: string;
  author?: string;
  branch?: string;
}

type OutcomeCounts = Record<
  "good" | "failed" | "error" | "skipped" | "absent" | "throttled" | "planted",
  number
>;
type AlertKind = "broken" | "regression" | "accuracy" | "missing" | "improvement";
type Gate = "pass" | "fail" | "inconclusive";

interface Speedup {
  device?: string;
  project: string;
  impl: string;
  baseline: string;
  timing?: string;
  geomean: number | null;
  min: number | null;
  max: number | null;
  cases: number;
  left_out: number;
}

interface OverviewRow extends Measure {
  project: string;
  operator: string;
  device?: string;
  time: string;
  counts: OutcomeCounts;
  series_alerted?: number;
  regressed?: number;
  improved?: number;
  worst?: { series: number; ratio: number };
  trend: (number | null)[];
  change?: { ratio: number; cases: number };
  trend_change?: { ratio: number; cases: number };
  speedup?: Speedup;
}

interface Judgement {
  gate: Gate;
  reasons: string[];
  counts: Record<string, number>;
  geomean_ratio: number | null;
  geomean_cases: number;
}

interface JudgedRun extends Commit, Judgement {
  run: number;
  previous_run: number;
  previous_commit?: string;
  planted?: number;
  suite?: string;
  time: string;
}

interface Overview extends List<OverviewRow> {
  total: number;
  time?: string;
  counts: OutcomeCounts;
  runs: JudgedRun[];
  runs_left_out: number;
  open_alerts: Record<AlertKind, number>;
  projects: string[];
}

interface Standing extends Case, Outcome, Measure {
  device?: string;
  series: number;
  result: number;
  unit: string;
  timing?: string;
  time: string;
  absent?: boolean;
  value?: number;
  baseline?: string;
  speedup?: number;
  tb_per_s?: number;
  tflop_per_s?: number;
  share_of_limit?: number;
  bound?: string;
  flag?: string;
  alert?: number;
  recent: (number | null)[];
}

interface OperatorGroup {
  project: string;
  device?: string;
  metric: string;
  series: number;
}

interface StandingList extends List<Standing> {
  total: number;
  speedups: Speedup[];
  groups: OperatorGroup[];
}

interface Difference {
  what: string;
  base: unknown;
  head: unknown;
  kernel?: string;
  series_count?: number;
}

interface ComparedSide extends Outcome {
  result?: number;
  value?: number;
  message?: string;
}

interface ComparedCase extends Case, Measure {
  series?: number;
  device?: string;
  change: string;
  gate?: "fail" | "inconclusive";
  ratio: number | null;
  base?: ComparedSide;
  head?: ComparedSide;
  threshold?: number;
  noise_from?: string;
  attempts?: number;
  accepted?: { reason: string; by?: string };
  cause?: string;
  note?: string;
  differences: Difference[];
}

interface Comparison extends List<ComparedCase>, Judgement {
  notes: string[];
  total: number;
  base: Commit & { runs: number[] };
  head: Commit & { runs: number[] };
}

interface Change {
  subject?: string;
  kind: AlertKind;
  run: number;
  result?: number;
  last_good_result?: number;
  throttled?: boolean;
  commit?: string;
  time: string;
  run_time?: string;
  before?: number;
  after?: number;
  ratio?: number;
  tolerance_used_before?: number;
  tolerance_used_after?: number;
  drift?: boolean;
  ended?: string;
  alert?: number;
  state?: string;
  cause?: string;
}

interface AlertSeries extends Case, Measure, Change, Partial<Outcome> {
  series: number;
  unit: string;
  device?: string;
  differences?: Difference[];
}

interface Alert extends Commit {
  id: number;
  kind: AlertKind;
  state: string;
  resolution?: string;
  merged_into?: number;
  run?: number;
  time?: string;
  created_time: string;
  last_good_commit?: string;
  last_good_run?: number;
  series_count: number;
  series_ended: number;
  drift?: boolean;
  investigation?: { summary: string; runs: number[]; commit?: string; candidates?: string[] };
  cause?: string;
  why?: string;
  differences?: Difference[];
  worst: AlertSeries[];
  note?: string;
  triaged_by?: string;
  triaged_time?: string;
}

interface Timeline {
  changes: Change[];
  notes: { id: number; time: string; text: string; author?: string; commit?: string }[];
  software: { time: string; result: number; commit?: string; differences: Difference[] }[];
}

interface FullResult extends Result, Measure {
  project: string;
  value?: number;
  ci_low?: number;
  ci_high?: number;
  baseline?: string;
  config?: unknown;
  counters?: unknown;
  repeat_command?: string;
  profile_command?: string;
}
