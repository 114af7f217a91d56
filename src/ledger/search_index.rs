//! A full-text index of the writes. It is built at a process's first search, in a nameless file, so it is no part of
//! the ledger's format and serves PostgreSQL too.

use std::{collections::BTreeMap, ops::Range, time::SystemTime};

use rusqlite::{Connection, named_params, params};

use super::{Error, Search};
use crate::model::Write;

/// The shortest word that a trigram index can find.
pub const MIN_WORD: usize = 3;

const SCHEMA: &str = "
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE writes (position INTEGER PRIMARY KEY, id TEXT, session TEXT, state TEXT);
    CREATE INDEX by_session ON writes (session);
    CREATE INDEX by_state ON writes (state);
    CREATE VIRTUAL TABLE texts USING fts5(text, content = '', contentless_delete = 1, tokenize = 'trigram case_sensitive 1');";

pub struct SearchIndex {
    db: Connection,
    /// The last event that it has taken in.
    pub seq: i64,
}

/// Orders writes by their time, and those of one millisecond by their rows in the ledger.
pub fn position(time: SystemTime, row: i64) -> i64 {
    let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    i64::try_from(millis << 16).unwrap_or(i64::MAX) | (row & 0xffff)
}

pub fn position_of(write: &Write, row: i64) -> i64 {
    position(humantime::parse_rfc3339(&write.time).unwrap_or(SystemTime::UNIX_EPOCH), row)
}

/// What a search looks at, in lower case.
pub fn text_of(write: &Write) -> String {
    let (request, body) = (&write.request, &write.request.body);
    let mut text =
        format!("{} {}\n{}", request.shown_method(), request.url, write.mark.as_deref().unwrap_or_default());
    let fields = request.shown_fields();
    let lists_all = !fields.is_empty() && !body.fields_cut && !fields.iter().any(|field| field.cut);
    for field in request.query.iter().chain(fields) {
        text.extend(["\n", &field.name, "=", &field.value]);
    }
    text.extend(body.text.iter().filter(|_| !lists_all).flat_map(|whole| ["\n", whole]));
    text.replace('\0', " ").to_lowercase()
}

/// A state or a session as text, so that a common word is sought only among its writes.
fn label(value: impl std::fmt::Display) -> String {
    format!("\x01{value}\x01")
}

impl SearchIndex {
    pub fn new() -> Result<Self, Error> {
        let db = Connection::open("")?;
        db.execute_batch(SCHEMA)?;
        Ok(Self { db, seq: 0 })
    }

    /// Takes in the writes, by position, that the events up to `seq` have changed.
    pub fn add(&mut self, writes: &BTreeMap<i64, Write>, seq: i64) -> Result<(), Error> {
        let tx = self.db.transaction()?;
        for (position, write) in writes {
            let row = params![position, write.id, write.session, write.state.to_string()];
            tx.prepare_cached("INSERT OR REPLACE INTO writes VALUES (?, ?, ?, ?)")?.execute(row)?;
        }
        for (position, write) in writes {
            let text = [text_of(write), label(write.state), label(&write.session)].concat();
            let sql = "INSERT OR REPLACE INTO texts (rowid, text) VALUES (?, ?)";
            tx.prepare_cached(sql)?.execute(params![position, text])?;
        }
        tx.commit()?;
        self.seq = seq;
        Ok(())
    }

    /// Merges what many calls of `add` have left in pieces, which makes a search of common words four times as fast.
    pub fn merge(&self) -> Result<(), Error> {
        Ok(self.db.execute_batch("INSERT INTO texts (texts) VALUES ('optimize')")?)
    }

    /// The positions and ids of the newest writes in `range` that may fit.
    pub fn find(&self, search: &Search, range: Range<i64>, most: usize) -> Result<Vec<(i64, String)>, Error> {
        let long_words = search.words.iter().filter(|word| word.chars().count() >= MIN_WORD);
        let labels = search.state.map(label).into_iter().chain(search.session.as_ref().map(label));
        let texts = long_words.cloned().chain(labels.filter(|_| !search.words.is_empty()));
        let phrases = texts.map(|text| format!("\"{}\" ", text.replace('"', "\"\"").replace('\0', " ")));
        let phrases = String::from_iter(phrases);
        let (source, position) = if phrases.is_empty() {
            ("writes WHERE :phrases = ''", "position")
        } else {
            ("texts CROSS JOIN writes ON position = texts.rowid WHERE texts MATCH :phrases", "texts.rowid")
        };
        let state = search.state.map(|state| state.to_string());
        let is = |column, value: &Option<_>| match value {
            Some(_) => format!("{column} = :{column}"),
            None => format!(":{column} IS NULL"),
        };
        let mut statement = self.db.prepare_cached(&format!(
            "SELECT position, id FROM {source} AND {} AND {} AND {position} >= :start AND {position} < :end ORDER BY {position} DESC",
            is("session", &search.session),
            is("state", &state)
        ))?;
        let rows = statement.query(named_params! {
            ":phrases": phrases, ":session": search.session, ":state": state, ":start": range.start, ":end": range.end,
        })?;
        Ok(rows.mapped(|row| Ok((row.get(0)?, row.get(1)?))).take(most).collect::<Result<_, _>>()?)
    }
}
