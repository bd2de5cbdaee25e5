-- Times are nanoseconds since 1970, and sizes are bytes.

-- Has one row.
CREATE TABLE settings (
    salt       BLOB NOT NULL,
    size_limit INTEGER NOT NULL,
    total_size INTEGER NOT NULL
) STRICT;

CREATE TABLE entries (
    entry     INTEGER PRIMARY KEY AUTOINCREMENT,
    key       BLOB NOT NULL UNIQUE,
    checksum  INTEGER NOT NULL, -- CRC-32 of the key and the body
    body      BLOB,             -- NULL if it is in `chunks`
    flow      TEXT NOT NULL,
    task_id   TEXT NOT NULL,
    item      INTEGER,
    series    BLOB,             -- NULL for an auxiliary entry
    size      INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    used_at   INTEGER NOT NULL  -- `uses` may have a later time
) STRICT;
CREATE INDEX entries_by_flow ON entries (flow);
CREATE INDEX entries_by_series ON entries (series);
CREATE INDEX entries_by_use ON entries (used_at);

CREATE TABLE chunks (
    entry  INTEGER NOT NULL,
    field  INTEGER NOT NULL, -- 0: the body. 1: the inputs
    number INTEGER NOT NULL,
    bytes  BLOB NOT NULL,
    PRIMARY KEY (entry, field, number)
) STRICT;

-- Hits that are not yet in `entries.used_at`. An unchanged rerun writes one row, not one for each task.
CREATE TABLE uses (
    first_entry INTEGER NOT NULL,
    last_entry  INTEGER NOT NULL,
    used_at     INTEGER NOT NULL,
    PRIMARY KEY (first_entry, last_entry)
) STRICT, WITHOUT ROWID;

-- A claim is valid while the file `owners/OWNER` is locked.
CREATE TABLE claims (
    key   BLOB PRIMARY KEY,
    owner INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER add_entry AFTER INSERT ON entries BEGIN
    UPDATE settings SET total_size = total_size + new.size;
END;

CREATE TRIGGER remove_entry AFTER DELETE ON entries BEGIN
    UPDATE settings SET total_size = total_size - old.size;
    DELETE FROM chunks WHERE entry = old.entry;
END;
