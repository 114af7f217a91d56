//! SQLite: opening it, and committing many callers' transactions with one sync.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, Params, TransactionBehavior};
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};

use super::Error;
use crate::{
    home::Home,
    platform,
    receipt::{Chain, Signer},
};

/// Each makes the next format of the one before.
const MIGRATIONS: [&str; 2] = [include_str!("schema.sql"), include_str!("schema-2.sql")];
const FORMAT: u32 = MIGRATIONS.len() as u32;
/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_IN_ONE_COMMIT: usize = 256;

/// Runs inside the batch's transaction, and returns what to do once that has ended.
type Job = Box<dyn FnOnce(Result<&Tx, &Error>) -> Reply + Send>;
type Reply = Box<dyn FnOnce(&Result<(), Error>)>;

#[derive(Clone)]
pub struct Ledger {
    jobs: mpsc::Sender<Job>,
    reader: Arc<Mutex<Connection>>,
    commits: watch::Receiver<()>,
    chain: Arc<Chain>,
}

/// A view of the ledger inside one transaction.
pub(super) struct Tx<'a> {
    pub db: &'a Connection,
    pub chain: &'a Chain,
}

impl Ledger {
    pub fn open(home: &Home) -> Result<Self, Error> {
        let path = home.folder("")?.join("ledger.db");
        let blame = |error| match error {
            Error::Store(cause) => Error::Store(format!("{}: {cause}", path.display())),
            other => other,
        };
        let (writer, reader) = {
            let _lock = home.lock()?;
            (connect(&path).map_err(blame)?, connect(&path).map_err(blame)?)
        };
        let chain = Arc::new(Chain::new(Signer::open(home)?));
        let ours = chain.clone();
        let (jobs, queue) = mpsc::channel();
        let (committed, commits) = watch::channel(());
        std::thread::Builder::new()
            .name("ledger".into())
            .spawn(move || commit_in_groups(writer, &ours, &queue, &committed))?;
        Ok(Self { jobs, reader: Arc::new(Mutex::new(reader)), commits, chain })
    }

    /// Queues `work` at once, as a transaction of its own. The future ends when that is durable.
    pub(super) fn transact<T, F>(&self, work: F) -> impl Future<Output = Result<T, Error>> + use<T, F>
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
        let (reader, chain) = (self.reader.clone(), self.chain.clone());
        tokio::task::spawn_blocking(move || work(&Tx { db: &*reader.lock().transaction()?, chain: &chain }))
            .await?
    }

    /// Empties the write-ahead log, which holds old copies of rows. A long reader can prevent that.
    pub(super) async fn empty_log(&self) -> Result<(), Error> {
        let reader = self.reader.clone();
        let empty = move || reader.lock().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        Ok(tokio::task::spawn_blocking(empty).await??)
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
    /// Ends at this process's next commit, or after a moment in which another may have made one.
    pub async fn next(&mut self) {
        let moment = Duration::from_millis(100);
        if let Ok(Err(_stopped)) = tokio::time::timeout(moment, self.0.changed()).await {
            tokio::time::sleep(moment).await;
        }
    }
}

impl Tx<'_> {
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    /// Decodes the one JSON column of each row.
    pub fn all<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>, Error> {
        self.rows(sql, params, |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?))
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        decode: impl FnMut(&rusqlite::Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.db.prepare_cached(sql)?.query_and_then(params, decode)?.collect()
    }

    fn all_or_nothing<T>(&self, work: impl FnOnce(&Tx) -> Result<T, Error>) -> Result<T, Error> {
        // A full disk rolls the whole batch back, and what followed would commit on its own.
        if self.db.is_autocommit() {
            return Err(Error::Store("an earlier error ended the transaction".into()));
        }
        self.execute("SAVEPOINT job", [])?;
        let result = work(self);
        if result.is_err() {
            let _ = self.execute("ROLLBACK TO job", []);
        }
        let released = self.execute("RELEASE job", []);
        result.and_then(|value| released.map(|_| value))
    }
}

fn connect(path: &std::path::Path) -> Result<Connection, Error> {
    // SQLite gives its side files the mode of this one. Closing a file that it has open would
    // drop its locks, so only a new one is touched.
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
    // Each change of a write frees a copy of its body, which pruning could not find later.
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

fn commit_in_groups(
    mut db: Connection,
    chain: &Chain,
    queue: &mpsc::Receiver<Job>,
    committed: &watch::Sender<()>,
) {
    while let Ok(first) = queue.recv() {
        let begun = db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(Error::from);
        let tx = begun.as_ref().map(|db| Tx { db, chain });
        let batch = std::iter::once(first).chain(queue.try_iter()).take(MOST_IN_ONE_COMMIT);
        let replies: Vec<_> = batch.map(|job| job(tx.as_ref().map_err(|error| *error))).collect();
        let commit = begun.and_then(|tx| Ok(tx.commit()?));
        committed.send_replace(());
        replies.into_iter().for_each(|reply| reply(&commit));
    }
}
