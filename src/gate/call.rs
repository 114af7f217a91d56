//! What a tool call adds to the pipeline: it waits for a twin that is running, and keeps its result.

use super::{Clearance, Gate};
use crate::{
    ledger::{self, Entry},
    model::{Call, Change, Reason, State, Write},
};

/// A client chooses these names, and each is stored with every event.
const LONGEST_NAME: usize = 200;

impl Gate {
    /// Has the ledger admit a write. Only a tool call can find a twin in flight, and waits for it.
    pub(super) async fn enter(
        &self,
        write: &Write,
        mut entry: Entry,
        gone: &mut (impl Future<Output = ()> + Unpin),
    ) -> Result<Write, ledger::Error> {
        loop {
            self.catch_up().await?;
            let twin = match self.ledger.admit(write.clone(), entry.clone()).await {
                Err(ledger::Error::InFlight(twin)) => twin,
                admitted => return admitted,
            };
            let reason = tokio::select! {
                () = self.leaves(&twin, State::Sending) => {
                    entry.claim.iter_mut().for_each(|claim| claim.awaited = Some(twin.clone()));
                    continue;
                }
                () = &mut *gone => Reason::ClientGone,
                () = self.session.turn.over() => Reason::SessionEnded,
            };
            let mut write = Write { twin_of: Some(twin), ..write.clone() };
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
        self.ledger.result_of(replayed.twin_of.as_ref()?).await.ok()?
    }

    pub(super) fn masked(&self, call: &Call) -> Call {
        let mask = |name: &str| self.session.masker().text(name).chars().take(LONGEST_NAME).collect();
        Call {
            tool: mask(&call.tool),
            caller: mask(&call.caller),
            session: call.session.as_deref().map(mask),
            request_id: call.request_id.as_deref().map(mask),
            read_only_hint: call.read_only_hint,
        }
    }
}
