-- Devices that are lent out. A row whose time has passed means nothing.
CREATE TABLE holds (
    device_id TEXT PRIMARY KEY,
    until_ms  INTEGER NOT NULL,
    held_by   TEXT NOT NULL,
    reason    TEXT
) STRICT, WITHOUT ROWID;
