//! Copies a home's ledger into a shared one, row for row, so that each receipt stays as it was signed.

use std::collections::BTreeMap;

use super::{Error, Ledger, database::Param};

const TABLES: [(&str, &str); 7] = [
    ("sessions", "id, instance, state, opened, json"),
    ("writes", "id, session, arrival, state, expires, place, fingerprint, key_id, head, unanswered, json"),
    ("claims", "point, write_id"),
    ("calls", "write_id, claim, scope, resources, seconds, until, result"),
    ("events", "seq, session, write_id, json"),
    ("receipts", "seq, chain, n, hash, write_id, time, signed, payload"),
    ("tokens", "digest, agent, session, created"),
];

impl Ledger {
    /// Returns how many rows each table gave.
    pub async fn copy_from_home(&self) -> Result<BTreeMap<&'static str, u64>, Error> {
        if !self.owner.home.path().join("ledger.db").exists() {
            return Err(Error::NotCopied("this home has no ledger.db; check WRITEGATE_HOME"));
        }
        let source = Self::in_home(&self.owner.home)?;
        source.reap_instances(false).await?;
        self.transact(move |target| {
            if target.exists("SELECT seq FROM events LIMIT 1", &[])? {
                return Err(Error::NotCopied(
                    "the database holds writes already, and a receipt can't change its place",
                ));
            }
            let counts = source.read_here(|source| {
                if !source.instances()?.is_empty() {
                    return Err(Error::NotCopied(
                        "a gate is still running on this home's ledger; end it first",
                    ));
                }
                let mut counts = BTreeMap::new();
                for (table, columns) in TABLES {
                    let (width, count) = (columns.split(',').count(), counts.entry(table).or_default());
                    let insert =
                        format!("INSERT INTO {table} ({columns}) VALUES ({})", vec!["?"; width].join(", "));
                    source.db.query(
                        &format!("SELECT {columns} FROM {table} ORDER BY rowid"),
                        &[],
                        &mut |row| {
                            *count += 1;
                            target
                                .execute(
                                    &insert,
                                    &row.0.iter().map(|value| value as &dyn Param).collect::<Vec<_>>(),
                                )
                                .map(drop)
                        },
                    )?;
                }
                Ok(counts)
            })?;
            target
                .db
                .command("SELECT setval(pg_get_serial_sequence('events', 'seq'), max(seq)) FROM events")?;
            target.publish_keys().map(|()| counts)
        })
        .await
    }
}
