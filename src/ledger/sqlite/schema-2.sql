-- Format 2 adds the tool calls that are open, or have ended within their window.

CREATE TABLE calls (
    write_id  TEXT PRIMARY KEY,
    -- What its duplicates find it by. Null once they no longer should.
    claim     TEXT UNIQUE,
    -- Digests: of its caller and session, and (as JSON) of each path that its permit names.
    scope     TEXT NOT NULL,
    resources TEXT NOT NULL,
    -- The window: its length, and its end once the call has ended.
    seconds   INTEGER NOT NULL,
    until     TEXT,
    -- Encrypted.
    result    TEXT
);
CREATE INDEX ended_calls ON calls (until);
