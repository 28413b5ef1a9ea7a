// The API's objects, as docs/api.md and docs/results.md describe them.

type Params = Record<string, string | number | boolean>;
type Query = Record<string, string | number | null | undefined>;

interface List<Item> {
  items: Item[];
  next: string | null;
}

interface Session {
  version: string;
  banner?: string;
  token?: { name: string; scope: string };
}

interface Device {
  id: string;
  kind: "cuda" | "host";
  model: string;
  total_bytes?: number;
  free_bytes?: number;
  state: string;
  run?: number;
  queue: number;
}

interface DeviceList extends List<Device> {
  no_gpu?: string;
}

interface Suite {
  name: string;
  project: string;
  file: string;
  error?: string;
  schedules?: { cron: string; next_time?: string }[];
}

interface Case {
  operator: string;
  impl: string;
  params: Params;
}

interface Progress {
  done: number;
  total: number;
}

interface Job {
  id: number;
  state: string;
  device: string;
  device_id?: string;
  message?: string;
  progress: Progress;
  case?: Case;
}

interface Run {
  id: number;
  state: "queued" | "running" | "done" | "failed" | "cancelled";
  project: string;
  suite: string;
  filter?: string;
  commit?: string;
  branch?: string;
  source?: string;
  requested_by?: string;
  message?: string;
  time: string;
  started_time?: string;
  finished_time?: string;
  counts: Record<"cases" | "measured" | "skipped" | "error" | "failed_verdicts", number>;
  progress: Progress;
  jobs: Job[];
}

interface Outcome {
  status: "measured" | "skipped" | "error" | "absent"; // the last is the dashboard's own
  verdict?: string;
  reason?: string;
}

interface OutputAccuracy {
  name: string;
  verdict: string;
  checked_share?: number;
  tolerance_used?: number;
  tolerance?: Record<string, number>;
  max_abs_error?: number;
  max_rel_error?: number;
  norm_error?: number;
  worst?: { index: unknown; got: unknown; expected: unknown };
}

interface Kernel {
  kind: string;
  name?: string;
  median_ns?: number;
  grid?: number[];
  block?: number[];
  registers?: number;
  shared_bytes?: number;
  local_bytes?: number;
  bytes?: number;
}

interface Result extends Case, Outcome {
  id: number;
  run: number;
  series?: number;
  device: string;
  device_id?: string;
  timing: string;
  commit?: string;
  branch?: string;
  time: string;
  rules?: string[];
  message?: string;
  flags?: { code: string; message: string }[];
  needed_bytes?: number;
  free_bytes?: number;
  limit_bytes?: number;
  median_ns?: number;
  ci_low_ns?: number;
  ci_high_ns?: number;
  samples?: number;
  quantiles_ns?: number[];
  busy_ns?: number;
  host_ns?: number;
  tb_per_s?: number;
  tflop_per_s?: number;
  share_of_limit?: number;
  bound?: string;
  accuracy?: { checked_share?: number; tolerance_used?: number; outputs?: OutputAccuracy[] };
  kernels?: Kernel[];
  conditions?: Record<string, unknown>;
  placement?: Record<string, unknown>;
  software?: Record<string, unknown>;
}

interface Point extends Outcome {
  run_time?: string;
  throttled?: boolean;
  result: number;
  run: number;
  time: string;
  commit?: string;
  value?: number;
  ci_low?: number;
  ci_high?: number;
  tolerance_used?: number;
}

interface PointList extends List<Point> {
  total: number;
  thinned: boolean;
}

interface Series extends Case {
  id: number;
  project: string;
  device: string;
  timing: string;
  metric: string;
  unit: string;
  better: "lower" | "higher";
  summary: { points: number; latest?: Point; recent: (number | null)[] };
}
