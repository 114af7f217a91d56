//! One session's writes on their way to the ledger. A blocked write is reported even if the ledger
//! fails, and only so many are kept.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::Gate;
use crate::{
    ledger,
    model::{Report, State, Write},
};

/// How many blocked writes are kept in memory while the ledger can't take them.
const MAX_UNRECORDED: usize = 100;
/// How often an outcome that the ledger could not take is offered again.
const RETRY: Duration = Duration::from_millis(100);
/// The same for a refusal, on which nothing waits.
const LATER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Journal {
    blocked: AtomicU64,
    blocked_work: AtomicU64,
    unrecorded: Mutex<Vec<Write>>,
    /// The ids of the blocked writes of the work, by fingerprint.
    blocked_duplicates: Mutex<HashMap<String, String>>,
}

impl Gate {
    /// Writes the session's own record, so that it outlasts a crash.
    pub fn save(&self) -> impl Future<Output = Result<(), ledger::Error>> + use<> {
        // Queued ahead of it, since the record of a session that has ended makes its open writes unknown.
        self.outcomes_behind().iter().for_each(|write| drop(self.offer(write)));
        self.ledger.save_session(self.session.record())
    }

    pub async fn report(&self) -> Report {
        let mut writes = self.ledger.writes_of(&self.session.id).await.unwrap_or_else(|error| {
            self.session.note_gap(&format!("this report lacks the recorded writes, because {error}"));
            Vec::new()
        });
        self.add_unrecorded(&mut writes);
        self.session.record().report(writes)
    }

    /// The writes that have changed since event `after`, and all that the ledger could not take.
    pub async fn changed_since(&self, after: u64) -> Result<Vec<Write>, ledger::Error> {
        let mut writes = self.ledger.changed_since(&self.session.id, after).await?;
        self.add_unrecorded(&mut writes);
        Ok(writes)
    }

    /// How many writes of the work have been blocked.
    pub fn blocked_work(&self) -> u64 {
        self.journal.blocked_work.load(Relaxed)
    }

    pub fn is_all_recorded(&self) -> bool {
        self.journal.unrecorded.lock().is_empty()
    }

    pub(super) fn blocked_duplicate_of(&self, write: &Write) -> Option<String> {
        let fingerprint = (self.blocked_work() > 0).then(|| write.request.fingerprint())??;
        self.journal.blocked_duplicates.lock().get(&fingerprint).cloned()
    }

    /// Gives the ledger the outcomes that it could not take. Until it has them, it could not tell
    /// the duplicate of an unknown write, so nothing more may be sent.
    pub(super) async fn catch_up(&self) -> Result<(), ledger::Error> {
        for write in self.outcomes_behind() {
            self.hand_in(&write).await?;
        }
        Ok(())
    }

    /// Keeps an outcome until the ledger takes it. Other sessions learn of it only from there, so it
    /// does not wait for this one's next write.
    pub(super) fn keep_outcome(self: &Arc<Self>, write: &Write, error: &ledger::Error) {
        self.keep_unrecorded(write, error);
        let (gate, write) = (self.clone(), write.clone());
        tokio::spawn(async move {
            while gate.hand_in(&write).await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        });
    }

    fn outcomes_behind(&self) -> Vec<Write> {
        let is_outcome = |write: &&Write| write.state != State::Blocked && write.state != State::Unseen;
        self.journal.unrecorded.lock().iter().filter(is_outcome).cloned().collect()
    }

    async fn hand_in(&self, write: &Write) -> Result<(), ledger::Error> {
        match self.offer(write).await {
            Ok(_) | Err(ledger::Error::WrongState { .. }) => {
                self.journal.unrecorded.lock().retain(|other| other.id != write.id);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn offer(&self, write: &Write) -> impl Future<Output = Result<Write, ledger::Error>> + use<> {
        self.ledger.advance(&write.id, write.standing(), Some(write.request.clone()))
    }

    /// Whether this write would be kept if it were blocked.
    pub(super) fn has_room_for(&self, write: &Write) -> bool {
        let (journal, most) = (&self.journal, self.config.max_blocked);
        // A flood of noise must not crowd out the first writes of the work.
        journal.blocked.load(Relaxed) < most || (write.is_work() && self.blocked_work() < most.div_ceil(10))
    }

    /// Counts a write that goes nowhere.
    pub(super) fn count_refused(&self, write: &Write, is_kept: bool) {
        let journal = &self.journal;
        journal.blocked.fetch_add(1, Relaxed);
        journal.blocked_work.fetch_add(u64::from(write.is_work()), Relaxed);
        if !is_kept {
            self.count_dropped(write);
        } else if let Some(fingerprint) = write.is_work().then(|| write.request.fingerprint()).flatten() {
            journal.blocked_duplicates.lock().entry(fingerprint).or_insert_with(|| write.id.clone());
        }
    }

    pub(super) async fn keep(self: &Arc<Self>, write: &mut Write, order: u64) {
        if write.state == State::Blocked {
            let is_kept = self.has_room_for(write);
            self.count_refused(write, is_kept);
            if !is_kept {
                return;
            }
        }
        match self.ledger.insert(write.clone(), order).await {
            Ok(seq) => write.seq = seq,
            Err(error) => self.keep_refusal(write, order, &error),
        }
    }

    /// Keeps a write that went nowhere until the ledger takes it, if there is room.
    pub(super) fn keep_refusal(self: &Arc<Self>, write: &Write, order: u64, error: &ledger::Error) {
        if self.journal.unrecorded.lock().len() >= MAX_UNRECORDED && write.state == State::Blocked {
            return self.count_dropped(write);
        }
        self.keep_unrecorded(write, error);
        let (gate, write) = (self.clone(), write.clone());
        tokio::spawn(async move {
            tokio::time::sleep(LATER).await;
            while gate.ledger.insert_late(write.clone(), order).await.is_err() {
                tokio::time::sleep(LATER).await;
            }
            gate.journal.unrecorded.lock().retain(|other| other.id != write.id);
        });
    }

    fn keep_unrecorded(&self, write: &Write, error: &ledger::Error) {
        self.session
            .note_gap(&format!("some writes were, or still are, in this report alone, because {error}"));
        self.journal.unrecorded.lock().push(Write { seq: 0, ..write.clone() });
    }

    fn add_unrecorded(&self, writes: &mut Vec<Write>) {
        let unrecorded = self.journal.unrecorded.lock();
        if !unrecorded.is_empty() {
            writes.retain(|write| unrecorded.iter().all(|later| later.id != write.id));
            writes.extend(unrecorded.iter().cloned());
            writes.sort_by(|a, b| a.time.cmp(&b.time));
        }
    }

    fn count_dropped(&self, write: &Write) {
        self.session.edit(|record| {
            record.dropped += 1;
            record.dropped_work += u64::from(write.is_work());
        });
    }
}
