//! Finds the earlier writes that bear on a new one, and the commit points that have been used.
//!
//! To order by a bare `rowid`, SQLite scans the whole table, so queries say `rowid + 0`.

use std::{collections::BTreeSet, sync::LazyLock, time::SystemTime};

use super::{Error, Ledger, row::params, tx::Tx};
use crate::model::{Identity, MASK, State, Write, timestamp};

/// The same `head`, and a `repeat` hash that is the same or not known.
const SAME_IDENTITY: &str = "head = $1 AND (fingerprint = $2 OR fingerprint IS NULL OR $2 IS NULL)";
/// The same method and origin, under another key or in an older format.
const OTHER_KEY: &str = "place >= $3 AND place < $3 || '0' AND (key_id IS NULL OR key_id <> $4)";
/// In characters. A longer one might not fit in an index of PostgreSQL.
const MAX_PLACE: usize = 600;

/// The method and URL by which a gate with another key finds a write. It only narrows the search, so its
/// start is enough.
pub(super) fn place_of(write: &Write) -> String {
    bounded(&write.request.place())
}

fn bounded(place: &str) -> String {
    place.chars().take(MAX_PLACE).collect()
}

/// The earlier writes that a new one may repeat.
#[derive(Default)]
pub struct Alike {
    /// Nobody knows their outcome. Those that a dead gate was sending count too, since a retry can come before that gate
    /// is reaped.
    pub unknown: Vec<Write>,
    /// Their clients left without the answer.
    pub unanswered: Vec<Write>,
    /// Other gates are sending them, or have died too lately for that to show.
    pub elsewhere: Vec<Write>,
}

/// Finds unknown and unanswered writes in one statement, so that a write which changes from one to the other
/// meanwhile is still found.
fn alike_sql(columns: &str) -> String {
    format!(
        "SELECT {columns} FROM writes WHERE state = 'unknown' AND {SAME_IDENTITY}
         UNION ALL SELECT {columns} FROM writes WHERE state = 'unknown' AND {OTHER_KEY}
         UNION ALL SELECT {columns} FROM writes WHERE unanswered > $5 AND ({SAME_IDENTITY} OR {OTHER_KEY})"
    )
}

impl Ledger {
    /// Whether a write with this `head`, or one that can't be told from it, has an unknown outcome
    /// or is unanswered. `site` is the method and the origin.
    pub async fn has_unknown_like(&self, head: String, site: String, key: String) -> Result<bool, Error> {
        let (sql, now) = (alike_sql("id") + " LIMIT 1", timestamp(SystemTime::now()));
        self.read(async move |tx| {
            tx.exists(&sql, params![head, None::<String>, bounded(&site), key, now]).await
        })
        .await
    }

    /// The writes that wait for an approver, oldest first.
    pub async fn pending(&self) -> Result<Vec<Write>, Error> {
        let sql = "SELECT id FROM writes WHERE expires > $1 AND state IN ('held', 'abandoned', 'staged')
                   ORDER BY rowid + 0";
        self.read(async move |tx| {
            tx.abridged(tx.column(sql, params![timestamp(SystemTime::now())]).await?).await
        })
        .await
    }

    pub async fn unknown(&self) -> Result<Vec<Write>, Error> {
        let sql = "SELECT json FROM writes WHERE state = 'unknown' ORDER BY rowid + 0 LIMIT 1000";
        self.read(async move |tx| tx.all(sql, &[]).await).await
    }

    /// Those of `points` that a write has used.
    pub async fn used(&self, points: Vec<String>) -> Result<BTreeSet<String>, Error> {
        self.read(async move |tx| {
            let mut used = BTreeSet::new();
            for (point, is_used) in Vec::from_iter(points.iter().map(|point| (point, tx.is_used(point)))) {
                used.extend(is_used.await?.then(|| point.clone()));
            }
            Ok(used)
        })
        .await
    }
}

impl<'a> Tx<'a> {
    pub(super) async fn abridged(&self, ids: Vec<String>) -> Result<Vec<Write>, Error> {
        let mut all = Vec::new();
        for write in ids.chunks(32).flat_map(|ids| Vec::from_iter(ids.iter().map(|id| self.write(id)))) {
            all.push(write.await?.abridged());
        }
        Ok(all)
    }

    /// Fails if this gate has been reaped, since nobody would then settle its writes if it died.
    pub async fn alike(&self, write: &Write) -> Result<Alike, Error> {
        // Under another key, a URL tells two writes apart unless part of it is masked.
        static SQL: LazyLock<String> = LazyLock::new(|| {
            format!(
                "{} UNION ALL SELECT json, (SELECT instance FROM sessions WHERE id = session) FROM writes
                 WHERE state = 'sending' AND key_id > ''
                 AND ({SAME_IDENTITY} OR {OTHER_KEY} AND (place = $6 OR place || $6 LIKE '%{MASK}%'))
                 AND EXISTS (SELECT 1 FROM sessions WHERE id = session AND instance <> $7)",
                alike_sql("json, ''")
            )
        });
        let (in_doubt, mut alike) = (self.unreaped(), Alike::default());
        let Some(Identity { head, repeat, key, .. }) = &write.identity else {
            return in_doubt.await.map(|_| alike);
        };
        let site = bounded(&format!("{} {}", write.request.method, write.request.origin()));
        let (now, place) = (timestamp(SystemTime::now()), place_of(write));
        let found = self.rows(&SQL, params![head, *repeat, site, key, now, place, self.owner.id], |row| {
            Ok((row.json::<Write>(0)?, row.get::<String>(1)?))
        });
        let in_doubt = in_doubt.await?;
        for (earlier, other_gate) in found.await? {
            match earlier.state {
                _ if in_doubt.contains(&other_gate) => &mut alike.unknown,
                _ if !other_gate.is_empty() => &mut alike.elsewhere,
                State::Sending | State::Sent => &mut alike.unanswered,
                _ => &mut alike.unknown,
            }
            .push(earlier);
        }
        Ok(alike)
    }

    /// The writes that `write` may repeat and that were put to a person: those that still wait or are
    /// approved, and those of its session that were refused. Oldest first.
    pub async fn asked_like(&self, write: &Write, now: &str) -> Result<Vec<Write>, Error> {
        let sql = "SELECT json FROM writes
                   WHERE fingerprint = $1 AND state IN ('held', 'abandoned', 'approved', 'denied', 'expired')
                   AND (expires > $2 OR (session = $3 AND state IN ('denied', 'expired'))) ORDER BY rowid + 0";
        let repeat = write.repeat_hash().cloned();
        let same = self.all(&self.locking(sql), params![repeat, now, write.session]);
        let sql = "SELECT json FROM writes WHERE expires > $1 AND place = $2 AND (key_id IS NULL OR key_id <> $3) ORDER BY rowid + 0";
        let key = write.identity.as_ref().map(|identity| identity.key.clone());
        let others = self.all(&self.locking(sql), params![now, place_of(write), key]);
        Ok([same.await?, others.await?].concat())
    }

    pub async fn count_held(&self, session: &str, now: &str) -> Result<usize, Error> {
        // Joining `''` keeps the planner off the index of the whole session.
        let sql = "SELECT id FROM writes WHERE expires > $1 AND state = 'held' AND session || '' = $2";
        Ok(self.rows(sql, params![now, session], |_| Ok(())).await?.len())
    }

    pub async fn first_unused(&self, points: &[String]) -> Result<Option<String>, Error> {
        for point in points {
            self.lock(point);
            if !self.is_used(point).await? {
                return Ok(Some(point.clone()));
            }
        }
        Ok(None)
    }

    fn is_used(&self, point: &str) -> impl Future<Output = Result<bool, Error>> + use<'a> {
        self.exists("SELECT point FROM claims WHERE point = $1", params![point])
    }

    /// The transaction fails if the point has been used.
    pub fn use_point(&self, point: &str, write: &str) -> Result<(), Error> {
        self.execute("INSERT INTO claims (point, write_id) VALUES ($1, $2)", params![point, write])
    }
}
