//! Opens the ledger, and runs transactions on it, whichever database holds it.

use std::{sync::Arc, time::Duration};

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::sync::{oneshot, watch};

use super::{
    Error, Tx,
    mirror::Mirror,
    postgres::{Address, Postgres},
    receipt::Signer,
    search_index::SearchIndex,
    sqlite::Sqlite,
    stats::{Event, Stats},
};
use crate::sys::{home::Home, random};

#[derive(Clone)]
pub struct Ledger {
    store: Store,
    pub(super) owner: Arc<Owner>,
}

#[derive(Clone)]
enum Store {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

/// The process that has the ledger open.
pub(super) struct Owner {
    /// Its id, if it becomes an instance.
    pub id: String,
    pub home: Home,
    pub signer: Arc<Signer>,
    /// Only beside a shared database.
    pub mirror: Option<Mirror>,
    pub search_index: Arc<tokio::sync::Mutex<Option<SearchIndex>>>,
    stats: Mutex<Stats>,
    commits: watch::Sender<()>,
}

/// What a transaction must wait for, where several can run at once.
pub(super) enum Order {
    /// It runs after all that this process has queued before it, and before all that follow.
    Alone,
    /// It records an event of the write with this id, and follows only the others that do.
    Write(String),
    /// It shows that this process is alive, and waits for nothing.
    Heartbeat,
}

/// A transaction, with whoever waits for it.
pub(super) trait Job: Send {
    /// If it is rolled back for another transaction's sake, it is run again.
    fn run<'a>(&'a mut self, tx: &'a Tx<'a>) -> LocalBoxFuture<'a, Result<(), Error>>;

    fn end(self: Box<Self>, outcome: Result<(), Error>);
}

struct Work<F, T> {
    work: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T, Error>>,
}

impl<T: Send, F: AsyncFnMut(&Tx) -> Result<T, Error> + Send> Job for Work<F, T> {
    fn run<'a>(&'a mut self, tx: &'a Tx<'a>) -> LocalBoxFuture<'a, Result<(), Error>> {
        Box::pin(async { (self.work)(tx).await.map(|value| self.value = Some(value)) })
    }

    fn end(self: Box<Self>, outcome: Result<(), Error>) {
        let Self { value, reply, .. } = *self;
        let _ = reply.send(outcome.and_then(|()| value.ok_or_else(stopped)));
    }
}

fn job<T, F>(work: F) -> (Box<dyn Job>, impl Future<Output = Result<T, Error>> + Send + use<T, F>)
where
    T: Send + 'static,
    F: AsyncFnMut(&Tx) -> Result<T, Error> + Send + 'static,
{
    let (reply, answer) = oneshot::channel();
    (Box::new(Work { work, value: None, reply }), async { answer.await.unwrap_or_else(|_| Err(stopped())) })
}

pub(super) fn stopped() -> Error {
    Error::Store("its thread has stopped".into())
}

impl Ledger {
    /// The PostgreSQL ledger at `url`, whose server is verified against `roots` as well as the system's.
    pub fn shared(home: &Home, url: &str, roots: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        let address = Address::parse(url, roots).map_err(Error::BadUrl)?;
        let owner = Owner::new(home, Some(Mirror::default()))?;
        Ok(Self { store: Store::Postgres(Postgres::open(address, &owner)?), owner })
    }

    pub fn in_home(home: &Home) -> Result<Self, Error> {
        let (store, owner) = Sqlite::open(home, || Owner::new(home, None))?;
        Ok(Self { store: Store::Sqlite(store), owner })
    }

    /// Queues `work` at once, as a transaction of its own. The future ends when that is durable.
    pub fn transact<T, F>(&self, work: F) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&Tx) -> Result<T, Error> + Send + 'static,
    {
        self.queue(Order::Alone, work)
    }

    /// The same, for an event of one write. It may run beside the transactions of other writes.
    pub fn transact_for<T, F>(
        &self,
        write: &str,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&Tx) -> Result<T, Error> + Send + 'static,
    {
        self.queue(Order::Write(write.into()), work)
    }

    pub(super) fn queue<T, F>(
        &self,
        order: Order,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&Tx) -> Result<T, Error> + Send + 'static,
    {
        let (job, ended) = job(work);
        match &self.store {
            Store::Sqlite(store) => store.write(job),
            Store::Postgres(store) => store.write(order, job),
        }
        ended
    }

    /// Runs `work` on a snapshot of what has been committed, without holding up a writer.
    pub(super) fn read<T, F>(&self, work: F) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&Tx) -> Result<T, Error> + Send + 'static,
    {
        self.start_read(false, work)
    }

    /// For reads that may take long, so that they hold up no short one.
    pub(super) fn read_in_bulk<T, F>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&Tx) -> Result<T, Error> + Send + 'static,
    {
        self.start_read(true, work)
    }

    fn start_read<T, F>(
        &self,
        is_bulk: bool,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&Tx) -> Result<T, Error> + Send + 'static,
    {
        let mut work = Some(work);
        let (job, ended) = job(async move |tx: &Tx<'_>| work.take().ok_or_else(stopped)?(tx).await);
        match &self.store {
            Store::Sqlite(store) => store.read(is_bulk, &self.owner, job),
            Store::Postgres(store) => store.read(job),
        }
        ended
    }

    /// The number up to which every event is committed, or never will be. It covers all that were committed before the
    /// call. A reader that keeps its place by an event's number must stop there.
    pub(super) async fn settled(&self) -> Result<i64, Error> {
        match self.store {
            Store::Sqlite(_) => Ok(i64::MAX),
            Store::Postgres(_) => self.read(async |tx| super::postgres::settled(tx).await).await,
        }
    }

    /// Erases old copies of changed rows from storage. PostgreSQL's autovacuum does that by itself.
    pub(super) async fn forget_old_rows(&self) -> Result<(), Error> {
        match &self.store {
            Store::Sqlite(store) => store.forget().await,
            Store::Postgres(_) => Ok(()),
        }
    }

    pub fn is_shared(&self) -> bool {
        self.owner.is_shared()
    }

    pub fn stats(&self) -> Stats {
        self.owner.stats.lock().clone()
    }

    /// Tells when the ledger may have changed. Take it before reading, so that no change is missed.
    pub fn changes(&self) -> Changes {
        Changes(self.owner.commits.subscribe())
    }
}

impl Owner {
    fn new(home: &Home, mirror: Option<Mirror>) -> Result<Arc<Self>, Error> {
        let (signer, (search_index, stats, commits)) = (Signer::open(home)?.into(), Default::default());
        Ok(Self { id: random::id("g"), home: home.clone(), signer, mirror, search_index, stats, commits }
            .into())
    }

    /// Whether gates of other hosts may be using the database.
    pub fn is_shared(&self) -> bool {
        self.mirror.is_some()
    }

    /// Called after each commit that was tried.
    pub fn note_commit(&self, commit: Result<Vec<Event>, &Error>) {
        self.stats.lock().add_commit(commit);
        self.commits.send_replace(());
    }
}

pub struct Changes(watch::Receiver<()>);

impl Changes {
    /// Returns at this process's next commit, or after a short delay, since another process may
    /// have committed.
    pub async fn next(&mut self) {
        let moment = Duration::from_millis(100);
        if let Ok(Err(_stopped)) = tokio::time::timeout(moment, self.0.changed()).await {
            tokio::time::sleep(moment).await;
        }
    }
}
