//! Tells the ledger of a write whose client left without the answer, and of one that has had it since.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;

use super::{Gate, duplicate::is_same, journal::RETRY};
use crate::{
    ledger,
    model::{Channel, Write},
};

/// The ids of the writes whose marks the ledger has yet to take.
#[derive(Default)]
pub(super) struct Unmarked(Mutex<HashSet<String>>);

/// Whether its client would make it again for want of an answer, and do harm by that. A socket's
/// message has no answer, and a tool call has its claim.
pub fn expects_an_answer(write: &Write) -> bool {
    write.is_work() && write.channel == Channel::Http
}

impl Gate {
    /// The mark is queued at once, so it is ahead of every write that this process admits later.
    pub fn mark_unanswered(self: &Arc<Self>, id: &str) {
        self.journal.unmarked.0.lock().insert(id.into());
        let (gate, id) = (self.clone(), id.to_owned());
        let mut offered = self.offer_mark(&id);
        tokio::spawn(async move {
            while let Some(offer) = offered.take() {
                if matches!(offer.await, Err(ledger::Error::Store(_))) {
                    tokio::time::sleep(RETRY).await;
                    offered = gate.offer_mark(&id);
                }
            }
            gate.journal.unmarked.0.lock().remove(&id);
        });
    }

    /// A client has had the answer, so the next equal write is meant.
    pub fn mark_answered(&self, id: &str) {
        self.journal.unmarked.0.lock().remove(id);
        self.ledger.mark_answered(id);
    }

    /// The id of the first try of a replayed write, if the two are the very same write.
    pub async fn same_first_try(&self, retry: &Write) -> Option<String> {
        let first = self.ledger.write(retry.retry_of.clone()?).await.ok()?;
        is_same(retry, &first).then_some(first.id)
    }

    /// Gives the ledger the marks that it may lack.
    pub(super) async fn hand_in_marks(&self) -> Result<(), ledger::Error> {
        let ids = self.journal.unmarked.0.lock().clone();
        let offers: Vec<_> = ids.iter().filter_map(|id| self.offer_mark(id)).collect();
        let outcomes = futures_util::future::join_all(offers).await;
        outcomes.into_iter().filter(|outcome| !matches!(outcome, Err(ledger::Error::Row(_)))).collect()
    }

    /// It is queued under the lock, so that it never follows the clearing of the same mark.
    fn offer_mark(&self, id: &str) -> Option<impl Future<Output = Result<(), ledger::Error>> + use<>> {
        let unmarked = self.journal.unmarked.0.lock();
        unmarked.contains(id).then(|| self.ledger.mark_unanswered(id))
    }
}
