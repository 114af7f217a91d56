use std::sync::Arc;

use super::{
    Gate,
    session::{Busy, Epoch, Lease},
};
use crate::{
    body::cutter::Cut,
    model::{Action, Change, Reason, State, Write},
    redact::Shape,
};

/// Proof that the intent to send one write is durable. It can't be cloned, and settling consumes
/// it. Dropped unsettled, it leaves the write unknown.
#[must_use]
pub struct Clearance {
    gate: Arc<Gate>,
    write: Write,
    epoch: Epoch,
    shape: Shape,
    /// `None` once the outcome is on its way to the ledger.
    unsettled: Option<[Busy; 2]>,
}

/// What came of a dispatch.
pub enum SendOutcome {
    Sent(Option<u16>),
    /// There is proof that no byte left.
    NotSent(Reason, Option<String>),
    Unknown(String),
    /// A tool ran, and reported an error. Its words are not kept, since they may quote a secret.
    Failed,
}

impl Clearance {
    pub(super) fn new(gate: Arc<Gate>, write: Write, epoch: Epoch, shape: Shape, busy: Busy) -> Self {
        Self { unsettled: Some([busy, gate.session.sending.begin()]), gate, write, epoch, shape }
    }

    pub(super) fn id(&self) -> &str {
        &self.write.id
    }

    /// Whether it waited for a person or the judge. Such a write is never sent once its client has gone, since the
    /// client may be about to make it again.
    pub fn has_waited(&self) -> bool {
        matches!(self.write.reason, Reason::Approved | Reason::Judge)
    }

    /// The last check before the first byte: the epoch that cleared the write still holds.
    pub fn lease(&self) -> Result<Lease, SendOutcome> {
        let turn = &self.gate.session.turn;
        let why = || if turn.now().is_over() { Reason::SessionEnded } else { Reason::GuardReturned };
        turn.lease(self.epoch).ok_or_else(|| SendOutcome::NotSent(why(), None))
    }

    /// Records the outcome. `streamed` completes a write whose body was streamed.
    pub async fn settle(mut self, outcome: SendOutcome, streamed: Option<(&Action<'_>, Cut)>) -> Write {
        // The answer leaves first. A gate that died between the two would have a write on record
        // as sent, and let its client, who saw no answer, send it again.
        if matches!(outcome, SendOutcome::Sent(Some(_))) {
            tokio::task::yield_now().await;
        }
        let request =
            streamed.map(|(action, cut)| self.gate.session.masker().redact(action, &cut, &self.shape));
        let _busy = self.unsettled.take();
        let masked = |detail: String| self.gate.session.masker().text(&detail);
        let change = match outcome {
            SendOutcome::Sent(status) => Change { status, ..Change::new(State::Sent, self.write.reason) },
            SendOutcome::NotSent(reason, detail) => {
                Change { detail: detail.map(masked), ..Change::new(State::NotSent, reason) }
            }
            SendOutcome::Failed => Change::new(State::Unknown, Reason::ToolError),
            SendOutcome::Unknown(detail) => {
                Change { detail: Some(masked(detail)), ..Change::new(State::Unknown, Reason::AnswerLost) }
            }
        };
        match self.gate.ledger.advance(&self.write.id, change.clone(), request).await {
            Ok(write) => write,
            Err(error) => {
                self.write.apply(Change { approver: self.write.approver.clone(), ..change });
                self.gate.keep_outcome(&self.write, &error);
                self.write.clone()
            }
        }
    }
}

impl Drop for Clearance {
    fn drop(&mut self) {
        if self.unsettled.is_some() {
            // The change is queued by the call itself; nobody is left to wait for it.
            drop(self.gate.ledger.advance(
                &self.write.id,
                Change::new(State::Unknown, Reason::AnswerLost),
                None,
            ));
        }
    }
}
