-- Detection passes over what was measured on a slowed GPU, by the rule of util/throttling.h.
-- Few results are, so the index is small, and most are spared the parsing.
ALTER TABLE results ADD COLUMN throttled INTEGER GENERATED ALWAYS AS
    (iif(instr(detail_json, '"throttle'),
         instr(detail_json -> 'flags', '"code":"throttled"') > 0
         OR detail_json -> '$.conditions.throttle_reasons' NOT IN ('[]', '["power_cap"]', 'null'),
         0));
CREATE INDEX results_throttled ON results (series) WHERE throttled;

-- The configuration's device_aliases, written at each start.
CREATE TABLE device_aliases (
    alias TEXT PRIMARY KEY,
    model TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What a series had when it was last analysed, which tells new evidence from a late import.
CREATE TABLE analysed_series (
    series        INTEGER PRIMARY KEY REFERENCES series ON DELETE CASCADE,
    points        INTEGER NOT NULL,
    latest_result INTEGER NOT NULL
) STRICT;

-- Projects whose series were analysed, and whose absences and alerts have yet to follow.
CREATE TABLE changed_projects (project TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The first run that should have had a series and did not. It holds only while `last_result` is
-- still the series' latest.
CREATE TABLE absences (
    series      INTEGER PRIMARY KEY REFERENCES series ON DELETE CASCADE,
    last_result INTEGER NOT NULL,
    run         INTEGER NOT NULL,
    retired     INTEGER NOT NULL       -- it left its suite
) STRICT;
CREATE INDEX absences_by_run ON absences (run);

-- An alert outlives its runs, so it has its own copy of their commits and time.
CREATE TABLE alerts (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    project          TEXT NOT NULL REFERENCES projects,
    kind             TEXT NOT NULL,    -- regression, improvement, broken, missing
    run              INTEGER,
    commit_id        TEXT,
    time_ms          INTEGER,
    last_good_run    INTEGER,
    last_good_commit TEXT,
    explanation_json TEXT,
    resolution       TEXT,             -- returned, retired, withdrawn, merged
    merged_into      INTEGER REFERENCES alerts,
    announced        TEXT,             -- the last event in alert_news
    created_time_ms  INTEGER NOT NULL,
    -- Only people write these four.
    triage           TEXT NOT NULL DEFAULT 'open',
    note             TEXT,
    triaged_by       TEXT,
    triaged_time_ms  INTEGER,
    state            TEXT GENERATED ALWAYS AS
        (iif(resolution IS NOT NULL AND triage IN ('open', 'acknowledged'), 'resolved', triage))
) STRICT;
CREATE INDEX alerts_by_state ON alerts (state);
CREATE INDEX alerts_by_run ON alerts (run);

-- What happened to one series. It lies after `earliest_run` and no later than `latest_run`, and
-- most likely between `last_good_run` and `run`.
CREATE TABLE changes (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    series           INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    project          TEXT NOT NULL,
    kind             TEXT NOT NULL,    -- as an alert's
    alert            INTEGER REFERENCES alerts,
    earliest_run     INTEGER NOT NULL,
    last_good_run    INTEGER NOT NULL,
    run              INTEGER NOT NULL,
    latest_run       INTEGER NOT NULL,
    latest_time_ms   INTEGER NOT NULL,
    last_good_result INTEGER NOT NULL,
    result           INTEGER,          -- NULL where the run has none
    level_before     REAL,
    level_after      REAL,
    drift            INTEGER NOT NULL,
    sure             INTEGER NOT NULL, -- it would not be expected by chance among all series
    recovery         INTEGER NOT NULL, -- it only undoes a regression
    news             INTEGER NOT NULL, -- it was found by fresh results
    ended            TEXT,             -- returned, retired, withdrawn
    dirty            INTEGER NOT NULL, -- alerts do not reflect it yet
    stands           INTEGER GENERATED ALWAYS AS (ended IS NOT 'withdrawn' AND NOT recovery)
) STRICT;
CREATE INDEX changes_by_series ON changes (series);
CREATE INDEX changes_by_alert ON changes (alert) WHERE alert IS NOT NULL;
CREATE INDEX changes_by_time ON changes (project, latest_time_ms);
CREATE INDEX changes_dirty ON changes (project) WHERE dirty;

-- A series or a run that is deleted takes its evidence with it.
CREATE TRIGGER series_leaves_alerts BEFORE DELETE ON series BEGIN
    UPDATE alerts SET resolution = 'withdrawn'
    WHERE id IN (SELECT alert FROM changes WHERE series = old.id) AND merged_into IS NULL
      AND NOT EXISTS (SELECT 1 FROM changes WHERE alert = alerts.id AND series <> old.id);
    UPDATE changes SET dirty = 1
    WHERE id IN (SELECT (SELECT id FROM changes WHERE alert = own.alert AND series <> old.id)
                 FROM changes own WHERE series = old.id);
    INSERT OR IGNORE INTO changed_projects VALUES (old.project);
END;
CREATE TRIGGER run_leaves_absences AFTER DELETE ON runs BEGIN
    INSERT INTO changed_series SELECT series, 1 FROM absences WHERE run = old.id
    ON CONFLICT DO UPDATE SET revision = revision + 1;
    DELETE FROM absences WHERE run = old.id;
END;

-- What people should be told, in order. Whoever delivers it keeps the id that it has reached.
CREATE TABLE alert_news (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    alert   INTEGER NOT NULL REFERENCES alerts,
    event   TEXT NOT NULL,             -- opened, resolved, reopened
    time_ms INTEGER NOT NULL
) STRICT;

-- Notes on the timeline. A NULL project, device or operator means all.
CREATE TABLE notes (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    time_ms         INTEGER NOT NULL,
    commit_id       TEXT,
    project         TEXT,
    device          TEXT,
    operator        TEXT,
    text            TEXT NOT NULL,
    author          TEXT,
    created_time_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX notes_by_time ON notes (time_ms);
