//! The two proofs that a payload may leave. Only the gate makes them, neither can be cloned, and
//! every sender takes one by value.

use std::sync::Arc;

use super::{
    Gate, Payload,
    ruling::Ruling,
    session::{Busy, Lease},
};
use crate::{
    body::budget,
    ledger::Completed,
    model::{Change, Reason, Source, State, Write},
};

pub enum Proof<P> {
    Read(ReadPermit<P>),
    Write(Clearance<P>),
}

/// Proof that a payload needs no record: it is a read, or the gate is off.
pub struct ReadPermit<P> {
    payload: P,
    reason: Reason,
    source: Source,
}

/// Proof that the intent to send this payload is durable. Dropped unsent, it leaves the write unknown.
#[must_use]
pub struct Clearance<P> {
    payload: P,
    intent: Box<Intent>,
}

struct Intent {
    gate: Arc<Gate>,
    write: Write,
    ruling: Ruling,
    /// `None` once the outcome is on its way to the ledger.
    unsettled: Option<[Busy; 2]>,
}

/// One way of sending a cleared payload. Each is private to its sender, and driven by [`Clearance::send`].
pub trait Transport<P> {
    type Connection;

    /// Gets ready to send. Nothing of the payload leaves here.
    fn connect(&mut self, payload: &P) -> impl Future<Output = Result<Self::Connection, SendOutcome>>;

    /// Sends the payload once, and stops if the lease ends.
    fn send(
        &mut self,
        connection: Self::Connection,
        payload: &mut P,
        lease: Lease,
    ) -> impl Future<Output = SendOutcome>;

    /// Whether a payload that `send` has proved not sent is to be offered on another connection.
    fn tries_again(&self) -> bool {
        false
    }

    /// Whether the client has stopped waiting.
    fn is_abandoned(&self) -> bool {
        false
    }
}

/// What came of sending.
pub enum SendOutcome {
    /// With the status of the answer, where there is one.
    Sent(Option<u16>),
    /// It was sent with its job, and the answer says that it failed. The text is the cause.
    Refused(Option<u16>, String),
    /// A tool ran. Its result is kept, sealed, for the duplicates of the call.
    Ran(Option<String>),
    /// A tool ran, and reported an error. Its words are not kept, since they may quote a secret.
    Failed,
    /// There is proof that no byte left, or the site has said that it did not process the request.
    NotSent(Reason, Option<String>),
    Unknown(String),
}

impl<P> Proof<P> {
    pub fn payload(&self) -> &P {
        match self {
            Self::Read(ReadPermit { payload, .. }) | Self::Write(Clearance { payload, .. }) => payload,
        }
    }

    /// Who sent the payload.
    pub fn source(&self) -> &Source {
        match self {
            Self::Read(permit) => &permit.source,
            Self::Write(clearance) => &clearance.intent.ruling.source,
        }
    }
}

impl<P> ReadPermit<P> {
    pub(super) fn new(payload: P, reason: Reason, source: Source) -> Self {
        Self { payload, reason, source }
    }

    /// False for a write in mode `off`.
    pub fn is_a_read(&self) -> bool {
        self.reason == Reason::Read
    }

    pub fn into_payload(self) -> P {
        self.payload
    }
}

impl<P: Payload> Clearance<P> {
    pub(super) fn new(gate: Arc<Gate>, payload: P, write: Write, ruling: Ruling, busy: Busy) -> Self {
        let unsettled = Some([busy, gate.session.sending.begin()]);
        Self { payload, intent: Box::new(Intent { gate, write, ruling, unsettled }) }
    }

    pub fn payload(&self) -> &P {
        &self.payload
    }

    /// The write as it is on record.
    pub fn write(&self) -> &Write {
        &self.intent.write
    }

    /// Connects, makes the last checks, sends once, and records the outcome. Returns the write as it
    /// then stands.
    pub async fn send(self, transport: &mut impl Transport<P>) -> Write {
        let Self { mut payload, intent } = self;
        let session = &intent.gate.session;
        let outcome = async {
            loop {
                let connection = session.ended.run_until_cancelled(transport.connect(&payload)).await;
                let lease = intent.lease()?;
                let connection = connection.ok_or(SendOutcome::NotSent(Reason::SessionEnded, None))??;
                // The client of a write that has waited may be about to make it again.
                if matches!(intent.write.reason, Reason::Approved | Reason::Judge) && transport.is_abandoned()
                {
                    return Err(SendOutcome::NotSent(Reason::ClientGone, None));
                }
                let sent =
                    session.ended.run_until_cancelled(transport.send(connection, &mut payload, lease)).await;
                if !(matches!(sent, Some(SendOutcome::NotSent(Reason::OriginUnreachable, _)))
                    && transport.tries_again())
                {
                    return sent.ok_or_else(|| SendOutcome::Unknown("the session ended first".into()));
                }
            }
        };
        let (Ok(outcome) | Err(outcome)) = outcome.await;
        // The answer leaves first. A gate that died between the two would have the write on record as
        // sent, and let its client, who saw no answer, send it again.
        if matches!(outcome, SendOutcome::Sent(Some(_))) {
            tokio::task::yield_now().await;
        }
        let mut completed = None;
        if let Some(cut) = session.ended.run_until_cancelled(payload.completed()).await.flatten() {
            let (gate, shape) = (intent.gate.clone(), intent.ruling.shape.clone());
            let redact = move || {
                let (session, action) = (&gate.session, payload.action());
                (
                    session.masker().redact(&action, &cut, &shape),
                    Some(session.identity_key.probe(&action, &cut).identity),
                )
            };
            completed = Some(budget::offload(u64::MAX, redact).await.0);
        }
        intent.settle(outcome, completed).await
    }
}

impl Intent {
    /// The last check before the first byte: the epoch that cleared the write still holds.
    fn lease(&self) -> Result<Lease, SendOutcome> {
        let turn = &self.gate.session.turn;
        let why = || if turn.now().is_over() { Reason::SessionEnded } else { Reason::GuardReturned };
        turn.lease(self.ruling.epoch).ok_or_else(|| SendOutcome::NotSent(why(), None))
    }

    async fn settle(mut self: Box<Self>, outcome: SendOutcome, completed: Option<Completed>) -> Write {
        let _busy = self.unsettled.take();
        let masked = |detail: String| self.gate.session.masker().text(&detail);
        let change = match outcome {
            SendOutcome::Sent(status) => Change { status, ..Change::new(State::Sent, self.write.reason) },
            SendOutcome::Refused(status, cause) => Change {
                status,
                detail: Some(masked(cause)),
                ..Change::new(State::Sent, Reason::SiteRefused)
            },
            SendOutcome::Ran(result) => {
                result.into_iter().for_each(|sealed| self.gate.ledger.keep_result(&self.write.id, sealed));
                Change::new(State::Sent, self.write.reason)
            }
            SendOutcome::Failed => Change::new(State::Unknown, Reason::ToolError),
            SendOutcome::NotSent(reason, detail) => {
                Change { detail: detail.map(masked), ..Change::new(State::NotSent, reason) }
            }
            SendOutcome::Unknown(detail) => {
                Change { detail: Some(masked(detail)), ..Change::new(State::Unknown, Reason::AnswerLost) }
            }
        };
        match self.gate.ledger.advance(&self.write.id, change.clone(), completed).await {
            Ok(write) => write,
            Err(error) => {
                self.write.apply(Change { approver: self.write.approver.clone(), ..change });
                self.gate.keep_outcome(&self.write, &error);
                self.write.clone()
            }
        }
    }
}

impl Drop for Intent {
    fn drop(&mut self) {
        if self.unsettled.is_some() {
            // The call itself queues the change, and nobody is left to wait for it.
            drop(self.gate.ledger.advance(
                &self.write.id,
                Change::new(State::Unknown, Reason::AnswerLost),
                None,
            ));
        }
    }
}
