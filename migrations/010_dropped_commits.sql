-- The tip of a project's default branch at the last fetch.
CREATE TABLE branch_tips (
    project   TEXT NOT NULL,
    branch    TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    PRIMARY KEY (project, branch)
) STRICT, WITHOUT ROWID;

-- Commits that the branch once held and then lost to a force push. Their history runs are
-- filed under the branch "(left BRANCH)".
CREATE TABLE dropped_commits (
    project   TEXT NOT NULL,
    branch    TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    regained  INTEGER NOT NULL, -- the branch holds it again, so its runs move back
    PRIMARY KEY (project, branch, commit_id)
) STRICT, WITHOUT ROWID;
