CREATE TABLE tools (
    id         TEXT COLLATE "C" PRIMARY KEY,
    definition TEXT COLLATE "C" NOT NULL
);

-- An entry of an index has at most 2,704 bytes.
UPDATE writes SET place = substr(place, 1, 600) WHERE length(place) > 600;
CREATE INDEX writes_in_order ON writes (rowid);
CREATE INDEX sending_writes ON writes (key_id) WHERE state = 'sending';

-- A usual write then stays in its row, and is not compressed.
ALTER TABLE writes SET (toast_tuple_target = 8160);
ALTER TABLE receipts SET (toast_tuple_target = 8160);
