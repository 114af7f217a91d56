//! A view of the ledger inside one transaction.
//!
//! SQLite has one writer at a time. In PostgreSQL many run at once, so a write is locked when it is read to be changed.
//! A statement is queued when it is called, and sent with all before it when a result is awaited.

use std::{cell::RefCell, future::ready};

use futures_util::future::Either;
use serde::de::DeserializeOwned;

use super::{
    Error,
    mirror::Copy,
    postgres,
    receipt::{Chain, ChainLink},
    row::{Params, Row},
    sqlite,
    stats::Event,
    store::Owner,
};

#[derive(Clone, Copy)]
pub(super) enum Db<'a> {
    Sqlite(&'a sqlite::Connection),
    Postgres(&'a postgres::Transaction<'a>),
}

pub struct Tx<'a> {
    pub(super) db: Db<'a>,
    pub(super) owner: &'a Owner,
    /// No other transaction adds to it meanwhile. `None` in one that only reads.
    pub(super) chain: Option<&'a Chain>,
    pub(super) done: RefCell<Done>,
}

/// What a transaction has done, which counts once it is committed.
#[derive(Default)]
pub(super) struct Done {
    /// The chain's last link, if it is known.
    pub head: Option<ChainLink>,
    pub events: Vec<Event>,
    pub copies: Vec<Copy>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(
        db: Db<'a>,
        owner: &'a Owner,
        chain: Option<&'a Chain>,
        head: Option<ChainLink>,
    ) -> Self {
        Self { db, owner, chain, done: Done { head, ..Done::default() }.into() }
    }

    /// An error may show only at the next result, or at the commit.
    pub(super) fn execute(&self, sql: &str, params: Params) -> Result<(), Error> {
        match self.db {
            Db::Sqlite(db) => db.execute(sql, params),
            Db::Postgres(tx) => {
                tx.queue(sql, params);
                Ok(())
            }
        }
    }

    pub(super) fn rows<T, F: FnMut(&Row) -> Result<T, Error>>(
        &self,
        sql: &str,
        params: Params,
        decode: F,
    ) -> impl Future<Output = Result<Vec<T>, Error>> + use<'a, T, F> {
        match self.db {
            Db::Sqlite(db) => Either::Left(ready(db.rows(sql, params, decode))),
            Db::Postgres(tx) => Either::Right(tx.rows(tx.queue(sql, params), decode)),
        }
    }

    /// Decodes the one JSON column of each row.
    pub(super) fn all<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: Params,
    ) -> impl Future<Output = Result<Vec<T>, Error>> + use<'a, T> {
        self.rows(sql, params, |row| row.json(0))
    }

    /// The first column of each row.
    pub(super) fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: Params,
    ) -> impl Future<Output = Result<Vec<T>, Error>> + use<'a, T> {
        self.rows(sql, params, |row| row.get(0))
    }

    pub(super) fn exists(
        &self,
        sql: &str,
        params: Params,
    ) -> impl Future<Output = Result<bool, Error>> + use<'a> {
        let found = self.rows(sql, params, |_| Ok(()));
        async { Ok(!found.await?.is_empty()) }
    }

    /// A query whose rows are locked, and read anew if that had to wait.
    pub(super) fn locking(&self, sql: &str) -> String {
        let may_race = self.owner.is_shared() && self.chain.is_some();
        [sql, if may_race { " FOR UPDATE" } else { "" }].concat()
    }

    /// Until it ends, no other transaction gets the lock of this identity.
    pub fn lock(&self, identity: &str) {
        if let Db::Postgres(tx) = self.db {
            tx.lock(postgres::Lock::Identity, identity);
        }
    }

    /// If `work` fails, all that it did is undone, and the transaction can go on.
    pub(super) async fn all_or_nothing<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.command("SAVEPOINT part").await?;
        let before = (self.done.borrow().events.len(), self.done.borrow().copies.len());
        let result = async {
            let value = work.await?;
            self.command("RELEASE part").await.map(|()| value)
        };
        let result = result.await;
        if result.is_err() {
            match self.db {
                Db::Sqlite(db) => {
                    drop(db.command("ROLLBACK TO part").and_then(|()| db.command("RELEASE part")))
                }
                Db::Postgres(tx) => tx.recover("ROLLBACK TO part; RELEASE part").await?,
            }
            let mut done = self.done.borrow_mut();
            done.head = None;
            done.events.truncate(before.0);
            done.copies.truncate(before.1);
        }
        result
    }

    /// Returns once it has run, with all before it.
    pub(super) async fn command(&self, sql: &str) -> Result<(), Error> {
        match self.db {
            Db::Sqlite(db) => db.command(sql),
            Db::Postgres(_) => self.exists(sql, &[]).await.map(drop),
        }
    }
}
