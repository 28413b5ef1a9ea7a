-- A pull request's entries in a merge queue are gated as it is, each in a row of its own.
CREATE TABLE pull_requests_new (
    project      TEXT NOT NULL,
    number       INTEGER NOT NULL,
    queue_branch TEXT NOT NULL,        -- of an entry in a merge queue; '' for the pull request itself
    head         TEXT NOT NULL,
    base         TEXT NOT NULL,        -- the branch that it would be merged into, or the entry ahead
    seen_time_ms INTEGER NOT NULL,     -- when `head` was first seen, by GitHub's clock
    handled      INTEGER NOT NULL,     -- `head` has had its run, or was told why not
    run          INTEGER REFERENCES runs ON DELETE SET NULL,
    reported     TEXT,                 -- the run's gate as it was last told, or 'none'; else NULL
    commented    INTEGER NOT NULL,
    comment_id   INTEGER,
    PRIMARY KEY (project, number, queue_branch)
) STRICT, WITHOUT ROWID;
INSERT INTO pull_requests_new
SELECT project, number, '', head, base, seen_time_ms, handled, run, reported, commented, comment_id
FROM pull_requests;
DROP TABLE pull_requests;
ALTER TABLE pull_requests_new RENAME TO pull_requests;
CREATE INDEX pull_requests_by_run ON pull_requests (run) WHERE run IS NOT NULL;
