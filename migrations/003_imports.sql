-- An import's row is written in the step that shows its runs. Until then they are hidden, and
-- hidden runs that nothing is writing are swept away.
CREATE TABLE imports (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    digest        TEXT UNIQUE,      -- of the body and query; NULL once one of its runs is deleted
    format        TEXT NOT NULL,
    name          TEXT,
    requested_by  TEXT,
    time_ms       INTEGER NOT NULL,
    results       INTEGER NOT NULL,
    warnings_json TEXT NOT NULL
) STRICT;

ALTER TABLE runs ADD COLUMN import INTEGER REFERENCES imports ON DELETE SET NULL;
CREATE INDEX runs_by_import ON runs (import) WHERE import IS NOT NULL;

-- Series whose summary has yet to take in an import or a deletion.
CREATE TABLE pending_series (
    series       INTEGER PRIMARY KEY REFERENCES series ON DELETE CASCADE,
    added_points INTEGER            -- NULL: they must be counted again
) STRICT;
