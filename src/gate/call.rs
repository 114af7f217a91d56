//! What a tool call adds to the pipeline: it waits for a duplicate that is running, and keeps its result.

use super::{Clearance, Gate};
use crate::{
    ledger::{self, Entry},
    model::{Call, Change, Reason, State, Write},
};

/// A client chooses these names, and each is stored with every event.
const MAX_NAME_LENGTH: usize = 200;

impl Gate {
    /// Has the ledger admit a write. Only a tool call can find a duplicate in flight, and waits for it.
    pub(super) async fn enter(
        &self,
        write: &Write,
        mut entry: Entry,
        gone: &mut (impl Future<Output = ()> + Unpin),
    ) -> Result<Write, ledger::Error> {
        loop {
            self.catch_up().await?;
            let duplicate = match self.ledger.admit(write.clone(), entry.clone()).await {
                Err(ledger::Error::InFlight(duplicate)) => duplicate,
                admitted => return admitted,
            };
            let reason = tokio::select! {
                () = self.leaves(&duplicate, State::Sending) => {
                    entry.claim.iter_mut().for_each(|claim| claim.awaited = Some(duplicate.clone()));
                    continue;
                }
                () = &mut *gone => Reason::ClientGone,
                () = self.session.turn.over() => Reason::SessionEnded,
            };
            let mut write = Write { duplicate_of: Some(duplicate), ..write.clone() };
            write.apply(Change::new(State::Blocked, reason));
            if entry.has_room {
                write.seq = self.ledger.insert(write.clone(), entry.arrival).await?;
            }
            return Ok(write);
        }
    }

    /// Ends once the ledger has the write in another state.
    pub(super) async fn leaves(&self, id: &str, state: State) {
        let mut changes = self.ledger.changes();
        while !self.ledger.state_of(id).await.is_ok_and(|now| now != state) {
            changes.next().await;
        }
    }

    pub fn keep_result(&self, of: &Clearance, sealed: String) {
        self.ledger.keep_result(of.id(), sealed);
    }

    /// The sealed result that a replayed call is to get, if it was kept.
    pub async fn result_for(&self, replayed: &Write) -> Option<String> {
        self.ledger.result_of(replayed.duplicate_of.as_ref()?).await.ok()?
    }

    pub(super) fn masked(&self, call: &Call) -> Call {
        let mask = |name: &str| self.session.masker().text(name).chars().take(MAX_NAME_LENGTH).collect();
        Call {
            tool: mask(&call.tool),
            caller: mask(&call.caller),
            session: call.session.as_deref().map(mask),
            request_id: call.request_id.as_deref().map(mask),
            read_only_hint: call.read_only_hint,
        }
    }
}
