//! The ledger of one host, in a file of its home.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, TransactionBehavior};

use super::{
    Error,
    database::{Access, Database, FORMAT, MIGRATIONS, Params, Row},
};
use crate::sys::platform;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Sqlite(Connection);

impl Sqlite {
    /// Call it under the home's lock.
    pub fn open(path: &Path) -> Result<Self, Error> {
        connect(path).map(Self).map_err(|error| match error {
            Error::Store(cause) => Error::Store(format!("{}: {cause}", path.display())),
            other => other,
        })
    }
}

fn connect(path: &Path) -> Result<Connection, Error> {
    // SQLite gives its side files the mode of this one. Closing any descriptor of a file drops the
    // process's POSIX locks on it, so an existing file is not opened here.
    if !path.exists() {
        platform::private_file().open(path)?;
    }
    let mut db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(64);
    let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > FORMAT {
        return Err(Error::TooNew { path: path.display().to_string(), found, known: FORMAT });
    }
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    // Each update of a write leaves its old body in a free page, which pruning could not erase later.
    db.pragma_update(None, "secure_delete", true)?;
    // Each job has a savepoint, whose journal would otherwise spill to a file.
    db.pragma_update(None, "temp_store", "MEMORY")?;
    if found < FORMAT {
        let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        MIGRATIONS[found as usize..].iter().try_for_each(|step| tx.execute_batch(step))?;
        tx.pragma_update(None, "user_version", FORMAT)?;
        tx.commit()?;
    }
    Ok(db)
}

fn bound(params: Params) -> impl rusqlite::Params {
    rusqlite::params_from_iter(params.iter().map(|param| param.value()))
}

impl Database for Sqlite {
    fn begin(&mut self, access: Access) -> Result<(), Error> {
        self.execute(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop)
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.execute("COMMIT", &[]).map(drop).inspect_err(|_| drop(self.0.execute_batch("ROLLBACK")))
    }

    fn command(&self, sql: &str) -> Result<(), Error> {
        // A full disk rolls the whole transaction back, and what followed would commit on its own.
        if self.0.is_autocommit() {
            return Err(Error::Store("an earlier error ended the transaction".into()));
        }
        self.execute(sql, &[]).map(drop)
    }

    fn execute(&self, sql: &str, params: Params) -> Result<usize, Error> {
        Ok(self.0.prepare_cached(sql)?.execute(bound(params))?)
    }

    fn query(
        &self,
        sql: &str,
        params: Params,
        each: &mut dyn FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut statement = self.0.prepare_cached(sql)?;
        let (columns, mut rows) = (statement.column_count(), statement.query(bound(params))?);
        while let Some(row) = rows.next()? {
            each(&Row(&(0..columns).map(|column| row.get_ref(column)).collect::<Result<Vec<_>, _>>()?))?;
        }
        Ok(())
    }

    fn is_shared(&self) -> bool {
        false
    }

    /// A long reader can keep the write-ahead log from being emptied.
    fn forget(&self) -> Result<(), Error> {
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}
