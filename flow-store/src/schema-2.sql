-- The tables that format 2 adds. This file only creates tables and their indexes, because a reader of a
-- format 1 store also runs it, to create them as temporary tables.
-- They replace `tasks` and `transitions`. A blob is a sequence of postcard records, and a checksum is its CRC-32.

-- Consecutive transitions of one commit, with their small outputs. Other outputs are in `outputs`.
CREATE TABLE segments (
    segment              INTEGER PRIMARY KEY, -- run << 32 | the index of the first transition
    length               INTEGER NOT NULL,    -- the number of transitions
    last_at              INTEGER NOT NULL,    -- the time of the last one
    transitions_checksum INTEGER NOT NULL,
    outputs_checksum     INTEGER NOT NULL,
    transitions          BLOB NOT NULL,
    outputs              BLOB NOT NULL        -- last, so that reading the transitions does not load it
) STRICT;

-- The tasks of a run's latest header in order, then those that only earlier headers had. Every run has a page.
CREATE TABLE task_pages (
    run          INTEGER NOT NULL,
    remaining    INTEGER NOT NULL, -- the number of pages after this one
    definitions  INTEGER NOT NULL, -- a key of `blobs`
    fingerprints INTEGER NOT NULL, -- a key of `blobs`
    PRIMARY KEY (run, remaining)
) STRICT, WITHOUT ROWID;

-- Content that runs share. Pruning deletes the rows that no run refers to.
CREATE TABLE blobs (
    blob     INTEGER PRIMARY KEY,
    checksum INTEGER NOT NULL,
    content  BLOB NOT NULL
) STRICT;
CREATE INDEX blobs_by_checksum ON blobs (checksum);

-- The latest request for approval of each task or item. A decision is here before it is in a transition.
CREATE TABLE approvals (
    run          INTEGER NOT NULL,
    name         TEXT NOT NULL,
    state        TEXT NOT NULL, -- 'open', or 'closed' once a transition has the decision
    requested_at INTEGER NOT NULL,
    expires_at   INTEGER,
    decision     TEXT,          -- JSON
    PRIMARY KEY (run, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX undecided_approvals ON approvals (requested_at) WHERE decision IS NULL;
CREATE INDEX unapplied_decisions ON approvals (run, requested_at) WHERE state = 'open' AND decision IS NOT NULL;

-- The intervals in which no process ran a run: from its end, or its last transition before a crash, to its resume.
CREATE TABLE pauses (
    run        INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER NOT NULL,
    PRIMARY KEY (run, started_at)
) STRICT, WITHOUT ROWID;
