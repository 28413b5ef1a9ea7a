-- What retention has removed from a run. The indexes hold only runs that it has yet to visit.
ALTER TABLE runs ADD COLUMN log_removed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN distributions_removed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_with_logs ON runs (coalesce(finished_time_ms, time_ms)) WHERE NOT log_removed;
CREATE INDEX runs_with_distributions ON runs (coalesce(finished_time_ms, time_ms))
    WHERE NOT distributions_removed;
