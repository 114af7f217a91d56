//! One staged write's turn: its last checks, and its intent.

use std::sync::Arc;

use super::Listener;
use crate::{
    body::{budget, identity::Probe},
    gate::{
        Arrival, Clearance, Gate, Objection, Payload, admission,
        draft::Draft,
        duplicate::may_repeat,
        journal::UnrecordedUnknown,
        ruling::Ruling,
        waiting::{Attempt, Obstacle},
    },
    ledger::{self, Tx},
    model::{Change, Reason, State, Verdict, Write},
    simulate::Context,
};

/// The permission to clear one approved write of a job. Only the job makes it, and it is used once.
pub struct Turn {
    gate: Arc<Gate>,
    id: String,
}

impl Turn {
    /// The largest body in which ids are replaced, since that is done in memory.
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
        let (ruling, Draft { write: revised, probe, .. }, listener) = checked?;
        let checked = Arc::new((id, revised, probe));
        let write = loop {
            let unrecorded = gate.catch_up().await?;
            let checked = checked.clone();
            let attempt = gate.ledger.transact(async move |tx| {
                let (id, revised, probe) = &*checked;
                intend(tx, &unrecorded, id, revised, probe).await
            });
            let obstacle = match attempt.await? {
                Attempt::Decided(intent) => break intent?,
                Attempt::Wait(obstacle) => obstacle,
            };
            if gate.wait_out(&obstacle, gate.session.ended.cancelled()).await.is_err() {
                return Err(Reason::SessionEnded.into());
            }
        };
        Ok((Clearance::new(gate, payload, write, ruling, arrival.busy), listener))
    }
}

/// Records the intent to send the staged write `id`. `revised` is its request with the real ids in it.
async fn intend(
    tx: &Tx<'_>,
    unrecorded: &UnrecordedUnknown,
    id: &str,
    revised: &Write,
    probe: &Probe,
) -> Result<Attempt<Result<Write, Objection>>, ledger::Error> {
    let write = tx.write(id).await?;
    let alike = unrecorded.alike(tx, revised).await?;
    if write.state != State::Approved {
        return Ok(Attempt::Decided(Err(Reason::Denied.into())));
    }
    if let Some(unknown) = alike.unknown.iter().find(|unknown| may_repeat(revised, probe, unknown)) {
        return Ok(Attempt::Decided(Err(admission::repeats_unknown(&unknown.id))));
    }
    if admission::is_being_sent_elsewhere(revised, probe, &alike.elsewhere) {
        return Ok(Attempt::Wait(Obstacle::OtherGate));
    }
    let change = Change::new(State::Sending, Reason::Approved);
    let sending = if write.identity == revised.identity {
        tx.advance(write, change).await?
    } else {
        let write = Write { request: revised.request.clone(), identity: revised.identity.clone(), ..write };
        tx.advance_revised(write, change).await?
    };
    Ok(Attempt::Decided(Ok(sending)))
}

impl Gate {
    fn check_again(
        self: &Arc<Self>,
        payload: &mut impl Payload,
        arrival: &Arrival,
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
