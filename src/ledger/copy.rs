//! Copies a home's ledger into a shared one, row for row, so that each receipt stays as it was signed.

use std::collections::BTreeMap;

use rusqlite::types::ValueRef;

use super::{
    Error, Ledger, Tx,
    row::{Param, params},
    sqlite::Connection,
};

const TABLES: [(&str, &str); 8] = [
    ("sessions", "id, instance, state, opened, json"),
    ("writes", "id, session, arrival, state, expires, place, fingerprint, key_id, head, unanswered, json"),
    ("claims", "point, write_id"),
    ("calls", "write_id, claim, scope, resources, seconds, until, result"),
    ("events", "seq, session, write_id, json"),
    ("receipts", "seq, chain, n, hash, write_id, time, signed, payload"),
    ("tokens", "digest, agent, session, created"),
    ("tools", "id, definition"),
];
/// Rows are sent this many at a time.
const PAGE: u32 = 256;

impl Ledger {
    /// Returns how many rows each table gave.
    pub async fn copy_from_home(&self) -> Result<BTreeMap<&'static str, u64>, Error> {
        let path = self.owner.home.path().join("ledger.db");
        if !path.exists() {
            return Err(Error::NotCopied("this home has no ledger.db; check WRITEGATE_HOME"));
        }
        Self::in_home(&self.owner.home)?.reap_instances(false).await?;
        self.transact(async move |target| {
            target.command("LOCK TABLE events IN EXCLUSIVE MODE").await?;
            if target.exists("SELECT seq FROM events LIMIT 1", &[]).await? {
                return Err(Error::NotCopied(
                    "the database holds writes already, and signed receipts can't be renumbered to follow them",
                ));
            }
            let (source, mut counts) = (Connection::open(&path, false)?, BTreeMap::new());
            source.execute("BEGIN", &[])?;
            if !source.rows("SELECT id FROM instances", &[], |_| Ok(()))?.is_empty() {
                return Err(Error::NotCopied("a gate is still running on this home's ledger; end it first"));
            }
            for (table, columns) in TABLES {
                counts.insert(table, copy(&source, target, table, columns).await?);
            }
            target.command("SELECT setval('events_seq_seq', max(seq)) FROM events").await?;
            target.publish_keys().map(|()| counts)
        })
        .await
    }
}

async fn copy(source: &Connection, target: &Tx<'_>, table: &str, columns: &str) -> Result<u64, Error> {
    let places: Vec<_> = (1..=columns.split(',').count()).map(|number| format!("${number}")).collect();
    let insert = format!("INSERT INTO {table} ({columns}) VALUES ({})", places.join(", "));
    let select = format!("SELECT rowid, {columns} FROM {table} WHERE rowid > $1 ORDER BY rowid LIMIT $2");
    let (mut count, mut after) = (0, 0_i64);
    loop {
        let rows = source.rows(&select, params![after, PAGE], |row| {
            target.execute(
                &insert,
                &Vec::from_iter(row.0[1..].iter().map(|value: &ValueRef| value as &dyn Param)),
            )?;
            row.get(0)
        })?;
        let Some(&last) = rows.last() else { return Ok(count) };
        (count, after) = (count + rows.len() as u64, last);
        target.command("SELECT").await?;
    }
}
