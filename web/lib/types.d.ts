// The dashboard's own types. The API's are in openapi.d.ts, which `make lint` writes.

type Query = Record<string, string | number | null | undefined>;

interface List<Item> {
  items: Item[];
  next: string | null;
}

// What several of the API's objects have in common.
type Case = Pick<Series, "operator" | "impl" | "params">;
/** "absent" is the dashboard's own: a run should have had the case, and did not. */
type Outcome = Pick<Result, "verdict" | "reason"> & { status: Status | "absent" };
type TrendPoint = Omit<Point, "status"> & Outcome;
type Measure = Pick<Result, "metric" | "unit" | "better">;
type Commit = Partial<Pick<Run, "project" | "subject" | "author" | "branch">> &
  Pick<ComparedSide, "commit">;
type Judgement = Pick<
  Comparison,
  "gate" | "reasons" | "counts" | "geomean_ratio" | "geomean_cases"
>;

// The parts of an OpenAPI document that the API page reads.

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
