-- The Slurm jobs that a job has asked for. A row is written before Slurm hears of it, so that
-- whatever a crash leaves behind can be cancelled by name.
CREATE TABLE allocations (
    name              TEXT PRIMARY KEY,
    job               INTEGER NOT NULL, -- no foreign key: a name must outlive a deleted run
    device_id         TEXT NOT NULL,
    submitted_time_ms INTEGER NOT NULL,
    granted_time_ms   INTEGER,
    ended_time_ms     INTEGER,          -- NULL while Slurm may still have it
    slurm_job         TEXT,
    node              TEXT
) STRICT;
CREATE INDEX allocations_by_job ON allocations (job);
CREATE INDEX allocations_open ON allocations (device_id) WHERE ended_time_ms IS NULL;
