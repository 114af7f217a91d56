//! The one transaction in which a write is admitted: it reads the facts, and stores what
//! [`admission`] makes of them. It locks the write's identity, so of any two gates that race, one sees the other.

use std::{pin::pin, sync::Arc, time::SystemTime};

use futures_util::future::{OptionFuture, maybe_done};

use super::{
    Admitted, Arrival, Clearance, Gate, Payload, Proof,
    admission::{self, Admission, Approval, Facts, Terms},
    draft::Draft,
    expects_an_answer,
    hold::OpenWrite,
    journal::UnrecordedUnknown,
    ruling::Ruling,
    waiting::{Attempt, Obstacle},
};
use crate::{
    ledger::{self, Alike, Tx},
    model::{Change, Finding, Reason, State, Verdict, Write, timestamp},
};

/// Where a write stands in its session.
#[derive(Clone, Copy)]
struct Filing {
    order: u64,
    /// Whether it is to be recorded if it is blocked.
    has_room: bool,
}

impl Gate {
    pub(super) async fn seek_clearance<P: Payload>(
        self: &Arc<Self>,
        Arrival { order, mut busy, .. }: Arrival,
        payload: P,
        ruling: Ruling,
        Draft { mut write, probe, points, .. }: Draft,
        gone: impl Future<Output = ()>,
    ) -> Admitted<P> {
        write.duplicate_of = self.blocked_duplicate_of(&write);
        if let Some(judge) = self.config.judge.as_ref().filter(|_| ruling.verdict() == Verdict::Judge) {
            write.judge = self.session.ended.run_until_cancelled(Box::pin(judge.judge(&write.request))).await;
        }
        let terms = Arc::new(Terms {
            probe,
            // A rule may say that even this handshake writes.
            is_repeatable: payload.is_handshake() && write.rule.is_none(),
            claim: payload.claim(),
            refused_first_try: self.refused_first_try(&write, &payload.action(), order),
            approval: (ruling.verdict() > Verdict::Send).then(|| Approval {
                points,
                is_cleared_by_judge: write.judge.as_ref().is_some_and(|it| it.outcome == Finding::Cleared),
                timeout: self.config.ask_timeout,
                client_waits: P::WAITS_FOR_APPROVAL,
            }),
        });
        let (open_write, mut gone) = (OpenWrite::of(&write, &self.ledger), pin!(maybe_done(gone)));
        let filing = Filing { order, has_room: self.has_room_for(&write) };
        match self.enter(&write, &terms, filing, &mut gone).await {
            Ok(held) if held.is_held_on_its_connection() => {
                // It counts as holding or as writing at every moment, so that its session can't close while
                // it is open.
                let _holding = self.session.holding.begin();
                drop(busy);
                write = self.hold(held, terms, gone).await;
                busy = self.session.writing.begin();
            }
            Ok(entered) => write = entered,
            Err(error) => {
                write.apply(Change {
                    detail: Some(error.to_string()),
                    ..Change::new(State::Blocked, Reason::LedgerUnavailable)
                });
                self.keep_refusal(&write, order, &error);
            }
        }
        open_write.end();
        if write.state == State::Sending {
            return Admitted::Allowed(Proof::Write(Clearance::new(
                self.clone(),
                payload,
                write,
                ruling,
                busy,
            )));
        }
        if !matches!(write.state, State::Held | State::Replayed) && write.reason != Reason::RetryGone {
            let is_kept =
                filing.has_room || write.state != State::Blocked || write.reason == Reason::LedgerUnavailable;
            self.count_refused(&write, is_kept);
            if is_kept {
                self.note_refusal(&write, &payload.action());
            }
        }
        Admitted::Refused(Box::new(write))
    }

    /// Returns the write as it is on record, once no write that may stand for it is being sent.
    /// `gone` must stay ready once it has ended.
    async fn enter(
        self: &Arc<Self>,
        write: &Write,
        terms: &Arc<Terms>,
        filing: Filing,
        gone: &mut (impl Future<Output = ()> + Unpin),
    ) -> Result<Write, ledger::Error> {
        let mut awaited: Option<String> = None;
        loop {
            let unrecorded = self.catch_up().await?;
            let (candidate, terms) = (write.clone(), terms.clone());
            let first_try = awaited.take();
            let mut entered = pin!(self.ledger.transact_for(&write.id, async move |tx| {
                let facts = read_facts(tx, &unrecorded, &candidate, &terms, first_try.as_deref()).await?;
                store(tx, admission::admit(candidate.clone(), &terms, facts), &terms, filing).await
            }));
            let entered = tokio::select! {
                biased;
                // On a slow ledger, its retry can be queued before its own intent is durable.
                () = &mut *gone, if expects_an_answer(write) => {
                    self.mark_unanswered(&write.id);
                    entered.await
                }
                entered = &mut entered => entered,
            };
            let obstacle = match entered? {
                Attempt::Decided(write) => return Ok(write),
                Attempt::Wait(obstacle) => obstacle,
            };
            let waited = self.wait_out(&obstacle, &mut *gone).await;
            let in_flight = match obstacle {
                Obstacle::InFlight(id) => Some(id),
                Obstacle::OtherGate => None,
            };
            let (state, reason) = match waited {
                Ok(()) => {
                    awaited = in_flight;
                    continue;
                }
                Err(Reason::ClientGone) if expects_an_answer(write) && in_flight.is_some() => {
                    (State::Abandoned, Reason::RetryGone)
                }
                Err(reason) => (State::Blocked, reason),
            };
            let retry_of = in_flight.clone().filter(|_| expects_an_answer(write));
            let mut write = Write { duplicate_of: in_flight, retry_of, ..write.clone() };
            write.apply(Change::new(state, reason));
            if filing.has_room || state != State::Blocked {
                write.seq = self.ledger.insert(write.clone(), filing.order).await?;
            }
            return Ok(write);
        }
    }
}

/// `awaited` is the write that this one has waited for. It counts even if its claim or its mark is gone.
pub(super) async fn read_facts(
    tx: &Tx<'_>,
    unrecorded: &UnrecordedUnknown,
    write: &Write,
    terms: &Terms,
    awaited: Option<&str>,
) -> Result<Facts, ledger::Error> {
    // Equal writes compete only for a claim or an approval, so a write with neither needs no lock.
    let repeat = write.repeat_hash().filter(|_| terms.approval.is_some());
    terms.claim.as_ref().map(|claim| &claim.key).or(repeat).inspect(|identity| tx.lock(identity));
    let Alike { unknown, unanswered, elsewhere } = unrecorded.alike(tx, write).await?;
    let now = SystemTime::now();
    let mut facts = Facts {
        now,
        claimant: None,
        unknown,
        unanswered: Vec::new(),
        elsewhere,
        asked: Vec::new(),
        held: 0,
        free_point: None,
    };
    let awaited = OptionFuture::from(awaited.map(|id| tx.write(id))).await.transpose()?;
    let awaited = awaited.filter(|it| it.state == State::Sent);
    if let Some(claim) = &terms.claim {
        facts.claimant =
            awaited.filter(|_| claim.replays).or(tx.claimant(&claim.key, &timestamp(now)).await?);
    } else if expects_an_answer(write) {
        facts.unanswered = unanswered.into_iter().chain(awaited).collect();
    }
    if let Some(approval) = &terms.approval {
        facts.asked = tx.asked_like(write, &timestamp(now)).await?;
        facts.held = tx.count_held(&write.session, &timestamp(now)).await?;
        facts.free_point = tx.first_unused(&approval.points).await?;
    }
    Ok(facts)
}

/// Stores what [`admission::admit`] decided, and returns the write as it is then on record.
async fn store(
    tx: &Tx<'_>,
    admission: Admission,
    terms: &Terms,
    filing: Filing,
) -> Result<Attempt<Write>, ledger::Error> {
    Ok(Attempt::Decided(match admission {
        Admission::Wait(obstacle) => return Ok(Attempt::Wait(obstacle)),
        Admission::Earlier(write) => write,
        Admission::Resume(write, change) => {
            tx.move_to_its_session(&write, filing.order)?;
            advance(tx, write, change).await?
        }
        Admission::Record { mut write, replaced } => {
            if let Some((earlier, change)) = replaced {
                tx.advance(earlier, change).await?;
            }
            if write.state == State::Blocked {
                write.retry_of = terms.refused_first_try.clone();
            }
            if filing.has_room || write.state != State::Blocked {
                write = tx.insert(write, filing.order).await?;
            }
            if let (Some(claim), State::Sending | State::Held) = (&terms.claim, write.state) {
                tx.claim(&write.id, claim)?;
            }
            store_point(tx, &write)?;
            write
        }
    }))
}

/// Takes the step that [`admission::after_approval`] chose.
pub(super) async fn advance(tx: &Tx<'_>, write: Write, change: Change) -> Result<Write, ledger::Error> {
    store_point(tx, &write)?;
    tx.advance(write, change).await
}

fn store_point(tx: &Tx, write: &Write) -> Result<(), ledger::Error> {
    let point = write.plan.as_ref().filter(|plan| plan.is_claimed).and_then(|plan| plan.point.as_ref());
    point.map_or(Ok(()), |point| tx.use_point(point, &write.id))
}
