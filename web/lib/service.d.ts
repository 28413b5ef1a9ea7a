// What the pages of routes-service.js know beyond types.d.ts.

interface Run {
  purpose: string;
  base?: string;
  gate?: string;
  subject?: string;
  author?: string;
  remaining_s?: number;
  log_bytes?: number;
}

interface Result {
  side?: string;
  attempt?: number;
  metric?: string;
  value?: number;
  ci_low?: number;
  ci_high?: number;
  unit?: string;
}

interface Allocation {
  name: string;
  node?: string;
  submitted_time: string;
  granted_time?: string;
  ended_time?: string;
}

interface Job {
  stage: string;
  allocations?: Allocation[];
}

interface Device {
  allocation?: Allocation;
  problem?: string;
  memory_limit_bytes?: number;
  available_time?: string;
  hold?: { until: string; held_by: string; reason?: string };
}

interface Suite {
  description?: string;
}

interface QueuedJob {
  id: number;
  run: number;
  project: string;
  suite: string;
  state: string;
  stage: string;
  priority: number;
  device: string;
  device_id?: string;
  time: string;
  progress: Progress;
}

interface Schedule {
  project: string;
  suite: string;
  cron: string;
  time_zone: string;
  next_time: string;
  devices: string[];
}

interface Project {
  name: string;
  suites: string[];
}

interface ApiSchema {
  $ref?: string;
  type?: string;
  format?: string;
  description?: string;
  enum?: string[];
  anyOf?: ApiSchema[];
  items?: ApiSchema;
  properties?: Record<string, ApiSchema>;
  required?: string[];
}

interface ApiParameter {
  name: string;
  in: "path" | "query" | "header";
  description?: string;
  required: boolean;
  schema: ApiSchema;
  example?: string | number;
}

interface ApiBody {
  description?: string;
  content?: Record<string, { schema: ApiSchema; example?: unknown }>;
}

interface ApiOperation {
  operationId: string;
  tags: string[];
  summary: string;
  description?: string;
  security: object[];
  parameters?: ApiParameter[];
  requestBody?: ApiBody;
  responses: Record<string, ApiBody>;
}

interface ApiRoute extends ApiOperation {
  method: string;
  path: string;
}

interface ApiDescription {
  info: { version: string; description: string };
  tags: { name: string; description?: string }[];
  paths: Record<string, Record<string, ApiOperation>>;
  components: { schemas: Record<string, ApiSchema> };
}

interface Destination {
  name: string;
  kind: string;
  pending: number;
  failed: number;
  problem?: string;
}

interface Delivery {
  id: number;
  destination: string;
  summary: string;
  state: string;
  attempts: number;
  error?: string;
  created_time: string;
}

type DeliveryList = List<Delivery> & { destinations: Destination[] };
