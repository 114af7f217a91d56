//! This process's own copy of its sessions' writes, from which it reports while a shared database is down.
//! It is a nameless file, and no part of the ledger's format.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rusqlite::{Connection, params};

use super::Error;
use crate::model::Write;

/// A session's last report is made just after it has ended.
const KEPT: Duration = Duration::from_secs(60);
const SCHEMA: &str = "PRAGMA journal_mode = OFF;
    CREATE TABLE writes (session TEXT, id TEXT, arrival INTEGER, seq INTEGER, json TEXT, UNIQUE (session, id));
    BEGIN";

/// A write as a transaction has stored it.
pub struct Copy {
    pub session: String,
    pub id: String,
    /// `None` if it has not changed.
    pub arrival: Option<i64>,
    pub seq: i64,
    pub json: String,
}

#[derive(Default)]
pub struct Mirror(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    db: Option<Connection>,
    /// With when each ended.
    sessions: HashMap<String, Option<Instant>>,
    /// Set once a write could not be kept.
    has_a_gap: bool,
}

impl Mirror {
    pub fn open(&self, session: &str) {
        let kept = &mut *self.0.lock();
        if kept.db.is_none() && !kept.has_a_gap {
            kept.db = Connection::open("").and_then(|db| db.execute_batch(SCHEMA).map(|()| db)).ok();
            kept.has_a_gap = kept.db.is_none();
        }
        for (old, _) in kept.sessions.extract_if(|_, ended| ended.is_some_and(|ended| ended.elapsed() > KEPT))
        {
            let _ = kept.db.as_ref().map(|db| db.execute("DELETE FROM writes WHERE session = ?", [old]));
        }
        kept.sessions.insert(session.into(), None);
    }

    pub fn end(&self, session: &str) {
        if let Some(ended) = self.0.lock().sessions.get_mut(session) {
            *ended = Some(Instant::now());
        }
    }

    pub fn add(&self, copies: Vec<Copy>) {
        let Kept { db: Some(db), sessions, has_a_gap } = &mut *self.0.lock() else { return };
        let sql = "INSERT INTO writes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                   SET arrival = coalesce(?3, arrival), seq = ?4, json = ?5";
        for Copy { session, id, arrival, seq, json } in copies {
            let add = || db.prepare_cached(sql)?.execute(params![session, id, arrival, seq, json]);
            *has_a_gap |= sessions.contains_key(&session) && add().is_err();
        }
    }

    /// Gives `take` the session's writes that have changed since event `after`, in order of arrival.
    pub fn each(&self, session: &str, after: i64, mut take: impl FnMut(Write)) -> Result<(), Error> {
        let kept = self.0.lock();
        let db = kept.db.as_ref().filter(|_| kept.sessions.contains_key(session) && !kept.has_a_gap);
        let db = db.ok_or_else(|| Error::Store("this gate has no copy of the session".into()))?;
        let mut rows =
            db.prepare_cached("SELECT rowid FROM writes WHERE session = ? AND seq > ? ORDER BY arrival")?;
        for row in rows.query_map(params![session, after], |row| row.get::<_, i64>(0))? {
            let json: String = db
                .prepare_cached("SELECT json FROM writes WHERE rowid = ?")?
                .query_row([row?], |it| it.get(0))?;
            take(serde_json::from_str(&json)?);
        }
        Ok(())
    }
}
