-- Times are nanoseconds since 1970. Statuses and reasons are words, as in JSON.

CREATE TABLE runs (
    run        INTEGER PRIMARY KEY,
    run_id     TEXT NOT NULL UNIQUE,
    flow       TEXT NOT NULL,
    status     TEXT NOT NULL,
    trace_id   TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    params     TEXT,          -- JSON
    extra      TEXT NOT NULL, -- JSON
    ending     TEXT,          -- JSON; NULL until the run ends, and again once it is resumed
    length     INTEGER        -- how many transitions it had when it last ended
) STRICT;
CREATE INDEX runs_by_time ON runs (started_at);

CREATE TABLE tasks (
    run         INTEGER NOT NULL,
    task        INTEGER NOT NULL, -- from 0, in the order in which the run first had them
    task_id     TEXT NOT NULL,
    position    INTEGER,          -- in the flow as last opened; NULL if it is no longer in it
    fingerprint TEXT,
    info        TEXT NOT NULL,    -- JSON
    PRIMARY KEY (run, task)
) STRICT, WITHOUT ROWID;

CREATE TABLE tags (
    run INTEGER NOT NULL,
    tag TEXT NOT NULL,
    PRIMARY KEY (run, tag)
) STRICT, WITHOUT ROWID;

CREATE TABLE transitions (
    run    INTEGER NOT NULL,
    number INTEGER NOT NULL, -- from 0, without gaps
    task   INTEGER NOT NULL,
    item   INTEGER,
    status TEXT NOT NULL,
    reason TEXT,
    at     INTEGER NOT NULL,
    detail TEXT,             -- JSON
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

-- An output is cut into chunks, so that its size has no limit.
CREATE TABLE outputs (
    run        INTEGER NOT NULL,
    transition INTEGER NOT NULL,
    form       INTEGER NOT NULL, -- 1: the exact value. 2: its JSON view. 3: both, being the same text
    remaining  INTEGER NOT NULL, -- how many chunks follow this one
    checksum   INTEGER NOT NULL, -- CRC-32
    chunk      BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX outputs_by_transition ON outputs (run, transition, form, remaining);

CREATE TABLE durations (
    flow    TEXT PRIMARY KEY,
    seconds TEXT NOT NULL -- JSON, by task id
) STRICT;
