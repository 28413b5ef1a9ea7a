-- The cases that an acceptance cleared in its own gate, as they were there. A later gate of the
-- same commit inherits the acceptance only for these.
CREATE TABLE accepted_cases (
    acceptance INTEGER NOT NULL REFERENCES accepted_slowdowns ON DELETE CASCADE,
    series     INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    holdups    INTEGER NOT NULL, -- a bit for each compare_holdup that is not about its speed
    slowdown   REAL,             -- as a share; NULL where its speed did not hold the gate up
    PRIMARY KEY (acceptance, series)
) STRICT, WITHOUT ROWID;
CREATE INDEX accepted_cases_by_series ON accepted_cases (series);

-- Earlier acceptances list no cases. Each finished gate that inherited one gets its own copy, so
-- that its report still agrees with its verdict.
INSERT INTO accepted_slowdowns (run, filter, reason, accepted_by, time_ms)
SELECT later.id, a.filter, a.reason, a.accepted_by, a.time_ms
FROM accepted_slowdowns a CROSS JOIN runs own ON own.id = a.run
CROSS JOIN runs later ON later.commit_id = own.commit_id
WHERE later.project = own.project AND later.purpose = 'gate' AND later.state = 'done'
  AND later.id <> own.id AND a.time_ms <= later.time_ms
ORDER BY a.id;
