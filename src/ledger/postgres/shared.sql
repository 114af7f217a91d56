-- What a ledger has beside the tables of its format, when hosts share it.

-- SQLite keeps the order of insertion by itself.
ALTER TABLE writes ADD COLUMN rowid BIGSERIAL;

-- When an instance last gave a sign of life, by the database's clock.
ALTER TABLE instances ADD COLUMN seen TIMESTAMPTZ NOT NULL DEFAULT clock_timestamp();

-- The public keys of every home that has signed here.
CREATE TABLE keys (
    id  TEXT PRIMARY KEY,
    pem TEXT NOT NULL
);

CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (0);
