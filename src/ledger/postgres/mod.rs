//! The ledger of a fleet. Transactions run at once, each on a connection from a pool and with that connection's own chain
//! of receipts. They lock only the writes that they change.

mod address;
mod connection;
mod pool;
mod transaction;

use std::{cell::RefCell, collections::HashSet, rc::Rc, sync::Arc, time::Duration};

use tokio::{
    sync::{RwLock, mpsc},
    task::{LocalSet, spawn_local},
};

use self::pool::Pool;
pub use self::{
    address::Address,
    transaction::{Lock, Transaction, settled},
};
use super::{
    Error,
    store::{Job, Order, Owner},
};

/// A gate opens at most so many connections, and one for its heartbeat.
const WRITERS: usize = 6;
const READERS: usize = 3;
const ANSWER: Duration = Duration::from_secs(15);

/// Reads have a thread of their own, so that decoding a long report holds up no write.
#[derive(Clone)]
pub struct Postgres {
    writes: mpsc::UnboundedSender<(Order, Box<dyn Job>)>,
    reads: mpsc::UnboundedSender<Box<dyn Job>>,
}

impl Postgres {
    /// Makes the tables or brings them up to date, unless they are from a newer release.
    pub fn open(address: Address, owner: &Arc<Owner>) -> Result<Self, Error> {
        let ((writes, queued_writes), (reads, mut queued_reads)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (migrated, is_migrated) = std::sync::mpsc::channel();
        let (own_address, ours) = (address.clone(), owner.clone());
        start("ledger-reads", async move || {
            let pool = Pool::new(own_address, ours, READERS);
            let _ = migrated.send(pool.migrate().await);
            while let Some(job) = queued_reads.recv().await {
                spawn_local(pool.clone().read(job));
            }
        })?;
        is_migrated.recv().map_err(|error| Error::Store(error.to_string()))??;
        let owner = owner.clone();
        start("ledger", async move || dispatch(queued_writes, address, owner).await)?;
        Ok(Self { writes, reads })
    }

    pub fn write(&self, order: Order, job: Box<dyn Job>) {
        let _ = self.writes.send((order, job));
    }

    pub fn read(&self, job: Box<dyn Job>) {
        let _ = self.reads.send(job);
    }
}

fn start(name: &str, work: impl AsyncFnOnce() + Send + 'static) -> std::io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let run = move || runtime.enable_all().build().map(|runtime| LocalSet::new().block_on(&runtime, work()));
    std::thread::Builder::new().name(name.into()).spawn(run).map(drop)
}

/// Starts each transaction as soon as its [`Order`] allows. The turns are given in the order of asking.
async fn dispatch(
    mut queue: mpsc::UnboundedReceiver<(Order, Box<dyn Job>)>,
    address: Address,
    owner: Arc<Owner>,
) {
    let (heart, pool) = (Pool::new(address.clone(), owner.clone(), 1), Pool::new(address, owner, WRITERS));
    let (turns, open) = (Rc::new(RwLock::new(())), Rc::new(RefCell::new(HashSet::new())));
    while let Some((order, job)) = queue.recv().await {
        let (pool, turns, open) = (pool.clone(), turns.clone(), open.clone());
        match order {
            Order::Heartbeat => spawn_local(heart.clone().write(job, false)),
            Order::Write(id) if open.borrow_mut().insert(id.clone()) => spawn_local(async move {
                let _beside_others = turns.read().await;
                pool.write(job, true).await;
                open.borrow_mut().remove(&id);
            }),
            _ => spawn_local(async move {
                let _alone = turns.write().await;
                pool.write(job, false).await;
            }),
        };
    }
    let _all_have_ended = spawn_local(async move { drop(turns.write().await) }).await;
}
