-- Times are milliseconds since 1970 in UTC. Columns that end in _json hold JSON.
-- Words such as a state or a purpose have no CHECK, because SQLite cannot widen one in place.

CREATE TABLE projects (
    name           TEXT PRIMARY KEY,
    default_branch TEXT NOT NULL DEFAULT 'main'
) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid             TEXT NOT NULL UNIQUE,
    purpose          TEXT NOT NULL,    -- history, gate, confirm, bisect
    state            TEXT NOT NULL,    -- queued, running, done, failed, cancelled
    visible          INTEGER NOT NULL, -- 0 while an import is still writing it
    project          TEXT NOT NULL REFERENCES projects,
    suite            TEXT,
    filter           TEXT,
    branch           TEXT NOT NULL,
    commit_id        TEXT,
    commit_time_ms   INTEGER,
    subject          TEXT,
    author           TEXT,
    base_commit_id   TEXT,             -- the other side of a paired run
    -- The run's place in history is (history_time_ms, commit_depth, time_ms).
    history_time_ms  INTEGER NOT NULL, -- the commit's time, else the run's
    commit_depth     INTEGER NOT NULL, -- first parents above the root commit; 0 where unknown
    time_ms          INTEGER NOT NULL,
    started_time_ms  INTEGER,
    finished_time_ms INTEGER,
    source           TEXT NOT NULL,    -- api, schedule, first-run
    requested_by     TEXT,
    request_json     TEXT,
    message          TEXT,
    measured         INTEGER NOT NULL DEFAULT 0,
    skipped          INTEGER NOT NULL DEFAULT 0,
    errors           INTEGER NOT NULL DEFAULT 0,
    failed_verdicts  INTEGER NOT NULL DEFAULT 0,
    log_bytes        INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX runs_by_commit ON runs (commit_id);
CREATE INDEX runs_by_branch ON runs (branch);
CREATE INDEX runs_by_state ON runs (state);
CREATE INDEX runs_hidden ON runs (id) WHERE NOT visible;

CREATE TABLE run_log (
    run          INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    offset_bytes INTEGER NOT NULL,
    text         TEXT NOT NULL,
    PRIMARY KEY (run, offset_bytes)
) STRICT;

CREATE TABLE jobs (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    run              INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    state            TEXT NOT NULL,    -- as a run's
    stage            TEXT NOT NULL,    -- build, which holds no device, then measure
    priority         INTEGER NOT NULL,
    device           TEXT NOT NULL,    -- the model
    device_kind      TEXT NOT NULL,
    target_device_id TEXT,             -- NULL: whichever device of that model is idle
    device_id        TEXT,             -- the one that has, or last had, the job
    cases            INTEGER NOT NULL DEFAULT 0,
    cases_done       INTEGER NOT NULL DEFAULT 0,
    started_time_ms  INTEGER,
    finished_time_ms INTEGER,
    message          TEXT
) STRICT;
CREATE INDEX jobs_by_run ON jobs (run);
CREATE INDEX jobs_in_queue ON jobs (priority DESC, id) WHERE state = 'queued';
CREATE INDEX jobs_running ON jobs (device_id) WHERE state = 'running';

-- A job's cases as they were expanded, so that editing a suite does not change a queued run.
CREATE TABLE cases (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    job       INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    side      TEXT,                    -- base or head, in a paired run
    attempt   INTEGER,
    result    INTEGER,                 -- NULL until it has one
    case_json TEXT NOT NULL
) STRICT;
CREATE INDEX cases_by_job ON cases (job, result);

CREATE TABLE series (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    project       TEXT NOT NULL REFERENCES projects,
    identity_json TEXT NOT NULL,       -- operator, impl and params, in a form that outlives renames
    device        TEXT NOT NULL,       -- '' where an import has none; timing and impl likewise
    timing        TEXT NOT NULL,
    metric        TEXT NOT NULL,
    unit          TEXT NOT NULL,
    better        TEXT NOT NULL,
    -- What it is called today.
    operator      TEXT NOT NULL,
    impl          TEXT NOT NULL,
    params_json   TEXT NOT NULL,
    search_text   TEXT NOT NULL,
    visible       INTEGER NOT NULL DEFAULT 0, -- 1 once a visible run has a result in it
    -- The summary of the default branch, rewritten whenever that gains or loses a point.
    points        INTEGER NOT NULL DEFAULT 0,
    latest_result INTEGER,
    summary_json  TEXT NOT NULL DEFAULT '{"points":0,"recent":[]}',
    UNIQUE (project, identity_json, device, timing, metric)
) STRICT;
CREATE INDEX series_by_operator ON series (operator);
CREATE INDEX series_by_device ON series (device);

-- What many results have in common: kernels' resources, software versions, device limits.
CREATE TABLE shared_parts (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    TEXT NOT NULL UNIQUE,
    part_json TEXT NOT NULL
) STRICT;

CREATE TABLE results (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    run         INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    job         INTEGER,               -- NULL for an import
    series      INTEGER NOT NULL REFERENCES series,
    side        TEXT,
    attempt     INTEGER,
    device_id   TEXT,
    status      TEXT NOT NULL,
    reason      TEXT,
    verdict     TEXT,
    value       REAL,                  -- in the series' unit; median_ns for the metric time
    ci_low      REAL,
    ci_high     REAL,
    kernels     INTEGER REFERENCES shared_parts,
    software    INTEGER REFERENCES shared_parts,
    limits      INTEGER REFERENCES shared_parts,
    detail_json TEXT                   -- every other field
) STRICT;
-- Each index ends in the id, so a filtered page is read in order and stops when it is full.
CREATE INDEX results_by_run ON results (run);
CREATE INDEX results_by_series ON results (series);
CREATE INDEX results_by_device ON results (device_id) WHERE device_id IS NOT NULL;
CREATE INDEX results_unmeasured ON results (status) WHERE status <> 'measured';
CREATE INDEX results_by_verdict ON results (verdict);
CREATE INDEX results_bad ON results (id)
    WHERE status = 'error' OR verdict NOT IN ('pass', 'unchecked');
CREATE INDEX results_flagged ON results (id)
    WHERE instr(detail_json, '"flags":[') AND json_array_length(detail_json, '$.flags');

-- History: a narrow copy of each result of a history run, clustered in the order of a trend.
CREATE TABLE points (
    series          INTEGER NOT NULL REFERENCES series,
    branch          TEXT NOT NULL,
    history_time_ms INTEGER NOT NULL,
    commit_depth    INTEGER NOT NULL,
    run_time_ms     INTEGER NOT NULL,
    result          INTEGER NOT NULL,
    run             INTEGER NOT NULL,
    status          TEXT NOT NULL,
    reason          TEXT,
    verdict         TEXT,
    value           REAL,
    ci_low          REAL,
    ci_high         REAL,
    tolerance_used  REAL,
    PRIMARY KEY (series, branch, history_time_ms, commit_depth, run_time_ms, result)
) STRICT, WITHOUT ROWID;

-- Series whose default branch has changed since it was last analysed. Whoever analyses one
-- deletes its row only if the revision is still the one that it read.
CREATE TABLE changed_series (
    series   INTEGER PRIMARY KEY REFERENCES series ON DELETE CASCADE,
    revision INTEGER NOT NULL
) STRICT;

CREATE TABLE idempotency_keys (
    key            TEXT PRIMARY KEY,
    request_digest TEXT NOT NULL,
    run            INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX idempotency_keys_by_run ON idempotency_keys (run);

CREATE TABLE schedules (
    key             TEXT PRIMARY KEY,  -- a digest of the schedule as configured
    handled_time_ms INTEGER NOT NULL,  -- nothing is owed for any time up to this
    run             INTEGER REFERENCES runs ON DELETE SET NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
    name            TEXT PRIMARY KEY,
    digest          TEXT NOT NULL UNIQUE, -- SHA-256; the token itself is never stored
    scope           TEXT NOT NULL,        -- read, write
    created_time_ms INTEGER NOT NULL,
    revoked_time_ms INTEGER
) STRICT, WITHOUT ROWID;
