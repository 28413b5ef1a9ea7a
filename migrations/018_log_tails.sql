-- The latest text of a run whose log is full. Readers resume by offset, so a log only ever grows:
-- the tail is kept apart, and joins the log when the run ends.
CREATE TABLE run_log_tails (
    run          INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    offset_bytes INTEGER NOT NULL, -- counted from where the log became full
    text         TEXT NOT NULL,
    PRIMARY KEY (run, offset_bytes)
) STRICT;

CREATE TRIGGER ended_run_gets_log_tail AFTER UPDATE OF state ON runs
WHEN new.state NOT IN ('queued', 'running')
 AND EXISTS (SELECT 1 FROM run_log_tails WHERE run = new.id) BEGIN
    INSERT INTO run_log (run, offset_bytes, text)
    SELECT run, new.log_bytes + offset_bytes - min(offset_bytes) OVER (), text
    FROM run_log_tails WHERE run = new.id;
    UPDATE runs SET log_bytes = log_bytes
        + (SELECT sum(length(CAST(text AS BLOB))) FROM run_log_tails WHERE run = new.id)
    WHERE id = new.id;
    DELETE FROM run_log_tails WHERE run = new.id;
END;
