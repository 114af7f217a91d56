//! One transaction. Its statements are queued, and sent together when a result is needed.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::future::join_all;
use rusqlite::types::ValueRef;
use tokio_postgres::{
    error::SqlState,
    types::{ToSql, Type},
};

use super::{
    ANSWER,
    connection::{Connection, within},
};
use crate::{
    ledger::{
        Error, Tx,
        row::{Params, Row, params},
    },
    sys::net::causes,
};

/// Events are numbered before they are committed, so they may commit out of order. Before a transaction takes
/// a number, it announces a lower one by taking a shared advisory lock, which blocks nobody and which
/// [`settled`] waits for. The lock's key is this base plus the announced number.
const ANNOUNCED: i64 = 0x7767 << 48;

/// The kinds of advisory lock.
#[derive(Clone, Copy)]
pub enum Lock {
    /// Each transaction of an instance shares it, and whoever reaps the instance takes it whole.
    Instance = 0x7767_0002,
    Identity,
}

pub type Slot = Rc<Cell<Option<Vec<tokio_postgres::Row>>>>;

struct Queued {
    sql: String,
    values: Vec<(Box<dyn ToSql + Sync>, Type)>,
    rows: Slot,
}

pub struct Transaction<'a> {
    connection: &'a Connection,
    queue: RefCell<Vec<Queued>>,
    /// An event's number that has been asked for, and is not used yet.
    reserved: Cell<Option<Slot>>,
    has_announced: Cell<bool>,
    /// Once a statement has failed, all after it do.
    failed: RefCell<Option<Error>>,
    state: Cell<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Sound,
    /// Another transaction was in its way.
    Conflict,
    /// The connection broke, and the commit had not been sent.
    Broken,
    /// The connection did not answer, or broke at the commit.
    Uncertain,
}

impl<'a> Transaction<'a> {
    pub fn to_read(connection: &'a Connection) -> Self {
        Self::begin(connection, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    pub fn to_write(connection: &'a Connection, instance: &str, has_an_event: bool) -> Self {
        let transaction = Self::begin(connection, "BEGIN ISOLATION LEVEL READ COMMITTED");
        let share = format!("pg_advisory_xact_lock_shared({}, hashtext($1))", Lock::Instance as i32);
        if has_an_event {
            transaction.reserved.set(Some(transaction.announce(&share, params![instance])));
        } else {
            transaction.queue(&format!("SELECT {share}"), params![instance]);
        }
        transaction
    }

    fn begin(connection: &'a Connection, sql: &str) -> Self {
        let (queue, reserved, has_announced, failed) = Default::default();
        let transaction =
            Self { connection, queue, reserved, has_announced, failed, state: State::Sound.into() };
        transaction.queue(sql, &[]);
        connection.local_settings().iter().for_each(|sql| drop(transaction.queue(sql, &[])));
        transaction
    }

    pub fn lock(&self, kind: Lock, name: &str) {
        self.queue(&format!("SELECT pg_advisory_xact_lock({}, hashtext($1))", kind as i32), params![name]);
    }

    /// Takes the first number. `beside` is another expression for the same statement.
    fn announce(&self, beside: &str, params: Params) -> Slot {
        self.has_announced.set(true);
        let announce = format!("pg_advisory_xact_lock_shared({ANNOUNCED} + last_value - 1), {beside}");
        self.queue(&format!("SELECT nextval('events_seq_seq') FROM (SELECT {announce} FROM events_seq_seq OFFSET 0) AS held"), params)
    }

    /// A new number for an event, which is higher than that of its write's `last`.
    pub async fn next_seq(&self, last: i64) -> Result<i64, Error> {
        let number =
            async |asked| Ok::<_, Error>(self.rows(asked, |row| row.get(0)).await?.pop().unwrap_or_default());
        if let Some(reserved) = self.reserved.take()
            && let seq = number(reserved).await?
            && seq > last
        {
            return Ok(seq);
        }
        number(match self.has_announced.get() {
            true => self.queue("SELECT nextval('events_seq_seq')", &[]),
            false => self.announce("1", &[]),
        })
        .await
    }

    pub fn queue(&self, sql: &str, params: Params) -> Slot {
        let (values, rows) = (params.iter().map(|param| bound(param.value())).collect(), Slot::default());
        self.queue.borrow_mut().push(Queued { sql: sql.into(), values, rows: rows.clone() });
        rows
    }

    pub async fn rows<T>(
        &self,
        slot: Slot,
        mut decode: impl FnMut(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let rows = match slot.take() {
            Some(rows) => rows,
            None => self.send(State::Broken).await.map(|()| slot.take().unwrap_or_default())?,
        };
        rows.iter()
            .map(|row| decode(&Row(&cells(row).map_err(|error| Error::Store(causes(&error)))?)))
            .collect()
    }

    /// Durable when it returns. An error does not prove that nothing was committed.
    pub async fn commit(&self) -> Result<(), Error> {
        self.queue("COMMIT", &[]);
        self.send(State::Uncertain).await
    }

    /// Says whether the connection can be used again.
    pub async fn roll_back(&self) -> bool {
        matches!(self.state.get(), State::Sound | State::Conflict)
            && within(ANSWER, self.connection.client.batch_execute("ROLLBACK")).await.is_ok()
    }

    /// Goes back to a savepoint, after a failure that concerns one record.
    pub async fn recover(&self, sql: &str) -> Result<(), Error> {
        if let Some(error) = self.failed.borrow().as_ref().filter(|_| self.state.get() != State::Sound) {
            return Err(error.clone());
        }
        self.queue.take();
        // That gives up the locks that were taken since.
        self.has_announced.set(false);
        let recovered = within(ANSWER, self.connection.client.batch_execute(sql)).await;
        self.failed.replace(recovered.clone().err());
        recovered
    }

    pub fn may_succeed_next_time(&self) -> bool {
        matches!(self.state.get(), State::Conflict | State::Broken)
    }

    async fn send(&self, if_cut: State) -> Result<(), Error> {
        self.failed.borrow().clone().map_or(Ok(()), Err)?;
        let sent = async {
            self.state.set(State::Uncertain);
            let sent = self.pipeline(self.queue.take()).await;
            let conflicts = [SqlState::T_R_DEADLOCK_DETECTED, SqlState::UNIQUE_VIOLATION];
            self.state.set(
                match sent.as_ref().map_err(|error| error.as_db_error().filter(|it| it.severity() != "FATAL"))
                {
                    Err(Some(refusal)) if conflicts.contains(refusal.code()) => State::Conflict,
                    Ok(()) | Err(Some(_)) => State::Sound,
                    Err(None) => if_cut,
                },
            );
            sent
        };
        within(ANSWER, sent).await.inspect_err(|error| drop(self.failed.replace(Some(error.clone()))))
    }

    /// The client sends each statement when it is first polled, so they leave in order, and none waits for an answer.
    async fn pipeline(&self, queued: Vec<Queued>) -> Result<(), tokio_postgres::Error> {
        let Connection { client, is_pooled, statements, .. } = self.connection;
        for Queued { sql, values, .. } in
            queued.iter().filter(|it| !is_pooled && !statements.borrow().contains_key(&it.sql))
        {
            let prepared = client
                .prepare_typed(sql, &Vec::from_iter(values.iter().map(|(_, kind)| kind.clone())))
                .await?;
            statements.borrow_mut().insert(sql.clone(), prepared);
        }
        let each = queued.iter().map(async |Queued { sql, values, rows }| {
            let (prepared, values) = (
                statements.borrow().get(sql).cloned(),
                values.iter().map(|(it, kind)| (&**it, kind.clone())),
            );
            let found = match prepared {
                Some(prepared) => {
                    client.query(&prepared, &Vec::from_iter(values.map(|(value, _)| value))).await
                }
                None => client.query_typed(sql, &Vec::from_iter(values)).await,
            };
            found.map(|found| rows.set(Some(found)))
        });
        join_all(each).await.into_iter().collect()
    }
}

/// Waits for the transactions that have taken a number so far, and gives the last of those numbers.
pub async fn settled(tx: &Tx<'_>) -> Result<i64, Error> {
    let last =
        tx.column("SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM events_seq_seq", &[]).await?;
    let last: i64 = last.first().copied().unwrap_or_default();
    let sql = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ShareLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
               AND (classid::bigint << 32 | objid::bigint) BETWEEN $1 AND $2";
    let mut pause = Duration::from_millis(1);
    while tx.exists(sql, params![ANNOUNCED, ANNOUNCED + last - 1]).await? {
        if pause > ANSWER / 50 {
            return Err(Error::Store("another gate's transaction did not end in time".into()));
        }
        tokio::time::sleep(pause).await;
        pause = pause.mul_f32(1.02);
    }
    Ok(last)
}

/// Only columns of text are ever null.
fn bound(value: ValueRef) -> (Box<dyn ToSql + Sync>, Type) {
    match value {
        ValueRef::Integer(number) => (Box::new(number), Type::INT8),
        // PostgreSQL text can't hold a zero byte. Only a name chosen by a client can contain one.
        ValueRef::Text(text) => {
            (Box::new(String::from_utf8_lossy(text).replace('\0', "\u{fffd}")), Type::TEXT)
        }
        _ => (Box::new(None::<String>), Type::TEXT),
    }
}

fn cells(row: &tokio_postgres::Row) -> Result<Vec<ValueRef<'_>>, tokio_postgres::Error> {
    let cell = |(at, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT8 => {
            row.try_get::<_, Option<i64>>(at).map(|it| it.map_or(ValueRef::Null, ValueRef::Integer))
        }
        Type::VOID => Ok(ValueRef::Null),
        _ => row.try_get::<_, Option<&str>>(at).map(ValueRef::from),
    };
    row.columns().iter().enumerate().map(cell).collect()
}
