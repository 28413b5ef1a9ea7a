-- How far each entry of a project's `follow` has got on each branch.
CREATE TABLE followed_branches (
    key       TEXT NOT NULL, -- a digest of the entry's request
    branch    TEXT NOT NULL,
    commit_id TEXT NOT NULL, -- the newest that has been queued
    PRIMARY KEY (key, branch)
) STRICT, WITHOUT ROWID;

CREATE INDEX runs_by_suite ON runs (project, suite, branch);
