//! Records one session's writes in the ledger. A blocked write is reported even if the ledger
//! fails, and the number of blocked writes that are kept is limited.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use super::{Gate, refusals::Refusals, unanswered::Unmarked};
use crate::{
    ledger::{self, Alike, Tx},
    model::{Kind, Reason, State, Write},
};

/// How many blocked writes are kept in memory while the ledger can't take them.
const MAX_UNRECORDED: usize = 100;
/// How often an outcome that the ledger could not take is offered again.
pub(super) const RETRY: Duration = Duration::from_millis(100);
/// The retry interval for a refused write. It is longer, since nothing waits for that record.
const SLOW_RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Journal {
    blocked: AtomicU64,
    blocked_work: AtomicU64,
    unrecorded: Mutex<Vec<Write>>,
    /// The ids of blocked writes for which `is_work` holds, by their `repeat` hashes.
    blocked_duplicates: Mutex<HashMap<String, String>>,
    pub refusals: Refusals,
    pub unmarked: Unmarked,
}

/// The writes whose outcome is unknown, although the ledger does not say so, because it refused to
/// update their rows. Their retries must be refused all the same.
pub(super) struct UnrecordedUnknown(Vec<Write>);

impl UnrecordedUnknown {
    /// The earlier writes that `write` may repeat: those that the ledger finds, and these.
    pub async fn alike(&self, tx: &Tx<'_>, write: &Write) -> Result<Alike, ledger::Error> {
        let mut alike = tx.alike(write).await?;
        alike.unknown.extend(self.0.iter().filter(|it| it.request.place() == write.request.place()).cloned());
        Ok(alike)
    }
}

impl Gate {
    /// Writes the session's own record, so that it outlasts a crash.
    pub fn save(&self) -> impl Future<Output = Result<(), ledger::Error>> + use<> {
        // Pending outcomes are queued first, since saving an ended session marks its open writes unknown.
        self.unrecorded_outcomes().iter().for_each(|write| drop(self.offer(write)));
        self.ledger.save_session(self.session.record())
    }

    /// How many writes for which `is_work` holds have been blocked.
    pub fn blocked_work(&self) -> u64 {
        self.journal.blocked_work.load(Relaxed)
    }

    pub fn is_all_recorded(&self) -> bool {
        self.journal.unrecorded.lock().is_empty()
    }

    pub(super) fn blocked_duplicate_of(&self, write: &Write) -> Option<String> {
        let repeat = write.repeat_hash()?;
        self.journal.blocked_duplicates.lock().get(repeat).cloned()
    }

    /// Gives the ledger the outcomes and marks that it could not take. Until it has them, it could not
    /// tell a retry from a new write, so nothing more may be sent. Returns the unknown outcomes that it
    /// still refuses.
    pub(super) async fn catch_up(&self) -> Result<UnrecordedUnknown, ledger::Error> {
        for write in self.unrecorded_outcomes() {
            match self.hand_in(&write).await {
                // One record that the ledger refuses must not stop unrelated writes.
                Err(ledger::Error::Row(_)) => {}
                handed_in => handed_in?,
            }
        }
        self.hand_in_marks().await?;
        let unrecorded = self.journal.unrecorded.lock();
        Ok(UnrecordedUnknown(
            unrecorded.iter().filter(|write| write.state == State::Unknown).cloned().collect(),
        ))
    }

    /// Retries an outcome in the background until the ledger takes it. Other sessions see outcomes
    /// only through the ledger, so this can't wait for this session's next write.
    pub(super) fn keep_outcome(self: &Arc<Self>, write: &Write, error: &ledger::Error) {
        self.keep_unrecorded(write, error);
        // In other sessions, its retries then wait and are not sent.
        if write.state == State::Unknown && matches!(error, ledger::Error::Row(_)) {
            self.mark_unanswered(&write.id);
        }
        let (gate, write) = (self.clone(), write.clone());
        tokio::spawn(async move {
            while let Err(error) = gate.hand_in(&write).await {
                tokio::time::sleep(if matches!(error, ledger::Error::Row(_)) {
                    10 * SLOW_RETRY
                } else {
                    RETRY
                })
                .await;
            }
        });
    }

    fn unrecorded_outcomes(&self) -> Vec<Write> {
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
        self.ledger.advance(
            &write.id,
            write.standing(),
            Some((write.request.clone(), write.identity.clone())),
        )
    }

    /// Whether this write would be kept if it were blocked.
    pub(super) fn has_room_for(&self, write: &Write) -> bool {
        let (journal, most) = (&self.journal, self.config.max_blocked);
        // Extra room is reserved, so that a flood of noise can't crowd out the first real writes.
        journal.blocked.load(Relaxed) < most || (write.is_work() && self.blocked_work() < most.div_ceil(10))
    }

    /// Counts a write that is not sent.
    pub(super) fn count_refused(&self, write: &Write, is_kept: bool) {
        let journal = &self.journal;
        journal.blocked.fetch_add(1, Relaxed);
        journal.blocked_work.fetch_add(u64::from(write.is_work()), Relaxed);
        if !is_kept {
            self.count_dropped(write);
        } else if let Some(repeat) = write.repeat_hash().filter(|_| write.is_work()).cloned() {
            journal.blocked_duplicates.lock().entry(repeat).or_insert_with(|| write.id.clone());
        }
    }

    /// Reports a write that is not sent. This can't fail: what the ledger can't take is kept here.
    pub(super) async fn keep(self: &Arc<Self>, mut write: Write, order: u64) -> Write {
        if write.kind == Kind::Work && write.reason == Reason::SocketRefused {
            self.session.note_gap(&format!(
                "the socket {} was refused, since the gate can't tell its reads from its writes; \
                 whatever the site does on it can't be rehearsed",
                write.request.bare_url()
            ));
        }
        if write.state == State::Blocked {
            let is_kept = self.has_room_for(&write);
            self.count_refused(&write, is_kept);
            if !is_kept {
                return write;
            }
        }
        match self.ledger.insert(write.clone(), order).await {
            Ok(seq) => write.seq = seq,
            Err(error) => self.keep_refusal(&write, order, &error),
        }
        write
    }

    /// Keeps a refused write in memory until the ledger takes it, if there is room.
    pub(super) fn keep_refusal(self: &Arc<Self>, write: &Write, order: u64, error: &ledger::Error) {
        if self.journal.unrecorded.lock().len() >= MAX_UNRECORDED && write.state == State::Blocked {
            return self.count_dropped(write);
        }
        self.keep_unrecorded(write, error);
        let (gate, write) = (self.clone(), write.clone());
        tokio::spawn(async move {
            tokio::time::sleep(SLOW_RETRY).await;
            while gate.ledger.insert_late(write.clone(), order).await.is_err() {
                tokio::time::sleep(SLOW_RETRY).await;
            }
            gate.journal.unrecorded.lock().retain(|other| other.id != write.id);
        });
    }

    fn keep_unrecorded(&self, write: &Write, error: &ledger::Error) {
        self.session
            .note_gap(&format!("some writes were, or still are, in this report alone, because {error}"));
        self.journal.unrecorded.lock().push(Write { seq: 0, ..write.clone() });
    }

    /// The writes that the ledger has not taken yet, the latest first.
    pub(super) fn unrecorded(&self) -> Vec<Write> {
        let mut unrecorded = self.journal.unrecorded.lock().clone();
        unrecorded.sort_by(|a, b| a.time.cmp(&b.time));
        unrecorded.reverse();
        unrecorded
    }

    fn count_dropped(&self, write: &Write) {
        self.session.edit(|record| {
            record.dropped += 1;
            record.dropped_work += u64::from(write.is_work());
        });
    }
}
