-- Where a side has no kbench.json: the commit whose kbench.json, suites and harness it takes.
ALTER TABLE runs ADD COLUMN harness_commit_id TEXT;
ALTER TABLE runs ADD COLUMN base_harness_commit_id TEXT;
