-- Format 3 finds duplicates by a write's identity. `fingerprint` holds its `repeat` hash from here on.
-- Earlier rows have no `key_id`, and are found by `place`, as are those of a home with another key.

ALTER TABLE writes ADD COLUMN key_id TEXT;
ALTER TABLE writes ADD COLUMN head TEXT;
-- Set if its client left without the answer: until when an equal write is taken for its retry.
ALTER TABLE writes ADD COLUMN unanswered TEXT;

DROP INDEX unknown_writes;
CREATE INDEX unknown_writes ON writes (place, key_id) WHERE state = 'unknown';
CREATE INDEX unknown_heads ON writes (head, fingerprint) WHERE state = 'unknown';
CREATE INDEX asked_writes ON writes (fingerprint) WHERE state IN ('held', 'abandoned', 'approved', 'denied', 'expired');
CREATE INDEX unanswered_writes ON writes (unanswered) WHERE unanswered IS NOT NULL;
CREATE INDEX claims_of_write ON claims (write_id);
