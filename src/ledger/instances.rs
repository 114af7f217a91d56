//! Tracks which gate processes are alive, and ends the sessions and writes of those that have died.
//!
//! A process of this home is alive while it holds its lock file. A process on another host is
//! judged by its heartbeat.

use std::time::SystemTime;

use super::{
    Error, Ledger,
    postgres::Lock,
    row::{Row, params},
    store::Order,
    tx::{Db, Tx},
};
use crate::model::{Outcome, SessionRecord, SessionState, timestamp};

/// Finds an instance with no heartbeat for 10 s. The database's start counts as a heartbeat, since
/// none could be sent while it was down. The time is measured up to the caller's own last
/// heartbeat, since a stall after that may have delayed every gate.
const SILENT: &str = "SELECT id FROM instances WHERE id = $1 AND greatest(seen, pg_postmaster_start_time())
    < (SELECT seen FROM instances WHERE id = $2) - interval '10 seconds'";

/// One gate process.
#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    /// Its control API, on its own host.
    pub url: String,
    /// Whether it takes new sessions, as `serve` does.
    pub daemon: bool,
}

impl Instance {
    /// The name of the lock file in the home that an instance holds for as long as it lives.
    pub fn lock_name(id: &str) -> String {
        format!("instance-{id}")
    }
}

impl Ledger {
    /// This process as an instance.
    pub fn instance(&self, url: String, daemon: bool) -> Instance {
        Instance { id: self.owner.id.clone(), url, daemon }
    }

    /// `sessions` are those that the instance already has open, if it was reaped while still alive.
    pub async fn add_instance(&self, instance: Instance, sessions: Vec<SessionRecord>) -> Result<(), Error> {
        let sql =
            "INSERT INTO instances (id, url, daemon, started) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        self.queue(Order::Heartbeat, async move |tx| {
            tx.execute(
                sql,
                params![instance.id, instance.url, instance.daemon, timestamp(SystemTime::now())],
            )?;
            tx.publish_keys()?;
            for session in &sessions {
                tx.save_session(session).await?;
            }
            Ok(())
        })
        .await
    }

    /// Records a heartbeat, which also proves that the ledger accepts transactions. False if this
    /// instance has been reaped.
    pub async fn beat(&self) -> Result<bool, Error> {
        let sql = "UPDATE instances SET seen = clock_timestamp() WHERE id = $1 RETURNING id";
        self.queue(Order::Heartbeat, async move |tx| {
            Ok(!tx.owner.is_shared() || tx.exists(sql, params![tx.owner.id]).await?)
        })
        .await
    }

    /// The instances that have not been reaped, newest first. Some may be dead.
    pub async fn instances(&self) -> Result<Vec<Instance>, Error> {
        let sql = "SELECT id, url, daemon FROM instances ORDER BY started DESC";
        let instance = |row: &Row| Ok(Instance { id: row.get(0)?, url: row.get(1)?, daemon: row.get(2)? });
        self.read(async move |tx| tx.rows(sql, &[], instance).await).await
    }

    /// Reaps the dead instances of this home and, with `silent_too`, those of other homes whose
    /// heartbeat has stopped. Returns the sessions that this home's dead instances left open.
    pub async fn reap_instances(&self, silent_too: bool) -> Result<Vec<SessionRecord>, Error> {
        let dead = self.read(async move |tx| {
            let mut dead = Vec::new();
            for id in tx.column::<String>("SELECT id FROM instances", &[]).await? {
                dead.extend(tx.is_dead(&id, silent_too).await?.then_some(id));
            }
            Ok(dead)
        });
        let mut left_here = Vec::new();
        for id in dead.await? {
            let reaped = self.queue(Order::Heartbeat, async move |tx| {
                // It is checked again under its lock, since it may have sent a heartbeat meanwhile.
                tx.lock_instance(&id);
                let (is_dead, is_ours) = (tx.is_dead(&id, silent_too).await?, tx.has_died_here(&id));
                Ok(if is_dead { Some(tx.reap(&id).await?).filter(|_| is_ours) } else { None })
            });
            match reaped.await {
                Err(error @ Error::Row(_)) => tracing::warn!("a dead gate could not be reaped: {error}"),
                reaped => left_here.extend(reaped?.into_iter().flatten()),
            }
        }
        Ok(left_here)
    }

    /// Removes this instance, and ends any sessions that it still has open.
    pub async fn remove_instance(&self) -> Result<(), Error> {
        self.transact(async |tx| tx.reap(&tx.owner.id).await.map(drop)).await
    }
}

impl Tx<'_> {
    /// Waits for the instance's transactions, and holds up its next ones.
    fn lock_instance(&self, id: &str) {
        if let Db::Postgres(tx) = self.db {
            tx.lock(Lock::Instance, id);
        }
    }

    async fn is_dead(&self, id: &str, silent_too: bool) -> Result<bool, Error> {
        let is_foreign = || !self.owner.home.is_locked(&Instance::lock_name(id));
        Ok(self.has_died_here(id)
            || (silent_too && is_foreign() && self.exists(SILENT, params![id, self.owner.id]).await?))
    }

    /// A killed process leaves its lock file behind, unlocked. A process of another host never had one here.
    fn has_died_here(&self, id: &str) -> bool {
        let (home, lock) = (&self.owner.home, Instance::lock_name(id));
        !home.is_locked(&lock) && (!self.owner.is_shared() || home.has_lock_file(&lock))
    }

    /// The other instances that may have died, and are not reaped yet. It fails if this one has been reaped.
    pub(super) fn unreaped(&self) -> impl Future<Output = Result<Vec<String>, Error>> {
        const IN_DOUBT: &str =
            "SELECT id FROM instances WHERE id = $1 OR seen < clock_timestamp() - interval '3 seconds'";
        let (own, is_shared) = (&self.owner.id, self.owner.is_shared());
        let found = self
            .column::<String>(if is_shared { IN_DOUBT } else { "SELECT id FROM instances" }, params![own]);
        async move {
            let mut found = found.await?;
            if is_shared && !found.contains(own) {
                return Err(Error::Store(
                    "this gate was taken for dead, and has not registered again yet".into(),
                ));
            }
            found.retain(|id| id != own && (is_shared || self.has_died_here(id)));
            Ok(found)
        }
    }

    /// Returns the sessions that it left open.
    async fn reap(&self, instance: &str) -> Result<Vec<SessionRecord>, Error> {
        let sql = self.locking("SELECT json FROM sessions WHERE instance = $1 AND state = 'open'");
        let mut lost: Vec<SessionRecord> = self.all(&sql, params![instance]).await?;
        for session in &mut lost {
            session.state = SessionState::WriteGateLost;
            session.trouble.push((Outcome::WriteGateLost, "the gate died".into()));
            session.gaps.push("the gate died, and what the browser tried after that is not known".into());
            self.save_session(session).await?;
        }
        self.execute("DELETE FROM instances WHERE id = $1", params![instance])?;
        Ok(lost)
    }
}
