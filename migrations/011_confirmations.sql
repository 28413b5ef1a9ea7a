-- History jobs on a default branch that have yet to be compared with the results before them, or
-- whose slower cases are being measured again. A job's series may have been measured last in
-- different runs; those runs are taken one at a time, newest first.
CREATE TABLE rechecks (
    job           INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    last_good_run INTEGER,                                    -- the earlier run that it has reached
    run           INTEGER REFERENCES runs ON DELETE SET NULL, -- the run that it waits for
    search_json   TEXT NOT NULL DEFAULT '{}'                  -- what it needs to go on
) STRICT;

-- Only history runs are checked, so a run that measures cases again never asks for another.
CREATE TRIGGER recheck_ended_job AFTER UPDATE OF state ON jobs
WHEN new.state IN ('done', 'failed') AND old.state <> new.state
BEGIN
    INSERT OR IGNORE INTO rechecks (job) SELECT new.id FROM runs JOIN projects ON name = project
    WHERE runs.id = new.run AND purpose = 'history' AND branch = default_branch;
END;

-- A series was measured again, and is worse in `run` than in `last_good_run`.
CREATE TABLE confirmations (
    series        INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    run           INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    last_good_run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    confirmed_by  INTEGER REFERENCES runs ON DELETE SET NULL,
    paired        INTEGER NOT NULL, -- the two commits differed in a paired run
    ratio         REAL,             -- the new level over the old one
    PRIMARY KEY (series, run)
) STRICT, WITHOUT ROWID;

-- Earlier investigations kept only the ratio of their worst case.
INSERT OR IGNORE INTO confirmations (series, run, last_good_run, paired, ratio)
SELECT c.series, a.run, a.last_good_run, 1, json_extract(i.finding_json, '$.ratio')
FROM investigations i
JOIN alerts a ON (a.id, a.last_good_commit, a.commit_id) = (i.alert, i.good_commit, i.bad_commit)
JOIN changes c ON c.id = (
    SELECT id FROM changes WHERE alert = a.id AND stands
    ORDER BY max(level_after / level_before, level_before / level_after) DESC LIMIT 1)
WHERE json_extract(i.finding_json, '$.ratio') IS NOT NULL
  AND a.run IN (SELECT id FROM runs) AND a.last_good_run IN (SELECT id FROM runs);
