-- Format 4 remembers each tool as its server last listed it, and bounds `place`.

CREATE TABLE tools (
    -- Digests: of the server's identity with the tool's name, and of the tool's description and schemas.
    id         TEXT PRIMARY KEY,
    definition TEXT NOT NULL
);

UPDATE writes SET place = substr(place, 1, 600) WHERE length(place) > 600;

CREATE INDEX sending_writes ON writes (key_id) WHERE state = 'sending';
