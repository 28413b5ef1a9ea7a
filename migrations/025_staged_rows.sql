-- A script's results are committed here at once, and then stored a batch at a time, so that they
-- do not hold the writer. Whatever a kill leaves here is stored before the service answers again.
CREATE TABLE staged_rows (
    id           INTEGER PRIMARY KEY,
    script_case  INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    device_id    TEXT NOT NULL,
    reported     INTEGER NOT NULL DEFAULT 0, -- how many results the earlier batches stored
    failure_json TEXT,                       -- the error that they met
    results_json TEXT NOT NULL
) STRICT;
CREATE INDEX staged_rows_by_case ON staged_rows (script_case);
