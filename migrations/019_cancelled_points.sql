-- A cancelled case says nothing about its series, so it has no point. The service recounts
-- pending series, and rewrites their summaries, when it starts.
CREATE INDEX results_cancelled ON results (run) WHERE reason = 'cancelled';

INSERT OR REPLACE INTO pending_series
SELECT DISTINCT series, NULL FROM results WHERE reason = 'cancelled';

DELETE FROM points WHERE (series, branch, history_time_ms, commit_depth, run_time_ms, result) IN (
    SELECT series, branch, history_time_ms, commit_depth, time_ms, results.id
    FROM results CROSS JOIN runs ON runs.id = run WHERE reason = 'cancelled');
