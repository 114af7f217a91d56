//! Runs each transaction on a connection that is free, and opens one if there is room.

use std::{
    cell::RefCell,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Semaphore;

use super::{Address, Transaction, connection::Connection};
use crate::ledger::{
    Error, Tx,
    receipt::{Chain, ChainLink},
    store::{Job, Owner},
    tx::{Db, Done},
};

/// After a failure to connect, callers fail at once for this long.
const RECONNECT_DELAY: Duration = Duration::from_millis(250);
const MAX_TRIES: u32 = 5;

pub struct Pool {
    address: Address,
    owner: Arc<Owner>,
    room: Semaphore,
    /// The one used last is on top, so a quiet gate keeps to one.
    idle: RefCell<Vec<Lane>>,
    failed: RefCell<Option<(Instant, Error)>>,
}

/// A chain of receipts, and the connection that alone adds to it.
struct Lane {
    /// Dropped whenever its state is uncertain.
    connection: Option<Connection>,
    chain: Chain,
    head: Option<ChainLink>,
}

impl Pool {
    pub fn new(address: Address, owner: Arc<Owner>, size: usize) -> Rc<Self> {
        Rc::new(Self {
            address,
            owner,
            room: Semaphore::new(size),
            idle: RefCell::default(),
            failed: RefCell::default(),
        })
    }

    pub async fn migrate(&self) -> Result<(), Error> {
        self.on_a_lane(async |lane| {
            let connection = self.connection(lane).await?;
            connection.migrate().await.map(|()| lane.connection = Some(connection))
        })
        .await
    }

    pub async fn read(self: Rc<Self>, mut job: Box<dyn Job>) {
        let read = self.on_a_lane(async |lane| {
            let connection = self.connection(lane).await?;
            let transaction = Transaction::to_read(&connection);
            let read = job.run(&Tx::new(Db::Postgres(&transaction), &self.owner, None, None)).await;
            lane.connection = transaction.roll_back().await.then_some(connection);
            read
        });
        let outcome = read.await;
        job.end(outcome);
    }

    /// A job that `has_an_event` gets its number with its first statement.
    pub async fn write(self: Rc<Self>, mut job: Box<dyn Job>, has_an_event: bool) {
        let committed = self.on_a_lane(async |lane| {
            let mut tries = 1..MAX_TRIES;
            loop {
                let connection = self.connection(lane).await?;
                let transaction = Transaction::to_write(&connection, &self.owner.id, has_an_event);
                let tx =
                    Tx::new(Db::Postgres(&transaction), &self.owner, Some(&lane.chain), lane.head.take());
                let committed = async {
                    job.run(&tx).await?;
                    transaction.commit().await
                }
                .await
                .map(|()| tx.done.take());
                let is_sound = committed.is_ok() || transaction.roll_back().await;
                let tries_again = transaction.may_succeed_next_time() && tries.next().is_some();
                lane.connection = is_sound.then_some(connection);
                if committed.is_ok() || !tries_again {
                    return committed.inspect(|done| lane.head = done.head.clone());
                }
            }
        });
        let outcome = committed.await.map(|Done { events, copies, .. }| {
            self.owner.mirror.as_ref().inspect(|mirror| mirror.add(copies));
            self.owner.note_commit(Ok(events));
        });
        if let Err(error @ Error::Store(_)) = &outcome {
            self.owner.note_commit(Err(error));
        }
        job.end(outcome);
    }

    async fn on_a_lane<T>(&self, work: impl AsyncFnOnce(&mut Lane) -> T) -> T {
        let _room = self.room.acquire().await;
        let new = || Lane { connection: None, chain: Chain::new(self.owner.signer.clone()), head: None };
        let mut lane = self.idle.borrow_mut().pop().unwrap_or_else(new);
        let done = work(&mut lane).await;
        self.idle.borrow_mut().push(lane);
        done
    }

    async fn connection(&self, lane: &mut Lane) -> Result<Connection, Error> {
        if let Some(connection) = lane.connection.take().filter(|connection| !connection.client.is_closed()) {
            return Ok(connection);
        }
        if let Some((_, error)) =
            self.failed.borrow().as_ref().filter(|(when, _)| when.elapsed() < RECONNECT_DELAY)
        {
            return Err(error.clone());
        }
        let opened = Connection::open(&self.address, &self.owner.id).await;
        self.failed.replace(opened.as_ref().err().map(|error| (Instant::now(), error.clone())));
        opened
    }
}
