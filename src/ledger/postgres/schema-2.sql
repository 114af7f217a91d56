-- Format 2, the first in PostgreSQL. The scripts for SQLite say what the columns hold. Text sorts by its bytes, as there.

CREATE SCHEMA IF NOT EXISTS writegate;

CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (2);

CREATE TABLE instances (
    id      TEXT COLLATE "C" PRIMARY KEY,
    url     TEXT COLLATE "C" NOT NULL,
    daemon  BIGINT NOT NULL,
    started TEXT COLLATE "C" NOT NULL,
    -- Its last sign of life, by the database's clock.
    seen    TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE sessions (
    id       TEXT COLLATE "C" PRIMARY KEY,
    instance TEXT COLLATE "C" NOT NULL,
    state    TEXT COLLATE "C" NOT NULL,
    opened   TEXT COLLATE "C" NOT NULL,
    json     TEXT COLLATE "C" NOT NULL
);
CREATE INDEX open_sessions ON sessions (instance) WHERE state = 'open';

CREATE TABLE writes (
    id          TEXT COLLATE "C" PRIMARY KEY,
    session     TEXT COLLATE "C" NOT NULL,
    arrival     BIGINT NOT NULL,
    state       TEXT COLLATE "C" NOT NULL,
    expires     TEXT COLLATE "C",
    place       TEXT COLLATE "C",
    fingerprint TEXT COLLATE "C",
    json        TEXT COLLATE "C" NOT NULL,
    -- The order of insertion, which SQLite keeps by itself.
    rowid       BIGSERIAL
);
CREATE INDEX writes_of_session ON writes (session, arrival);
CREATE INDEX unknown_writes ON writes (place) WHERE state = 'unknown';
CREATE INDEX waiting_writes ON writes (expires) WHERE expires IS NOT NULL;

CREATE TABLE claims (
    point    TEXT COLLATE "C" PRIMARY KEY,
    write_id TEXT COLLATE "C" NOT NULL
);

CREATE TABLE events (
    seq      BIGSERIAL PRIMARY KEY,
    session  TEXT COLLATE "C" NOT NULL,
    write_id TEXT COLLATE "C" NOT NULL,
    json     TEXT COLLATE "C" NOT NULL
);
CREATE INDEX events_of_session ON events (session, seq);

CREATE TABLE receipts (
    seq      BIGINT PRIMARY KEY,
    chain    TEXT COLLATE "C" NOT NULL,
    n        BIGINT NOT NULL,
    hash     TEXT COLLATE "C" NOT NULL,
    write_id TEXT COLLATE "C" NOT NULL,
    time     TEXT COLLATE "C" NOT NULL,
    signed   TEXT COLLATE "C" NOT NULL,
    payload  TEXT COLLATE "C",
    UNIQUE (chain, n)
);

CREATE TABLE tokens (
    digest  TEXT COLLATE "C" PRIMARY KEY,
    agent   TEXT COLLATE "C" NOT NULL,
    session TEXT COLLATE "C",
    created TEXT COLLATE "C" NOT NULL
);

CREATE TABLE calls (
    write_id  TEXT COLLATE "C" PRIMARY KEY,
    claim     TEXT COLLATE "C" UNIQUE,
    scope     TEXT COLLATE "C" NOT NULL,
    resources TEXT COLLATE "C" NOT NULL,
    seconds   BIGINT NOT NULL,
    until     TEXT COLLATE "C",
    result    TEXT COLLATE "C"
);
CREATE INDEX ended_calls ON calls (until);

-- The public keys of every home that has signed here.
CREATE TABLE keys (
    id  TEXT PRIMARY KEY,
    pem TEXT NOT NULL
);
