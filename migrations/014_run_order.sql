-- Finds the run before another, in the order of history.
CREATE INDEX runs_in_order ON runs (project, suite, branch, history_time_ms, commit_depth, time_ms)
WHERE state = 'done';
