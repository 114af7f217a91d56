ALTER TABLE writes ADD COLUMN key_id TEXT COLLATE "C", ADD COLUMN head TEXT COLLATE "C", ADD COLUMN unanswered TEXT COLLATE "C";

DROP INDEX unknown_writes;
CREATE INDEX unknown_writes ON writes (place, key_id) WHERE state = 'unknown';
CREATE INDEX unknown_heads ON writes (head, fingerprint) WHERE state = 'unknown';
CREATE INDEX asked_writes ON writes (fingerprint) WHERE state IN ('held', 'abandoned', 'approved', 'denied', 'expired');
CREATE INDEX unanswered_writes ON writes (unanswered) WHERE unanswered IS NOT NULL;
CREATE INDEX claims_of_write ON claims (write_id);
