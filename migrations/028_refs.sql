-- A git project's branches and tags at its last fetch.
CREATE TABLE refs (
    project           TEXT NOT NULL,
    name              TEXT NOT NULL,
    is_tag            INTEGER NOT NULL,
    commit_id         TEXT NOT NULL,
    commit_time_ms    INTEGER NOT NULL,
    on_default_branch INTEGER NOT NULL, -- the default branch holds the commit
    PRIMARY KEY (name, project, is_tag)
) STRICT, WITHOUT ROWID;
CREATE INDEX refs_by_commit ON refs (project, is_tag, commit_id);

-- The last fetch that a request waited for.
CREATE TABLE awaited_fetches (
    project         TEXT PRIMARY KEY,
    started_time_ms INTEGER NOT NULL,
    failure         TEXT
) STRICT, WITHOUT ROWID;

-- Many old commits may fail to build, and none of that is news.
DROP TRIGGER note_failed_run;
CREATE TRIGGER note_failed_run AFTER UPDATE OF state ON runs
WHEN new.state = 'failed' AND old.state <> 'failed' AND new.purpose = 'history'
    AND new.source <> 'backfill'
BEGIN
    INSERT OR IGNORE INTO failed_run_news VALUES (new.id);
END;
