//! A write that waits for a person. They answer through the ledger, from any process; only this
//! gate, which has the body, can send it.

use std::{pin::pin, sync::Arc};

use futures_util::FutureExt;

use super::{
    Gate,
    admission::{self, Terms},
    intent,
    journal::UnrecordedUnknown,
    waiting::{Attempt, Obstacle},
};
use crate::{
    ledger::{self, Ledger, Tx},
    model::{Change, Reason, State, Write},
};

#[derive(Clone, Copy)]
enum Wake {
    Answered,
    TimedOut,
    Gone,
}

impl Gate {
    /// Returns the write as `Sending` only if it was approved and its client is still there.
    pub(super) async fn hold(
        self: &Arc<Self>,
        mut write: Write,
        terms: Arc<Terms>,
        gone: impl Future<Output = ()>,
    ) -> Write {
        let (ledger, id, mut gone) = (&self.ledger, &write.id, pin!(gone.fuse()));
        let mut wake = tokio::select! {
            biased;
            () = &mut gone => Wake::Gone,
            () = self.session.turn.over() => Wake::Gone,
            () = self.leaves(id, State::Held) => Wake::Answered,
            () = tokio::time::sleep(self.config.ask_timeout) => Wake::TimedOut,
        };
        let ended = async {
            let write = loop {
                let unrecorded = self.catch_up().await?;
                let (id, terms) = (id.clone(), terms.clone());
                let attempt = ledger.transact(async move |tx| step(tx, &unrecorded, &id, &terms, wake).await);
                let obstacle = match attempt.await? {
                    Attempt::Decided(write) => break write,
                    Attempt::Wait(obstacle) => obstacle,
                };
                if self.wait_out(&obstacle, &mut gone).await.is_err() {
                    wake = Wake::Gone;
                }
            };
            // The client may have left while the intent was being made durable.
            if write.state == State::Sending && gone.now_or_never().is_some() {
                return ledger.advance(id, Change::new(State::NotSent, Reason::ClientGone), None).await;
            }
            Ok(write)
        };
        ended.await.unwrap_or_else(|error| {
            write.apply(Change {
                detail: Some(error.to_string()),
                ..Change::new(State::NotSent, Reason::LedgerUnavailable)
            });
            self.keep_outcome(&write, &error);
            write
        })
    }
}

/// Moves a held write on, by why its wait ended and by what an approver has done with it meanwhile.
async fn step(
    tx: &Tx<'_>,
    unrecorded: &UnrecordedUnknown,
    id: &str,
    terms: &Terms,
    wake: Wake,
) -> Result<Attempt<Write>, ledger::Error> {
    let mut write = tx.write(id).await?;
    let change = match (wake, write.state) {
        (Wake::Gone, _) => write.abandoned(),
        (_, State::Approved) if write.reason == Reason::Approved => {
            let facts = intent::read_facts(tx, unrecorded, &write, terms, None).await?;
            if admission::must_yield(&write, terms, &facts) {
                return Ok(Attempt::Wait(Obstacle::OtherGate));
            }
            Some(admission::after_approval(&mut write, terms, facts))
        }
        (_, State::Held) => Some(Change::new(State::Expired, Reason::AskTimeout)),
        _ => None,
    };
    match change {
        Some(change) => intent::advance(tx, write, change).await.map(Attempt::Decided),
        None => Ok(Attempt::Decided(write)),
    }
}

/// Guards a write from before it is recorded until it is cleared or refused. If the adapter drops
/// the future in between, this ends the write, so that it does not stay open in the ledger.
pub(super) struct OpenWrite<'a> {
    ledger: &'a Ledger,
    /// `None` once the guard has been released.
    id: Option<String>,
}

impl<'a> OpenWrite<'a> {
    pub fn of(write: &Write, ledger: &'a Ledger) -> Self {
        Self { ledger, id: Some(write.id.clone()) }
    }

    pub fn end(mut self) {
        self.id = None;
    }
}

impl Drop for OpenWrite<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        drop(self.ledger.transact(async move |tx| {
            let write = tx.write(&id).await?;
            // No clearance was issued, so nothing was sent, whatever state the ledger holds.
            let unsent =
                (write.state == State::Sending).then(|| Change::new(State::NotSent, Reason::ClientGone));
            match unsent.or_else(|| write.abandoned()) {
                Some(change) => tx.advance(write, change).await,
                None => Ok(write),
            }
        }));
    }
}
