//! One connection to the file. Its calls block.

use std::{path::Path, time::Duration};

use rusqlite::{CachedStatement, OpenFlags, TransactionBehavior};

use crate::{
    ledger::{
        Error, FORMAT,
        row::{Params, Row},
    },
    sys::platform,
};

const MIGRATIONS: [&str; FORMAT as usize] = [
    include_str!("schema-1.sql"),
    include_str!("schema-2.sql"),
    include_str!("schema-3.sql"),
    include_str!("schema-4.sql"),
];
/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Connection(rusqlite::Connection);

impl Connection {
    /// Call it under the home's lock. A file that `is_read_only` stays in the format that it has.
    pub fn open(path: &Path, is_read_only: bool) -> Result<Self, Error> {
        connect(path, is_read_only).map(Self).map_err(|error| match error {
            Error::Store(cause) => Error::Store(format!("{}: {cause}", path.display())),
            other => other,
        })
    }

    pub fn commit(&self) -> Result<(), Error> {
        self.execute("COMMIT", &[]).inspect_err(|_| drop(self.0.execute_batch("ROLLBACK")))
    }

    /// Fails outside a transaction: a full disk rolls the whole of one back, and what followed would commit on its own.
    pub fn command(&self, sql: &str) -> Result<(), Error> {
        if self.0.is_autocommit() {
            return Err(Error::Store("an earlier error ended the transaction".into()));
        }
        self.execute(sql, &[])
    }

    pub fn execute(&self, sql: &str, params: Params) -> Result<(), Error> {
        Ok(self.bound(sql, params)?.raw_execute().map(drop)?)
    }

    pub fn last_row(&self) -> i64 {
        self.0.last_insert_rowid()
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: Params,
        mut decode: impl FnMut(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let (mut statement, mut all) = (self.bound(sql, params)?, Vec::new());
        let (columns, mut rows) = (statement.column_count(), statement.raw_query());
        while let Some(row) = rows.next()? {
            all.push(decode(&Row(&(0..columns)
                .map(|column| row.get_ref(column))
                .collect::<Result<Vec<_>, _>>()?))?);
        }
        Ok(all)
    }

    /// To SQLite `$1` is a name, whose place is that of its first use.
    fn bound(&self, sql: &str, params: Params) -> Result<CachedStatement<'_>, Error> {
        let mut statement = self.0.prepare_cached(sql)?;
        for place in 1..=statement.parameter_count() {
            let number = statement.parameter_name(place).and_then(|name| name[1..].parse::<usize>().ok());
            let param = number.and_then(|number| params.get(number - 1));
            statement.raw_bind_parameter(place, param.ok_or(rusqlite::Error::InvalidQuery)?.value())?;
        }
        Ok(statement)
    }
}

fn connect(path: &Path, is_read_only: bool) -> Result<rusqlite::Connection, Error> {
    // SQLite gives its side files the mode of this one. Closing any descriptor of a file drops the
    // process's POSIX locks on it, so an existing file is not opened here.
    if !path.exists() {
        platform::private_file().open(path)?;
    }
    let mut db = if is_read_only { open_to_read(path) } else { rusqlite::Connection::open(path) }?;
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(64);
    let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > FORMAT {
        return Err(Error::TooNew { path: path.display().to_string(), found, known: FORMAT });
    } else if is_read_only {
        return Ok(db);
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

/// SQLite would have to make a write-ahead log in order to read, unless it is told that the file does not change.
fn open_to_read(path: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let mut url = url::Url::from_file_path(path).map_err(|()| rusqlite::Error::InvalidPath(path.into()))?;
    url.set_query((!path.with_extension("db-wal").exists()).then_some("immutable=1"));
    rusqlite::Connection::open_with_flags(
        url.as_str(),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
}
