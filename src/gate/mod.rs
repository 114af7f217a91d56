//! The one pipeline that every write passes. It knows no transport: an adapter brings it an action,
//! and sends it only with a [`Clearance`].

mod call;
mod clearance;
mod hold;
mod journal;
pub mod judge;
pub mod session;
#[cfg(test)]
mod tests;

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

pub use self::clearance::{Clearance, SendOutcome};
use self::{
    hold::Custody,
    journal::Journal,
    judge::Judge,
    session::{Busy, Epoch, Session},
};
use crate::{
    body::cutter::Cut,
    ledger::{Claim, Entry, Ledger, MAX_HOLDS, Need},
    model::{
        Action, Call, Change, Channel, Finding, Hint, Kind, Mode, Reason, Source, SourceType, State, Verdict,
        Write, timestamp,
    },
    policy,
    policy::{Decision, Request},
    protocol::graphql::Reading,
    redact::Shape,
    sys::random,
};

const MAX_UNREAD_QUERIES: usize = 100;

/// One session's gate.
pub struct Gate {
    pub session: Session,
    ledger: Ledger,
    config: GateConfig,
    arrivals: AtomicU64,
    journal: Journal,
}

/// What a session was opened with, beside its rules.
pub struct GateConfig {
    /// How many blocked writes it keeps.
    pub max_blocked: u64,
    /// How long a write waits for a person. Zero means that nobody is there.
    pub ask_timeout: Duration,
    /// In mode `auto` alone.
    pub judge: Option<Judge>,
}

/// A decision, with the epoch in which it was made.
#[derive(Clone)]
pub struct Ruling {
    pub decision: Decision,
    pub epoch: Epoch,
}

/// A possible write that has reached the gate. While it lives, the session's report waits for it.
pub struct Arrival {
    order: u64,
    time: SystemTime,
    mark: Option<String>,
    source: Source,
    shape: Shape,
    /// Why it is refused, in words, if its reason does not say enough.
    pub detail: Option<String>,
    /// Of a tool call.
    pub call: Option<Call>,
    pub claim: Option<Claim>,
    busy: Busy,
}

impl Arrival {
    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn sent_by(self, source: Source) -> Self {
        Self { source, ..self }
    }
}

impl Gate {
    pub fn new(session: Session, ledger: Ledger, config: GateConfig) -> Arc<Self> {
        Arc::new(Self { session, ledger, config, arrivals: AtomicU64::new(0), journal: Journal::default() })
    }

    pub fn rule(&self, request: &Request) -> Ruling {
        let epoch = self.session.turn.now();
        let decision = self.session.rules().decide(request, epoch.holder());
        Ruling {
            decision: if epoch.is_over() { decision.refused(Reason::SessionEnded) } else { decision },
            epoch,
        }
    }

    pub fn arrive(&self) -> Arrival {
        Arrival {
            busy: self.session.writing.begin(),
            order: self.arrivals.fetch_add(1, Relaxed),
            time: SystemTime::now(),
            mark: self.session.mark(),
            source: Source::default(),
            shape: Shape::default(),
            detail: None,
            call: None,
            claim: None,
        }
    }

    /// Decides a request, and for a write finds out who sent it. `tag` is the watcher's name for it.
    pub async fn decide(&self, arrival: &mut Arrival, request: &Request<'_>, tag: Option<&str>) -> Ruling {
        let (ruling, action) = (self.rule(request), &request.action);
        self.note_persisted(request, &ruling.decision);
        let is_write = ruling.decision.verdict != Verdict::Pass && ruling.decision.kind.is_some();
        if is_write {
            arrival.shape = self.session.rules().shape(request, &self.session.masker());
        }
        // The messages of a socket are from whoever opened it, and no page calls a tool.
        if matches!(action.channel, Channel::Message | Channel::Tool)
            || !(is_write || (action.channel == Channel::Socket && self.session.rules().mode() != Mode::Off))
        {
            return ruling;
        }
        if policy::is_report(action) {
            arrival.source.kind = SourceType::Browser;
            return ruling;
        }
        let Some(sighting) = self.session.sightings.claim(action, tag).await else {
            // A page that is unloading tells the watcher nothing of its beacons.
            if ruling.decision.kind == Some(Kind::Work) && !ruling.epoch.is_over() {
                self.session.note_unwatched(action);
            }
            return ruling;
        };
        arrival.source = sighting.source;
        if !sighting.is_beacon || ruling.epoch != self.session.turn.now() {
            return ruling;
        }
        let mut beacon = Request::new(*action, request.body);
        beacon.is_beacon = true;
        self.rule(&beacon)
    }

    /// For a read that needed no more than [`Self::rule`].
    pub fn note_passing(&self, request: &Request) {
        if request.may_hold_graphql()
            && let Reading::Clear(calls) = request.graphql()
            && !calls.hashes.is_empty()
        {
            self.session.edit(|record| record.unread_queries.retain(|hash| !calls.hashes.contains(hash)));
        }
    }

    fn note_persisted(&self, request: &Request, decision: &Decision) {
        match decision.reason {
            Reason::PersistedQuery => {
                let Reading::HashOnly(hashes) = request.graphql() else { return };
                self.session.edit(|record| {
                    let room = MAX_UNREAD_QUERIES.saturating_sub(record.unread_queries.len());
                    record
                        .unread_queries
                        .extend(hashes.iter().take(room).map(|hash| self.session.masker().text(hash)));
                });
            }
            _ => self.note_passing(request),
        }
    }

    /// Reports a write that is not sent. This can't fail: what the ledger can't take is kept here.
    pub async fn block(
        self: &Arc<Self>,
        arrival: Arrival,
        action: &Action<'_>,
        cut: &Cut,
        decision: &Decision,
    ) -> Write {
        let mut write = self.draft(&arrival, action, cut, decision, State::Blocked);
        write.hint = Hint::for_write(&write);
        if write.kind == Kind::Work && write.reason == Reason::SocketRefused {
            let place = write.request.url.split('?').next().unwrap_or_default();
            self.session.note_gap(&format!(
                "the socket {place} was refused, since the gate can't tell its reads from its writes; \
                 whatever the site does on it can't be rehearsed"
            ));
        }
        self.keep(&mut write, arrival.order).await;
        write
    }

    /// Whether a write must be read whole before it is admitted, though its head alone decided it.
    pub async fn needs_whole(&self, action: &Action<'_>, cut: &Cut, ruling: &Ruling) -> bool {
        let place = || self.session.masker().redact(action, cut, &Shape::default()).place();
        ruling.decision.verdict > Verdict::Send || self.ledger.has_unknown_at(place()).await.unwrap_or(false)
    }

    /// Carries out a ruling on a write, which may take as long as a person does. It returns leave
    /// to send, or the write that was not sent. `gone` ends if the client stops waiting.
    pub async fn admit(
        self: &Arc<Self>,
        arrival: Arrival,
        action: &Action<'_>,
        cut: &Cut,
        ruling: Ruling,
        gone: impl Future<Output = ()>,
    ) -> Result<Clearance, Box<Write>> {
        let Ruling { mut decision, epoch } = ruling;
        // Kept to the end, so that a write is never between `holding` and `writing`.
        let asks = matches!(decision.verdict, Verdict::Judge | Verdict::Ask);
        let mut holding = (asks && action.channel != Channel::Tool).then(|| self.session.holding.begin());
        if holding.take_if(|_| self.session.holding.count() > MAX_HOLDS).is_some() {
            decision = decision.refused(Reason::TooManyHolds);
        }
        if decision.verdict == Verdict::Block {
            return Err(Box::new(self.block(arrival, action, cut, &decision).await));
        }
        let mut write = self.draft(&arrival, action, cut, &decision, State::Sending);
        write.duplicate_of = self.blocked_duplicate_of(&write);
        if let Some(judge) = self.config.judge.as_ref().filter(|_| decision.verdict == Verdict::Judge) {
            write.judge = self.session.ended.run_until_cancelled(judge.judge(&write.request)).await;
        }
        let need = if asks { self.approval_for(&mut write) } else { Need::Nothing };
        let Arrival { order, shape, claim, busy, .. } = arrival;
        let custody = Custody::of(&write, &self.ledger);
        let has_room = self.has_room_for(&write);
        let (entry, mut gone) = (Entry { arrival: order, need, has_room, claim }, pin!(gone));
        let (write, busy) = match self.enter(&write, entry, &mut gone).await {
            // A tool call does not wait: its caller is told to come back.
            Ok(write) if write.state == State::Held && write.channel != Channel::Tool => {
                drop(busy);
                (self.hold(write, gone).await, self.session.writing.begin())
            }
            Ok(write) => (write, busy),
            Err(error) => {
                write.apply(Change {
                    detail: Some(error.to_string()),
                    ..Change::new(State::Blocked, Reason::LedgerUnavailable)
                });
                self.keep_refusal(&write, order, &error);
                (write, busy)
            }
        };
        custody.end();
        if write.state == State::Sending {
            return Ok(Clearance::new(self.clone(), write, epoch, shape, busy));
        }
        let is_dropped =
            !has_room && write.state == State::Blocked && write.reason != Reason::LedgerUnavailable;
        if !matches!(write.state, State::Held | State::Replayed) {
            self.count_refused(&write, !is_dropped);
        }
        Err(Box::new(write))
    }

    /// An `ask` rule always takes a person, so the plan does not answer for it.
    fn approval_for(&self, write: &mut Write) -> Need {
        let plan = self.session.edit(|record| record.plan.clone()).filter(|_| write.is_work());
        let (points, planned) = plan.map(|plan| write.compare(&plan)).unzip();
        write.plan = planned;
        let points = points.filter(|_| write.reason != Reason::AskRule).unwrap_or_default();
        let is_cleared = write.judge.as_ref().is_some_and(|judgement| judgement.outcome == Finding::Cleared);
        Need::Approval {
            points,
            hold: Some(self.config.ask_timeout).filter(|timeout| !timeout.is_zero()),
            is_cleared,
        }
    }

    /// Reports a write that went round the gate.
    pub async fn went_round(self: &Arc<Self>, arrival: Arrival, action: &Action<'_>, cut: &Cut) {
        let decision = Decision {
            verdict: Verdict::Block,
            kind: Some(Kind::Work),
            reason: Reason::WentRound,
            rule: None,
        };
        self.keep(&mut self.draft(&arrival, action, cut, &decision, State::Unseen), arrival.order).await;
    }

    fn draft(
        &self,
        arrival: &Arrival,
        action: &Action,
        cut: &Cut,
        decision: &Decision,
        state: State,
    ) -> Write {
        Write {
            seq: 0,
            id: random::ordered_id("w"),
            session: self.session.id.clone(),
            time: timestamp(arrival.time),
            kind: decision.kind.unwrap_or(Kind::Work),
            channel: action.channel,
            state,
            reason: decision.reason,
            rule: decision.rule.as_deref().map(str::to_owned),
            detail: arrival.detail.as_deref().map(|detail| self.session.masker().text(detail)),
            applied: None,
            expires: None,
            approver: None,
            plan: None,
            by: self.session.edit(|record| record.opened_by.clone()),
            policy: self.session.rules().digest().to_owned(),
            status: None,
            mark: arrival.mark.clone(),
            request: self.session.masker().redact(action, cut, &arrival.shape),
            source: Source {
                kind: arrival.source.kind,
                url: arrival.source.url.as_deref().map(|url| self.session.masker().url(url)),
            },
            hint: None,
            duplicate_of: None,
            judge: None,
            call: arrival.call.as_ref().map(|call| self.masked(call)),
        }
    }
}
