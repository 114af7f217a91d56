//! Tracks which gate processes are alive, and ends the sessions and writes of those that have died.
//!
//! A process of this home is alive while it holds its lock file. A process on another host is
//! judged by its heartbeat and its database connection.

use std::time::SystemTime;

use super::{Error, Ledger, database::params, store::Tx};
use crate::model::{Outcome, SessionRecord, SessionState, timestamp};

/// Finds an instance with no heartbeat for 10 s. The database's start counts as a heartbeat, since
/// none could be sent while it was down. The time is measured up to the caller's own last
/// heartbeat, since a stall after that may have delayed every gate.
const SILENT: &str = "SELECT id FROM instances WHERE id = ? AND greatest(seen, pg_postmaster_start_time())
    < (SELECT seen FROM instances WHERE id = ?) - interval '10 seconds'";
const IN_DOUBT: &str =
    "SELECT id FROM instances WHERE id <> ? AND (seen < clock_timestamp() - interval '3 seconds'
    OR NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = id))";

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

    pub fn is_shared(&self) -> bool {
        self.owner.is_shared
    }

    /// `sessions` are those that the instance already has open, if it was reaped while still alive.
    pub async fn add_instance(&self, instance: Instance, sessions: Vec<SessionRecord>) -> Result<(), Error> {
        let sql =
            "INSERT INTO instances (id, url, daemon, started) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
        self.transact(move |tx| {
            tx.execute(
                sql,
                params![instance.id, instance.url, instance.daemon, timestamp(SystemTime::now())],
            )?;
            tx.publish_keys()?;
            sessions.iter().try_for_each(|session| tx.save_session(session))
        })
        .await
    }

    /// Records a heartbeat, which also proves that the ledger accepts transactions. False if this
    /// instance has been reaped.
    pub async fn beat(&self) -> Result<bool, Error> {
        let sql = "UPDATE instances SET seen = clock_timestamp() WHERE id = ?";
        self.transact(|tx| Ok(!tx.owner.is_shared || tx.execute(sql, params![tx.owner.id])? == 1)).await
    }

    /// The instances that have not been reaped, newest first. Some may be dead.
    pub async fn instances(&self) -> Result<Vec<Instance>, Error> {
        self.read(|tx| tx.instances()).await
    }

    /// Reaps the dead instances of this home and, with `silent_too`, those of other homes whose
    /// heartbeat has stopped. Returns the sessions that this home's dead instances left open.
    pub async fn reap_instances(&self, silent_too: bool) -> Result<Vec<SessionRecord>, Error> {
        let dead = move |tx: &Tx| {
            let mut dead = Vec::new();
            for Instance { id, .. } in tx.instances()? {
                let is_ours = tx.has_died_here(&id);
                let is_foreign = || !tx.owner.home.is_locked(&Instance::lock_name(&id));
                if is_ours || (silent_too && is_foreign() && tx.exists(SILENT, params![id, tx.owner.id])?) {
                    dead.push((id, is_ours));
                }
            }
            Ok(dead)
        };
        // Checked again under the write lock, since an instance may send a heartbeat in between.
        if self.read(dead).await?.is_empty() {
            return Ok(Vec::new());
        }
        self.transact(move |tx| {
            let mut left_here = Vec::new();
            for (id, is_ours) in dead(tx)? {
                left_here.extend(tx.reap(&id)?.into_iter().filter(|_| is_ours));
            }
            Ok(left_here)
        })
        .await
    }

    /// Removes this instance, and ends any sessions that it still has open.
    pub async fn remove_instance(&self) -> Result<(), Error> {
        self.transact(|tx| tx.reap(&tx.owner.id).map(drop)).await
    }
}

impl Tx<'_> {
    pub(super) fn instances(&self) -> Result<Vec<Instance>, Error> {
        let sql = "SELECT id, url, daemon FROM instances ORDER BY started DESC";
        self.rows(sql, &[], |row| Ok(Instance { id: row.get(0)?, url: row.get(1)?, daemon: row.get(2)? }))
    }

    /// A killed process leaves its lock file behind, unlocked. A process of another host never had one here.
    fn has_died_here(&self, id: &str) -> bool {
        let (home, lock) = (&self.owner.home, Instance::lock_name(id));
        !home.is_locked(&lock) && (!self.owner.is_shared || home.has_lock_file(&lock))
    }

    /// The other instances that may have died, and are not reaped yet.
    pub(super) fn unreaped(&self) -> Result<Vec<String>, Error> {
        if self.owner.is_shared {
            return self.rows(IN_DOUBT, params![self.owner.id], |row| row.get(0));
        }
        let mut others: Vec<String> =
            self.rows("SELECT id FROM instances WHERE id <> ?", params![self.owner.id], |row| row.get(0))?;
        others.retain(|id| self.has_died_here(id));
        Ok(others)
    }

    /// Fails if this instance has been reaped, since nobody would then settle its writes if it died.
    pub fn check_alive(&self) -> Result<(), Error> {
        if self.owner.is_shared
            && !self.exists("SELECT id FROM instances WHERE id = ?", params![self.owner.id])?
        {
            return Err(Error::Store("this gate was taken for dead, and has yet to come back".into()));
        }
        Ok(())
    }

    /// Returns the sessions that it left open.
    fn reap(&self, instance: &str) -> Result<Vec<SessionRecord>, Error> {
        let sql = "SELECT json FROM sessions WHERE instance = ? AND state = 'open'";
        let mut lost: Vec<SessionRecord> = self.all(sql, params![instance])?;
        for session in &mut lost {
            session.state = SessionState::WriteGateLost;
            session.trouble.push((Outcome::WriteGateLost, "the gate died".into()));
            session.gaps.push("the gate died, and what the browser tried after that is not known".into());
            self.save_session(session)?;
        }
        self.execute("DELETE FROM instances WHERE id = ?", params![instance])?;
        Ok(lost)
    }
}
