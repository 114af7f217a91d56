//! The ledger of one host, in a file of its home. One thread commits many callers' transactions with one sync.

mod connection;

use std::sync::{Arc, mpsc};

use futures_util::FutureExt;
use tokio::sync::oneshot;

pub use self::connection::Connection;
use super::{
    Error, Tx,
    receipt::Chain,
    store::{Job, Owner, stopped},
    tx::Db,
};
use crate::sys::home::Home;

const MAX_IN_ONE_COMMIT: usize = 256;

#[derive(Clone)]
pub struct Sqlite {
    jobs: mpsc::Sender<Box<dyn Job>>,
    /// For short reads, and for long ones.
    readers: [mpsc::Sender<Reading>; 2],
}

type Reading = Box<dyn FnOnce(&Connection) + Send>;

/// Reads queue for one thread. If each waited on a thread of its own, the allocator would keep memory for them all.
fn start_reader(db: Connection) -> Result<mpsc::Sender<Reading>, Error> {
    let (readings, queue) = mpsc::channel::<Reading>();
    let read = move || queue.into_iter().for_each(|reading| reading(&db));
    std::thread::Builder::new().name("ledger-reads".into()).spawn(read)?;
    Ok(readings)
}

impl Sqlite {
    /// The owner is made only once the file is known to be of this format, so that a newer home is left untouched.
    pub fn open(
        home: &Home,
        owner: impl FnOnce() -> Result<Arc<Owner>, Error>,
    ) -> Result<(Self, Arc<Owner>), Error> {
        let (path, lock) = (home.folder("")?.join("ledger.db"), home.lock()?);
        let connect = || Connection::open(&path, home.is_read_only());
        let (writer, readers) = (connect()?, [start_reader(connect()?)?, start_reader(connect()?)?]);
        drop(lock);
        let (owner, (jobs, queue)) = (owner()?, mpsc::channel());
        let ours = owner.clone();
        std::thread::Builder::new()
            .name("ledger".into())
            .spawn(move || commit_in_groups(&writer, &ours, &queue))?;
        Ok((Self { jobs, readers }, owner))
    }

    pub fn write(&self, job: Box<dyn Job>) {
        let _ = self.jobs.send(job);
    }

    pub fn read(&self, is_bulk: bool, owner: &Arc<Owner>, mut job: Box<dyn Job>) {
        let owner = owner.clone();
        let _ = self.readers[usize::from(is_bulk)].send(Box::new(move |db| {
            let read = db
                .execute("BEGIN", &[])
                .and_then(|()| run_to_end(job.run(&Tx::new(Db::Sqlite(db), &owner, None, None))));
            let _ = db.commit();
            job.end(read);
        }));
    }

    /// A long reader can keep the write-ahead log from being emptied.
    pub async fn forget(&self) -> Result<(), Error> {
        let (reply, done) = oneshot::channel();
        let _ = self.readers[0].send(Box::new(|db| {
            let _ = reply.send(db.rows("PRAGMA wal_checkpoint(TRUNCATE)", &[], |_| Ok(())).map(drop));
        }));
        done.await.unwrap_or_else(|_| Err(stopped()))
    }
}

/// SQLite's statements block, so a transaction has nothing to wait for.
fn run_to_end(work: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    work.now_or_never().unwrap_or_else(|| Err(Error::Store("a transaction waited for something else".into())))
}

fn commit_in_groups(db: &Connection, owner: &Owner, queue: &mpsc::Receiver<Box<dyn Job>>) {
    let chain = Chain::new(owner.signer.clone());
    while let Ok(first) = queue.recv() {
        let tx =
            db.execute("BEGIN IMMEDIATE", &[]).map(|()| Tx::new(Db::Sqlite(db), owner, Some(&chain), None));
        let run = |mut job: Box<dyn Job>| {
            let ran =
                tx.as_ref().map_err(Clone::clone).and_then(|tx| run_to_end(tx.all_or_nothing(job.run(tx))));
            (job, ran)
        };
        let batch: Vec<_> =
            std::iter::once(first).chain(queue.try_iter()).take(MAX_IN_ONE_COMMIT).map(run).collect();
        let (commit, events) = match tx {
            Ok(tx) => (db.commit(), tx.done.take().events),
            Err(error) => (Err(error), Vec::new()),
        };
        owner.note_commit(commit.as_ref().map(|()| events));
        batch.into_iter().for_each(|(job, ran)| job.end(ran.and_then(|()| commit.clone())));
    }
}
