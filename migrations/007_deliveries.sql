-- The outbox. It holds no secret: a destination is a name, looked up in the configuration.
CREATE TABLE deliveries (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid             TEXT NOT NULL,
    destination      TEXT NOT NULL,
    subject          TEXT,             -- a newer delivery on the same subject replaces this one
    summary          TEXT NOT NULL,
    payload_json     TEXT NOT NULL,
    state            TEXT NOT NULL,    -- pending, delivered, failed, dismissed
    attempts         INTEGER NOT NULL DEFAULT 0,
    error            TEXT,
    created_time_ms  INTEGER NOT NULL,
    expiry_time_ms   INTEGER NOT NULL,
    next_time_ms     INTEGER,
    finished_time_ms INTEGER
) STRICT;
CREATE INDEX deliveries_by_state ON deliveries (state, destination);

-- How far each reader of a stream of news has got.
CREATE TABLE bookmarks (
    name  TEXT PRIMARY KEY,
    place INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- What keeps a destination from working, other than one delivery's failure.
CREATE TABLE destination_problems (
    destination TEXT PRIMARY KEY,
    message     TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Failed runs that nobody has been told of. A gate's failure goes to its pull request instead.
CREATE TABLE failed_run_news (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE
) STRICT;
CREATE TRIGGER note_failed_run AFTER UPDATE OF state ON runs
WHEN new.state = 'failed' AND old.state <> 'failed' AND new.purpose = 'history'
BEGIN
    INSERT OR IGNORE INTO failed_run_news VALUES (new.id);
END;

-- Whoever was told of an alert is also told what confirming and bisecting it found.
CREATE TRIGGER note_investigation AFTER INSERT ON investigations WHEN new.ended
BEGIN
    INSERT INTO alert_news (alert, event, time_ms)
    SELECT id, 'investigated', 1000 * strftime('%s') FROM alerts
    WHERE id = new.alert AND announced IN ('opened', 'reopened');
END;

CREATE TABLE pull_requests (
    project      TEXT NOT NULL,
    number       INTEGER NOT NULL,
    head         TEXT NOT NULL,
    base         TEXT NOT NULL,        -- the branch that it would be merged into
    seen_time_ms INTEGER NOT NULL,     -- when `head` was first seen, by GitHub's clock
    handled      INTEGER NOT NULL,     -- `head` has had its run, or was told why not
    run          INTEGER REFERENCES runs ON DELETE SET NULL,
    reported     TEXT,                 -- the run's gate as it was last told, or 'none'; else NULL
    commented    INTEGER NOT NULL,
    comment_id   INTEGER,
    PRIMARY KEY (project, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX pull_requests_by_run ON pull_requests (run) WHERE run IS NOT NULL;
