//! Opening the ledger, and committing many callers' transactions with one sync.

use std::{
    cell::RefCell,
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};

use super::{
    Error,
    database::{Access, Database, Params, Row},
    postgres::{Address, Postgres},
    receipt::{Chain, Signer},
    search_index::SearchIndex,
    sqlite::Sqlite,
    stats::{Event, Stats},
};
use crate::sys::{home::Home, random};

const MAX_IN_ONE_COMMIT: usize = 256;

/// Runs inside the batch's transaction, and returns what to do once that has ended.
type Job = Box<dyn FnOnce(Result<&Tx, &Error>) -> Reply + Send>;
type Reply = Box<dyn FnOnce(&Result<(), Error>)>;

#[derive(Clone)]
pub struct Ledger {
    jobs: mpsc::Sender<Job>,
    reader: Arc<Mutex<Box<dyn Database>>>,
    /// For reads that may take long, so that they hold up no write.
    bulk_reader: Arc<Mutex<Box<dyn Database>>>,
    commits: watch::Receiver<()>,
    pub(super) owner: Arc<Owner>,
}

/// The process that has the ledger open.
pub(super) struct Owner {
    /// Its id, if it becomes an instance.
    pub id: String,
    pub home: Home,
    pub chain: Chain,
    pub is_shared: bool,
    pub search_index: Mutex<Option<SearchIndex>>,
    stats: Mutex<Stats>,
}

/// A view of the ledger inside one transaction.
pub struct Tx<'a> {
    pub(super) db: &'a dyn Database,
    pub(super) owner: &'a Owner,
    /// The events so far, to be logged and counted if they are committed.
    pub(super) events: RefCell<Vec<Event>>,
}

impl Ledger {
    /// The PostgreSQL ledger at `url`, whose server is verified against `roots` as well as the system's.
    pub fn shared(home: &Home, url: &str, roots: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        let (id, address) = (random::id("g"), Address::parse(url, roots).map_err(Error::BadUrl)?);
        let connect = || Postgres::new(address.clone(), &id).map(Box::new);
        let (mut writer, reader, bulk_reader) = (connect()?, connect()?, connect()?);
        // The client blocks on its own runtime, which would panic on a thread of another runtime.
        let migrated = std::thread::scope(|scope| scope.spawn(|| writer.migrate()).join());
        migrated.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Self::start(id, home, [writer, reader, bulk_reader])
    }

    pub fn in_home(home: &Home) -> Result<Self, Error> {
        let path = home.folder("")?.join("ledger.db");
        let lock = home.lock()?;
        let connect = || Sqlite::open(&path).map(Box::new);
        let connections: [Box<dyn Database>; 3] = [connect()?, connect()?, connect()?];
        drop(lock);
        Self::start(random::id("g"), home, connections)
    }

    fn start(
        id: String,
        home: &Home,
        [writer, reader, bulk_reader]: [Box<dyn Database>; 3],
    ) -> Result<Self, Error> {
        let chain = Chain::new(Signer::open(home)?);
        let owner = Arc::new(Owner {
            id,
            home: home.clone(),
            chain,
            is_shared: writer.is_shared(),
            search_index: Mutex::default(),
            stats: Mutex::default(),
        });
        let ours = owner.clone();
        let (jobs, queue) = mpsc::channel();
        let (committed, commits) = watch::channel(());
        std::thread::Builder::new()
            .name("ledger".into())
            .spawn(move || commit_in_groups(writer, &ours, &queue, &committed))?;
        Ok(Self {
            jobs,
            reader: Arc::new(Mutex::new(reader)),
            bulk_reader: Arc::new(Mutex::new(bulk_reader)),
            commits,
            owner,
        })
    }

    /// Queues `work` at once, as a transaction of its own. The future ends when that is durable.
    pub fn transact<T, F>(&self, work: F) -> impl Future<Output = Result<T, Error>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T, Error> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move |tx| {
            let result = tx.map_err(Clone::clone).and_then(|tx| tx.all_or_nothing(work));
            Box::new(move |commit| drop(reply.send(result.and_then(|value| commit.clone().map(|()| value)))))
        }));
        async { answer.await.unwrap_or_else(|_| Err(Error::Store("its writer has stopped".into()))) }
    }

    /// Runs `work` on what has been committed, without holding up a writer.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let ledger = self.clone();
        tokio::task::spawn_blocking(move || ledger.read_here(work)).await?
    }

    /// Like `read`, but blocks the calling thread.
    pub(super) fn read_here<T>(&self, work: impl FnOnce(&Tx) -> Result<T, Error>) -> Result<T, Error> {
        self.read_on(&self.reader, work)
    }

    pub(super) async fn read_in_bulk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let ledger = self.clone();
        tokio::task::spawn_blocking(move || ledger.read_in_bulk_here(work)).await?
    }

    pub(super) fn read_in_bulk_here<T>(
        &self,
        work: impl FnOnce(&Tx) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.read_on(&self.bulk_reader, work)
    }

    fn read_on<T>(
        &self,
        reader: &Mutex<Box<dyn Database>>,
        work: impl FnOnce(&Tx) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut reader = reader.lock();
        reader.begin(Access::Read)?;
        let result = work(&Tx::new(&**reader, &self.owner));
        let _ = reader.commit();
        result
    }

    pub(super) async fn forget_old_rows(&self) -> Result<(), Error> {
        let reader = self.reader.clone();
        tokio::task::spawn_blocking(move || reader.lock().forget()).await?
    }

    pub fn stats(&self) -> Stats {
        self.owner.stats.lock().clone()
    }

    /// Tells when the ledger may have changed. Take it before reading, so that no change is missed.
    pub fn changes(&self) -> Changes {
        let mut commits = self.commits.clone();
        commits.mark_unchanged();
        Changes(commits)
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

impl<'a> Tx<'a> {
    fn new(db: &'a dyn Database, owner: &'a Owner) -> Self {
        Self { db, owner, events: RefCell::default() }
    }

    pub(super) fn execute(&self, sql: &str, params: Params) -> Result<usize, Error> {
        self.db.execute(sql, params)
    }

    /// Decodes the one JSON column of each row.
    pub(super) fn all<T: DeserializeOwned>(&self, sql: &str, params: Params) -> Result<Vec<T>, Error> {
        self.rows(sql, params, |row| Ok(serde_json::from_str(&row.get::<String>(0)?)?))
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: Params,
        mut decode: impl FnMut(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        self.db.query(sql, params, &mut |row| decode(row).map(|one| all.push(one)))?;
        Ok(all)
    }

    pub(super) fn exists(&self, sql: &str, params: Params) -> Result<bool, Error> {
        Ok(!self.rows(sql, params, |_| Ok(()))?.is_empty())
    }

    fn all_or_nothing<T>(&self, work: impl FnOnce(&Tx) -> Result<T, Error>) -> Result<T, Error> {
        self.db.command("SAVEPOINT job")?;
        let before = self.events.borrow().len();
        let result = work(self);
        if result.is_err() {
            let _ = self.db.command("ROLLBACK TO job");
            self.events.borrow_mut().truncate(before);
        }
        let released = self.db.command("RELEASE job");
        result.and_then(|value| released.map(|()| value))
    }
}

fn commit_in_groups(
    mut db: Box<dyn Database>,
    owner: &Owner,
    queue: &mpsc::Receiver<Job>,
    committed: &watch::Sender<()>,
) {
    let mut was_down = false;
    while let Ok(first) = queue.recv() {
        let tx = db.begin(Access::Write).map(|()| Tx::new(&*db, owner));
        let batch = std::iter::once(first).chain(queue.try_iter()).take(MAX_IN_ONE_COMMIT);
        let replies: Vec<_> = batch.map(|job| job(tx.as_ref())).collect();
        let events = tx.map(|tx| tx.events.take());
        let commit = events.and_then(|events| db.commit().map(|()| owner.stats.lock().add_commit(events)));
        match (&commit, std::mem::replace(&mut was_down, commit.is_err())) {
            (Err(error), false) => tracing::warn!("{error}; nothing is sent until it is back"),
            (Ok(()), true) => tracing::warn!("the ledger is back"),
            _ => {}
        }
        owner.stats.lock().failures += u64::from(commit.is_err());
        committed.send_replace(());
        replies.into_iter().for_each(|reply| reply(&commit));
    }
}
