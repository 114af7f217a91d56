//! Finds the earlier writes that bear on a new one, and the commit points that have been used.
//!
//! To order by a bare `rowid`, SQLite scans the whole table, so queries say `rowid + 0`.

use std::{collections::BTreeSet, time::SystemTime};

use super::{Error, Ledger, database::params, store::Tx};
use crate::model::{Write, timestamp};

/// The same `head`, and a `repeat` hash that is the same or not known.
const SAME_IDENTITY: &str = "head = ?1 AND (fingerprint = ?2 OR fingerprint IS NULL OR ?2 IS NULL)";
/// The same method and origin, under another key or in an older format.
const OTHER_KEY: &str = "place >= ?1 || '/' AND place < ?1 || '0' AND (key_id IS NULL OR key_id <> ?2)";

impl Ledger {
    /// Whether a write with this `head`, or one that can't be told from it, has an unknown outcome
    /// or is unanswered. `site` is the method and the origin.
    pub async fn has_unknown_like(&self, head: String, site: String, key: String) -> Result<bool, Error> {
        self.read(move |tx| {
            let sql = |filter| format!("SELECT id FROM writes WHERE state = 'unknown' AND {filter} LIMIT 1");
            let unanswered =
                format!("SELECT id FROM writes WHERE unanswered > ?3 AND (head = ?4 OR {OTHER_KEY}) LIMIT 1");
            Ok(tx.exists(&sql("head = ?"), params![head])?
                || tx.exists(&unanswered, params![site, key, timestamp(SystemTime::now()), head])?
                || tx.exists(&sql(OTHER_KEY), params![site, key])?)
        })
        .await
    }

    /// The writes that wait for an approver, oldest first.
    pub async fn pending(&self) -> Result<Vec<Write>, Error> {
        let sql = "SELECT id FROM writes WHERE expires > ? AND state IN ('held', 'abandoned', 'staged')
                   ORDER BY rowid + 0";
        self.read(move |tx| {
            let now = timestamp(SystemTime::now());
            tx.rows(sql, params![now], |row| Ok(tx.write(&row.get::<String>(0)?)?.abridged()))
        })
        .await
    }

    pub async fn unknown(&self) -> Result<Vec<Write>, Error> {
        self.read(|tx| {
            tx.all("SELECT json FROM writes WHERE state = 'unknown' ORDER BY rowid + 0 LIMIT 1000", &[])
        })
        .await
    }

    /// Those of `points` that a write has used.
    pub async fn used(&self, points: Vec<String>) -> Result<BTreeSet<String>, Error> {
        self.read(|tx| {
            points
                .into_iter()
                .filter_map(|point| tx.is_used(&point).map(|is| is.then_some(point)).transpose())
                .collect()
        })
        .await
    }
}

impl Tx<'_> {
    /// The writes that `write` may repeat and whose outcome nobody knows. Those that a dead gate was
    /// sending count too, since a retry can come before that gate is reaped.
    pub fn unknown_like(&self, write: &Write) -> Result<Vec<Write>, Error> {
        let Some(identity) = &write.identity else { return Ok(Vec::new()) };
        let site = format!("{} {}", write.request.method, write.request.origin());
        let (dead, mut found) = (self.unreaped()?, Vec::new());
        let (head, key) = (Some(identity.head.clone()), Some(identity.key.clone()));
        for (filter, first, second) in
            [(SAME_IDENTITY, head, identity.repeat.clone()), (OTHER_KEY, Some(site), key)]
        {
            let sql = format!("SELECT json FROM writes WHERE state = 'unknown' AND {filter}");
            found.extend(self.all(&sql, params![first, second])?);
            for instance in &dead {
                let sql = format!(
                    "SELECT json FROM writes WHERE state = 'sending' AND {filter}
                     AND session IN (SELECT id FROM sessions WHERE instance = ?3 AND state = 'open')"
                );
                found.extend(self.all(&sql, params![first, second, instance])?);
            }
        }
        Ok(found)
    }

    /// The writes that `write` may repeat and whose clients left without the answer.
    pub fn unanswered_like(&self, write: &Write, now: &str) -> Result<Vec<Write>, Error> {
        let Some(identity) = &write.identity else { return Ok(Vec::new()) };
        let site = format!("{} {}", write.request.method, write.request.origin());
        let other_key = OTHER_KEY.replace("?1", "?3").replace("?2", "?4");
        let sql =
            format!("SELECT json FROM writes WHERE unanswered > ?5 AND ({SAME_IDENTITY} OR {other_key})");
        self.all(&sql, params![identity.head, identity.repeat, site, identity.key, now])
    }

    /// The writes that `write` may repeat and that were put to a person: those that still wait or are
    /// approved, and those of its session that were refused. Oldest first.
    pub fn asked_like(&self, write: &Write, now: &str) -> Result<Vec<Write>, Error> {
        let sql = "SELECT json FROM writes
                   WHERE fingerprint = ? AND state IN ('held', 'abandoned', 'approved', 'denied', 'expired')
                   AND (expires > ? OR (session = ? AND state IN ('denied', 'expired'))) ORDER BY rowid";
        let repeat = write.identity.as_ref().and_then(|identity| identity.repeat.clone());
        let mut found = self.all(sql, params![repeat, now, write.session])?;
        let sql = "SELECT json FROM writes WHERE expires > ? AND place = ? AND (key_id IS NULL OR key_id <> ?) ORDER BY rowid + 0";
        let key = write.identity.as_ref().map(|identity| identity.key.clone());
        found.extend(self.all(sql, params![now, write.request.place(), key])?);
        Ok(found)
    }

    pub fn count_held(&self, session: &str, now: &str) -> Result<usize, Error> {
        // Joining `''` keeps the planner off the index of the whole session.
        let sql = "SELECT id FROM writes WHERE expires > ? AND state = 'held' AND session || '' = ?";
        Ok(self.rows(sql, params![now, session], |_| Ok(()))?.len())
    }

    pub fn first_unused(&self, points: &[String]) -> Result<Option<String>, Error> {
        for point in points {
            if !self.is_used(point)? {
                return Ok(Some(point.clone()));
            }
        }
        Ok(None)
    }

    fn is_used(&self, point: &str) -> Result<bool, Error> {
        self.exists("SELECT point FROM claims WHERE point = ?", params![point])
    }

    /// Fails if the point has been used.
    pub fn use_point(&self, point: &str, write: &str) -> Result<(), Error> {
        self.execute("INSERT INTO claims (point, write_id) VALUES (?, ?)", params![point, write]).map(drop)
    }
}
