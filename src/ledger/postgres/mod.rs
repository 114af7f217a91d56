//! The ledger of a fleet. Writers take turns under one lock, so each transaction sees just what it
//! would in SQLite, and events are numbered in the order of their commits.

mod address;

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use rusqlite::types::ValueRef;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{
    Client, Statement,
    types::{ToSql, Type},
};

pub use self::address::Address;
use super::{
    Error,
    database::{Access, Database, FORMAT, MIGRATIONS, Param, Params, Row},
};
use crate::sys::net::causes;

const CONNECT: Duration = Duration::from_secs(5);
const ANSWER: Duration = Duration::from_secs(15);
/// After a failure to connect, callers fail at once for this long.
const REST: Duration = Duration::from_millis(250);
/// The timeouts disconnect a gate that freezes while it holds the lock, so it can't block others for long.
const SET_UP: &str = "SET search_path = writegate; SET lock_timeout = '12s';
    SET idle_in_transaction_session_timeout = '8s'; SET client_min_messages = error;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const BEGIN_WRITE: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(x'7772697465676174'::bigint)";

pub struct Postgres {
    address: Arc<Address>,
    /// The instance's id, by which others see that it is connected.
    name: String,
    /// Runs only inside a call. `None` once dropped.
    runtime: Option<Runtime>,
    /// Dropped whenever its state is uncertain, and reconnected only between transactions.
    client: RefCell<Option<Client>>,
    statements: RefCell<HashMap<String, Statement>>,
    failed: Option<(Instant, Error)>,
}

impl Postgres {
    pub fn new(address: Arc<Address>, name: &str) -> Result<Self, Error> {
        let runtime = Some(Builder::new_current_thread().enable_all().build()?);
        Ok(Self {
            address,
            name: name.into(),
            runtime,
            client: None.into(),
            statements: RefCell::default(),
            failed: None,
        })
    }

    /// Makes the tables or brings them up to date, unless they are from a newer release.
    pub fn migrate(&mut self) -> Result<(), Error> {
        // Usually there is nothing to migrate, so a read comes first and avoids waiting for the lock.
        for access in [Access::Read, Access::Write] {
            self.begin(access)?;
            let found = self.format()?;
            if found > FORMAT {
                return Err(Error::TooNew { path: "the ledger in PostgreSQL".into(), found, known: FORMAT });
            }
            if found < FORMAT && access == Access::Write {
                self.command("CREATE SCHEMA IF NOT EXISTS writegate")?;
                MIGRATIONS[found as usize..].iter().try_for_each(|step| self.command(&in_dialect(step)))?;
                if found == 0 {
                    self.command(include_str!("shared.sql"))?;
                }
                self.execute("UPDATE format SET version = ?", &[&FORMAT])?;
            }
            self.commit()?;
            if found == FORMAT {
                break;
            }
        }
        Ok(())
    }

    fn format(&self) -> Result<u32, Error> {
        let number = |sql| {
            let mut number = 0;
            self.query(sql, &[], &mut |row| row.get(0).map(|found| number = found)).map(|()| number)
        };
        match number(
            "SELECT count(*) FROM pg_tables WHERE schemaname = 'writegate' AND tablename = 'format'",
        )? {
            0 => Ok(0),
            _ => number("SELECT version FROM format"),
        }
    }

    fn connect(&mut self) -> Result<(), Error> {
        if let Some((_, error)) = self.failed.as_ref().filter(|(when, _)| when.elapsed() < REST) {
            return Err(error.clone());
        }
        let mut config = self.address.config.clone();
        let connected = self.wait(CONNECT, async {
            let (client, connection) =
                config.application_name(&self.name).connect(self.address.tls.clone()).await?;
            tokio::spawn(connection);
            client.batch_execute(SET_UP).await.map(|()| client)
        });
        let connected = connected.map_err(|error| match error {
            Error::Store(cause) => {
                Error::Store(format!("can't connect to {}: {cause}", self.address.place()))
            }
            other => other,
        });
        self.failed = connected.as_ref().err().map(|error| (Instant::now(), error.clone()));
        self.statements.take();
        self.client.replace(Some(connected?));
        Ok(())
    }

    fn wait<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        let runtime = self.runtime.as_ref().ok_or_else(lost)?;
        match runtime.block_on(async { tokio::time::timeout(patience, work).await }) {
            Ok(Ok(value)) => Ok(value),
            // The error's detail is left out, since it could quote a row.
            Ok(Err(error)) => Err(Error::Store(format!(
                "PostgreSQL: {}",
                error.as_db_error().map_or_else(|| causes(&error), |it| it.message().into())
            ))),
            Err(_) => Err(Error::Store(format!("PostgreSQL did not answer within {} s", patience.as_secs()))),
        }
    }

    /// Only an error returned by the server leaves the connection in a known state. Any other drops it.
    fn call<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Error> {
        let (client, mut is_known) = (self.client.take().ok_or_else(lost)?, false);
        let result = self.wait(ANSWER, async {
            let result = work(&client).await;
            is_known = result.as_ref().err().is_none_or(|error| error.as_db_error().is_some());
            result
        });
        self.client.replace(is_known.then_some(client));
        result
    }

    fn run<T>(
        &self,
        sql: &str,
        params: Params,
        work: impl AsyncFnOnce(&Client, &Statement, &[&(dyn ToSql + Sync)]) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Error> {
        let known = self.statements.borrow().get(sql).cloned();
        let statement =
            known.map_or_else(|| self.call(async |client| client.prepare(&numbered(sql)).await), Ok)?;
        self.statements.borrow_mut().entry(sql.to_owned()).or_insert_with(|| statement.clone());
        let values = params.iter().zip(statement.params()).map(|(param, kind)| bind(*param, kind));
        let values: Vec<_> = values.collect();
        let values: Vec<_> = values.iter().map(|value| &**value).collect();
        self.call(async |client| work(client, &statement, &values).await)
    }

    /// Begins or ends a transaction. On failure it disconnects, so that no transaction stays open.
    fn or_hang_up(&self, sql: &str) -> Result<(), Error> {
        self.command(sql).inspect_err(|_| self.hang_up())
    }

    fn hang_up(&self) {
        self.client.take();
        // The connection's task must be polled once more to close the connection, which frees the lock.
        self.runtime.iter().for_each(|runtime| runtime.block_on(tokio::task::yield_now()));
    }
}

impl Database for Postgres {
    fn begin(&mut self, access: Access) -> Result<(), Error> {
        let sql = if access == Access::Write {
            BEGIN_WRITE
        } else {
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        };
        // A connection that broke while idle fails only now, so reconnect once.
        self.or_hang_up(sql).or_else(|_| self.connect().and_then(|()| self.or_hang_up(sql)))
    }

    fn commit(&mut self) -> Result<(), Error> {
        // Alone, COMMIT would roll a failed transaction back and report no error.
        self.or_hang_up("SELECT 1; COMMIT")
    }

    fn command(&self, sql: &str) -> Result<(), Error> {
        self.call(async |client| client.batch_execute(sql).await)
    }

    fn execute(&self, sql: &str, params: Params) -> Result<usize, Error> {
        self.run(sql, params, async |client, statement, values| client.execute(statement, values).await)
            .map(|rows| rows as usize)
    }

    fn query(
        &self,
        sql: &str,
        params: Params,
        each: &mut dyn FnMut(&Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for row in
            self.run(sql, params, async |client, statement, values| client.query(statement, values).await)?
        {
            let cells = row.columns().iter().enumerate().map(|(at, column)| match *column.type_() {
                Type::INT8 => {
                    row.try_get::<_, Option<i64>>(at).map(|it| it.map_or(ValueRef::Null, ValueRef::Integer))
                }
                _ => row.try_get::<_, Option<&str>>(at).map(ValueRef::from),
            });
            each(&Row(&cells
                .collect::<Result<Vec<_>, _>>()
                .map_err(|error| Error::Store(causes(&error)))?))?;
        }
        Ok(())
    }

    fn is_shared(&self) -> bool {
        true
    }

    /// Does nothing: PostgreSQL's autovacuum removes old rows.
    fn forget(&self) -> Result<(), Error> {
        Ok(())
    }
}

impl Drop for Postgres {
    /// It may be dropped inside another runtime, where it must not block.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn lost() -> Error {
    Error::Store("the connection to PostgreSQL was lost".into())
}

fn bind(param: &dyn Param, kind: &Type) -> Box<dyn ToSql + Sync> {
    match param.value() {
        ValueRef::Integer(number) => Box::new(number),
        // PostgreSQL text can't hold a zero byte. Only a name chosen by a client can contain one.
        ValueRef::Text(text) => Box::new(String::from_utf8_lossy(text).replace('\0', "\u{fffd}")),
        _ if *kind == Type::INT8 => Box::new(None::<i64>),
        _ => Box::new(None::<String>),
    }
}

/// `?` and `?2` as `$1` and `$2`.
fn numbered(sql: &str) -> String {
    let mut parts = sql.split('?');
    let start = parts.next().unwrap_or_default().to_owned();
    (1..).zip(parts).fold(start, |done, (number, rest)| {
        match rest.starts_with(|it: char| it.is_ascii_digit()) {
            true => format!("{done}${rest}"),
            false => format!("{done}${number}{rest}"),
        }
    })
}

/// SQLite's integers have 64 bits, and its text sorts by its bytes.
fn in_dialect(schema: &str) -> String {
    let schema = schema.replace("INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY");
    schema.replace("INTEGER", "BIGINT").replace(" TEXT", " TEXT COLLATE \"C\"")
}
