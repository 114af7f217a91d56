-- Format 1. `json` columns hold the types of `model`; the other columns are copies to search by.

CREATE TABLE instances (
    id      TEXT PRIMARY KEY,
    url     TEXT NOT NULL,
    daemon  INTEGER NOT NULL,
    started TEXT NOT NULL
);

CREATE TABLE sessions (
    id       TEXT PRIMARY KEY,
    instance TEXT NOT NULL,
    state    TEXT NOT NULL,
    opened   TEXT NOT NULL,
    json     TEXT NOT NULL
);
CREATE INDEX open_sessions ON sessions (instance) WHERE state = 'open';

-- Each write once, in its latest state.
CREATE TABLE writes (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    arrival INTEGER NOT NULL,
    state   TEXT NOT NULL,
    expires TEXT,
    -- What duplicates are found by; null for a write that was blocked at once.
    place       TEXT,
    fingerprint TEXT,
    json    TEXT NOT NULL
);
CREATE INDEX writes_of_session ON writes (session, arrival);
CREATE INDEX unknown_writes ON writes (place) WHERE state = 'unknown';
CREATE INDEX waiting_writes ON writes (expires) WHERE expires IS NOT NULL;

-- The commit points that have been used, each by one write.
CREATE TABLE claims (
    point    TEXT PRIMARY KEY,
    write_id TEXT NOT NULL
);

-- Each change of a write's state.
CREATE TABLE events (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    session  TEXT NOT NULL,
    write_id TEXT NOT NULL,
    json     TEXT NOT NULL
);
CREATE INDEX events_of_session ON events (session, seq);

-- One for each event. `signed` is the envelope with its signature; `payload` is null once pruned.
CREATE TABLE receipts (
    seq      INTEGER PRIMARY KEY,
    chain    TEXT NOT NULL,
    n        INTEGER NOT NULL,
    hash     TEXT NOT NULL,
    write_id TEXT NOT NULL,
    time     TEXT NOT NULL,
    signed   TEXT NOT NULL,
    payload  TEXT,
    UNIQUE (chain, n)
);

-- A token is kept as its SHA-256 alone.
CREATE TABLE tokens (
    digest  TEXT PRIMARY KEY,
    agent   TEXT NOT NULL,
    session TEXT,
    created TEXT NOT NULL
);
