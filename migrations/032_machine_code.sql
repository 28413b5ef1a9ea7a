-- Kernels' SASS, once for each code_hash.
CREATE TABLE machine_code (
    hash         TEXT PRIMARY KEY,
    used_time_ms INTEGER NOT NULL, -- when a result last came with it
    sass         TEXT NOT NULL
) STRICT;
CREATE INDEX machine_code_by_age ON machine_code (used_time_ms);
