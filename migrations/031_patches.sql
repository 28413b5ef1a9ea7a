-- The diff that a run of `gate --patch` applies to its base. It is kept until the run ends.
CREATE TABLE patches (
    run  INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    diff TEXT NOT NULL
) STRICT;

CREATE TRIGGER ended_run_drops_patch AFTER UPDATE OF state ON runs
WHEN new.state NOT IN ('queued', 'running') BEGIN
    DELETE FROM patches WHERE run = new.id;
END;
