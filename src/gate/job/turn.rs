//! One staged write's turn: its last checks, and its intent.

use std::sync::Arc;

use super::Listener;
use crate::{
    body::{budget, identity::Probe},
    gate::{
        Clearance, Gate, Objection, Payload, admission, draft::Draft, duplicate::may_repeat,
        journal::UnrecordedUnknown, ruling::Ruling,
    },
    ledger::{self, Tx},
    model::{Change, Reason, State, Verdict, Write},
    simulate::Context,
};

/// The leave to clear one approved write of a job. Only the job makes it, and it is used once.
pub struct Turn {
    gate: Arc<Gate>,
    id: String,
}

impl Turn {
    /// An id is replaced in memory.
    pub const MAX_CHANGED_BYTES: u64 = 16 << 20;

    pub(super) fn new(gate: Arc<Gate>, id: String) -> Self {
        Self { gate, id }
    }

    /// Part of the request with real ids in it. `None` if it holds no made-up one.
    pub fn with_real_ids(&self, bytes: &[u8], context: Context) -> Result<Option<Vec<u8>>, Objection> {
        let ids = self.gate.made_up_ids().filter(|ids| ids.is_in(bytes));
        ids.map(|ids| ids.replace(bytes, context).ok_or(Reason::IdNotReplaceable.into())).transpose()
    }

    /// Decides the request again as it now is, and makes the intent to send it durable.
    pub async fn clear<P: Payload>(self, mut payload: P) -> Result<(Clearance<P>, Listener), Objection> {
        let Self { gate, id } = self;
        let (arrival, own) = (gate.arrive(), gate.clone());
        let staged = gate.ledger.write(id.clone()).await?;
        let ((payload, arrival, checked), _) = budget::offload(payload.size(), move || {
            let checked = own.check_again(&mut payload, &arrival, &staged);
            (payload, arrival, checked)
        })
        .await;
        let (ruling, Draft { write: now, probe, .. }, listener) = checked?;
        let checked = Arc::new((id, now, probe));
        let write = loop {
            let unrecorded = gate.catch_up().await?;
            let checked = checked.clone();
            let intent = gate
                .ledger
                .transact(async move |tx| intend(tx, &unrecorded, &checked.0, &checked.1, &checked.2).await);
            if let Some(write) = intent.await?.transpose()? {
                break write;
            }
            let pause = tokio::time::sleep(admission::YIELD);
            gate.session
                .ended
                .run_until_cancelled(pause)
                .await
                .ok_or(Objection::from(Reason::SessionEnded))?;
        };
        Ok((Clearance::new(gate, payload, write, ruling, arrival.busy), listener))
    }
}

/// `None` if it must yield to the same write on another gate.
async fn intend(
    tx: &Tx<'_>,
    unrecorded: &UnrecordedUnknown,
    id: &str,
    now: &Write,
    probe: &Probe,
) -> Result<Option<Result<Write, Objection>>, ledger::Error> {
    let (write, change) = (tx.write(id).await?, Change::new(State::Sending, Reason::Approved));
    let alike = unrecorded.alike(tx, now).await?;
    Ok(match alike.unknown.iter().find(|unknown| may_repeat(now, probe, unknown)) {
        _ if write.state != State::Approved => Some(Err(Reason::Denied.into())),
        Some(unknown) => Some(Err(admission::repeats_unknown(&unknown.id))),
        None if admission::must_yield(now, probe, &alike.elsewhere) => None,
        None if write.identity == now.identity => Some(Ok(tx.advance(write, change).await?)),
        None => {
            let revised = Write { request: now.request.clone(), identity: now.identity.clone(), ..write };
            Some(Ok(tx.advance_revised(revised, change).await?))
        }
    })
}

impl Gate {
    fn check_again(
        self: &Arc<Self>,
        payload: &mut impl Payload,
        arrival: &crate::gate::Arrival,
        staged: &Write,
    ) -> Result<(Ruling, Draft, Listener), Objection> {
        let ruling = self.rule_as_guard(payload, staged.source.clone());
        if ruling.verdict() == Verdict::Block {
            let decision = ruling.decision();
            return Err(Objection { reason: decision.reason, rule: decision.rule.clone(), detail: None });
        }
        if self.is_in_head(&payload.action(), Verdict::Send) || !self.search(payload)?.ids.is_empty() {
            return Err(Reason::IdNotReplaceable.into());
        }
        let (draft, cut) = self.draft_and_cut(arrival, payload, &ruling);
        if self.config.users.of(&payload.action(), &self.session.masker()) != staged.user {
            let detail = Some("another user has signed in since it was staged".into());
            return Err(Objection { detail, ..Reason::JobStopped.into() });
        }
        let listener = Listener::of_step(self.clone(), staged, payload, &cut, &draft.write.request);
        Ok((ruling, draft, listener))
    }
}
