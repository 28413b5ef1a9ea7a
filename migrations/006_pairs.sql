-- What only a paired run has.
ALTER TABLE runs ADD COLUMN fetch_ref TEXT;    -- a ref beyond branches and tags that holds its head
ALTER TABLE runs ADD COLUMN unbuilt_side TEXT; -- base or head, where that one does not build
ALTER TABLE runs ADD COLUMN only_json TEXT;    -- the keys of the only cases that it measures
ALTER TABLE runs ADD COLUMN untouched INTEGER; -- cases left out for their `paths`
ALTER TABLE runs ADD COLUMN gate TEXT;         -- its verdict, once it is done

-- A case as each side's suite has it. Each attempt's case names its row as `pair`.
CREATE TABLE planned_pairs (
    id        INTEGER PRIMARY KEY,
    job       INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    base_json TEXT,
    head_json TEXT
) STRICT;
CREATE INDEX planned_pairs_by_job ON planned_pairs (job);

-- It holds for its run, and for those of the same commit that are queued afterwards.
CREATE TABLE accepted_slowdowns (
    id          INTEGER PRIMARY KEY,
    run         INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    filter      TEXT,
    reason      TEXT NOT NULL,
    accepted_by TEXT,
    time_ms     INTEGER NOT NULL
) STRICT;
CREATE INDEX accepted_slowdowns_by_run ON accepted_slowdowns (run);

-- The confirming and bisecting of a regression. It starts again if the alert's commits move.
CREATE TABLE investigations (
    alert        INTEGER PRIMARY KEY REFERENCES alerts ON DELETE CASCADE,
    good_commit  TEXT NOT NULL,
    bad_commit   TEXT NOT NULL,
    run          INTEGER REFERENCES runs ON DELETE SET NULL, -- the one that it waits for
    ended        INTEGER NOT NULL,
    finding_json TEXT NOT NULL, -- as the API shows it
    search_json  TEXT NOT NULL  -- what it needs to go on
) STRICT;
