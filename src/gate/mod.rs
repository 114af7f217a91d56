//! The one pipeline that every write passes. It knows no transport: an adapter hands it a
//! [`Payload`], and gets that back inside a [`ReadPermit`] or a [`Clearance`], or not at all.

mod admission;
#[cfg(test)]
mod admission_tests;
mod doubts;
mod draft;
mod duplicate;
mod hold;
mod intent;
mod job;
mod journal;
pub mod judge;
mod learn;
mod payload;
mod proof;
mod refusals;
mod reporting;
mod ruling;
pub mod session;
mod simulation;
#[cfg(test)]
mod tests;
mod tools;
mod unanswered;
mod user;
mod waiting;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use futures_util::future::maybe_done;

use self::{
    draft::Draft,
    job::Job,
    journal::Journal,
    judge::Judge,
    ruling::Ruling,
    session::{Busy, Scope, Session, Worker},
};
pub use self::{
    job::{Kept, Listener, Turn},
    learn::{AnswerError, Learner},
    payload::{Objection, Payload, Purpose, Sender},
    proof::{Clearance, Proof, ReadPermit, SendOutcome, Transport},
    refusals::is_idempotency_key,
    simulation::{MadeUp, Simulated},
    unanswered::expects_an_answer,
    user::Users,
};
use crate::{
    body::{budget, cutter::Cutter},
    ledger::Ledger,
    model::{Action, Channel, Reason, Source, State, Target, Verdict, Write},
    plan::Plan,
    policy::{Decision, Request},
    simulate::Simulation,
};

/// One session's gate.
pub struct Gate {
    pub session: Session,
    ledger: Ledger,
    config: GateConfig,
    arrivals: AtomicU64,
    journal: Journal,
    /// Set from the start, or by the first scope that simulates.
    simulation: OnceLock<Simulation>,
    job: Option<Job>,
}

/// What a session was opened with, beside its rules.
pub struct GateConfig {
    /// How many blocked writes it keeps.
    pub max_blocked: u64,
    /// How long a write waits for a person. Zero means that nobody is there.
    pub ask_timeout: Duration,
    /// In mode `auto` alone.
    pub judge: Option<Judge>,
    pub plan: Option<Plan>,
    pub users: Users,
    pub learner: Option<Learner>,
    pub simulated: Option<Simulated>,
    pub staging: Option<Staging>,
}

/// A session that stages its writes.
#[derive(Clone, Copy)]
pub struct Staging {
    /// Whether its driver will say when the work has ended.
    pub is_driven: bool,
}

/// A possible write that has reached the gate. While it lives, the session's report waits for it.
pub struct Arrival {
    order: u64,
    time: SystemTime,
    mark: Option<String>,
    scope: Option<Arc<Scope>>,
    busy: Busy,
}

pub enum Admitted<P> {
    Allowed(Proof<P>),
    /// It is on record as not sent: blocked, held for a retry, or replayed.
    Refused(Box<Write>),
    /// It is simulated or staged, or it reads what such a write made.
    MadeUp(Box<MadeUp>),
    /// It is no write, so it is not on record. The text is the cause.
    RefusedRead(Reason, Option<String>),
}

impl Gate {
    pub fn new(session: Session, ledger: Ledger, config: GateConfig) -> Arc<Self> {
        let simulation = config.simulated.map(|_| Simulation::default().into()).unwrap_or_default();
        let job = config.staging.map(|staging| Job::new(staging.is_driven));
        let (arrivals, journal) = (AtomicU64::new(0), Journal::default());
        Arc::new(Self { session, ledger, config, arrivals, journal, simulation, job })
    }

    pub fn arrive(&self) -> Arrival {
        self.arrive_from(None)
    }

    /// For a write that may have come by a worker's port.
    pub fn arrive_from(&self, worker: Option<&Worker>) -> Arrival {
        let scope = worker.map(Worker::scope);
        let name = scope.as_ref().and_then(|scope| Some(self.session.masker().text(scope.name.as_ref()?)));
        Arrival {
            busy: self.session.writing.begin().also_in(scope.as_ref().map(|scope| &scope.writing)),
            order: self.arrivals.fetch_add(1, Relaxed),
            time: SystemTime::now(),
            mark: name.or_else(|| self.session.mark()),
            scope,
        }
    }

    /// What the policy says of a request. This does not permit sending it.
    pub fn preview(&self, request: &Request) -> Decision {
        ruling::decide(&self.session.rules(), request, self.session.turn.now())
    }

    /// Lets a request go on its head alone, where neither its body nor its sender could matter.
    /// Nearly every read goes this way, with no copy and no shared lock. `must_be_read` says that the adapter needs the body first.
    pub fn permit_at_once<P: Payload>(&self, payload: P, must_be_read: bool) -> Result<ReadPermit<P>, P> {
        let (request, rules) = (Request::new(payload.action(), None), self.session.rules());
        let decision = ruling::decide(&rules, &request, self.session.turn.now());
        if decision.reason != Reason::BrowserCall {
            self.session.count_crossing(&request.action, matches!(payload.sender(), Sender::Known(_)));
        }
        // A body can turn a read into a write, if only by holding a method override.
        let turns_on_body =
            || request.action.has_body && (decision.reason == Reason::Read || rules.wants_body(&request));
        if decision.verdict != Verdict::Pass
            || payload.is_handshake()
            || must_be_read
            || turns_on_body()
            || payload.objection(&decision, rules.mode()).is_some()
            || self.is_in_head(&request.action, Verdict::Pass)
        {
            return Err(payload);
        }
        self.note_hashes(&request, &decision);
        self.note_doubt(&request, &rules);
        self.note_stale(&payload);
        Ok(ReadPermit::new(payload, decision.reason, Source::default()))
    }

    /// For a request of the gate's own, which has no body. It is no activity of the session's client.
    pub fn permit_own_read<P: Payload>(&self, payload: P) -> Option<ReadPermit<P>> {
        let action = payload.action();
        let (reason, is_doubtful) = {
            let request = Request::new(action, None);
            (self.preview(&request).reason, self.session.rules().doubts(&request))
        };
        let is_a_read = reason == Reason::Read
            && !is_doubtful
            && !action.has_body
            && !self.is_in_head(&action, Verdict::Pass);
        is_a_read.then(|| ReadPermit::new(payload, reason, Source::default()))
    }

    /// Whether a bare GET of the gate's own would be a read beyond doubt. If not, it says why.
    pub fn check_own_get(
        &self,
        target: &Target,
        path: &str,
        query: Option<&str>,
    ) -> Result<(), &'static str> {
        let headers = &http::HeaderMap::new();
        let action =
            Action { channel: Channel::Http, method: "GET", target, path, query, headers, has_body: false };
        let request = Request::new(action, None);
        match self.preview(&request) {
            Decision { reason: Reason::Read, .. } if !self.session.rules().doubts(&request) => Ok(()),
            Decision { verdict: Verdict::Block, reason, .. } => Err(reason.explain()),
            _ => Err("by the policy, that URL may write"),
        }
    }

    /// Whether a write's client may have to wait for a person.
    pub fn may_hold(&self) -> bool {
        self.config.learner.is_some() || self.session.rules().may_ask()
    }

    /// Takes a payload through the gate, which may take as long as a person does. `gone` ends if
    /// its client stops waiting.
    pub async fn admit<P: Payload>(
        self: &Arc<Self>,
        arrival: Arrival,
        payload: P,
        gone: impl Future<Output = ()>,
    ) -> Admitted<P> {
        let (payload, ruling) = self.rule(payload, &arrival).await;
        let mut gone = std::pin::pin!(maybe_done(gone));
        let (arrival, payload, ruling) = match self.config.learner {
            Some(_) => Box::pin(self.learn_from(arrival, payload, ruling, gone.as_mut())).await,
            None => (arrival, payload, ruling),
        };
        match self.simulation.get() {
            Some(_) => Box::pin(self.admit_in_simulation(arrival, payload, ruling, gone)).await,
            None => self.admit_ruled(arrival, payload, ruling, gone).await,
        }
    }

    async fn admit_ruled<P: Payload>(
        self: &Arc<Self>,
        arrival: Arrival,
        mut payload: P,
        mut ruling: Ruling,
        gone: impl Future<Output = ()>,
    ) -> Admitted<P> {
        let purpose = match ruling.verdict() {
            Verdict::Pass => {
                return Admitted::Allowed(Proof::Read(ReadPermit::new(
                    payload,
                    ruling.decision().reason,
                    ruling.source,
                )));
            }
            Verdict::Block => Purpose::Report,
            Verdict::Send if payload.is_whole() || !self.may_repeat_unknown(&payload.action()).await => {
                Purpose::Send
            }
            _ => Purpose::Keep,
        };
        if let Err(objection) = payload.prepare(purpose).await {
            ruling.tighten(objection);
        }
        if ruling.decision().kind.is_none() && !P::REPORTS_REFUSED_READS {
            return Admitted::RefusedRead(ruling.decision().reason, ruling.cause());
        }
        let gate = self.clone();
        let ((payload, ruling, arrival, mut draft, answer), slot) =
            budget::offload(payload.size(), move || {
                let mut draft = gate.draft(&arrival, &mut payload, &ruling);
                let answer =
                    gate.simulates(&draft.write, &arrival).then(|| gate.make_up(&payload, &mut draft.write));
                (payload, ruling, arrival, draft, answer.flatten())
            })
            .await;
        if let Some(answer) = answer {
            drop(payload);
            let write = self.keep(Write { simulated: true, ..draft.write }, arrival.order).await;
            return Admitted::MadeUp(Box::new(MadeUp { write: Some(write), answer }));
        }
        if draft.write.state == State::Blocked {
            let write = self.note_blocked(draft.write, &payload.action(), arrival.order);
            // The slot is kept, so that large descriptions do not pile up in front of the ledger.
            drop(payload);
            return Admitted::Refused(Box::new(self.keep(write, arrival.order).await));
        }
        drop(slot);
        let matches = std::mem::take(&mut draft.matches);
        let admitted = self.seek_clearance(arrival, payload, ruling, draft, gone).await;
        if let (Admitted::Allowed(Proof::Write(clearance)), Some(plan)) = (&admitted, &self.config.plan) {
            plan.note_used(matches, clearance.write().point().map_or("", String::as_str));
        }
        admitted
    }

    /// Whether it may repeat a write that is unknown or unanswered. If so, it must be read whole and compared
    /// before any of it leaves.
    async fn may_repeat_unknown(&self, action: &Action<'_>) -> bool {
        let (key, site) = (
            &self.session.identity_key,
            format!("{} {}", action.method, self.session.masker().url(&action.origin())),
        );
        self.ledger.has_unknown_like(key.head(action), site, key.id().into()).await.unwrap_or(false)
    }

    /// Reports something whose content the gate never had, such as bytes that are not HTTP. `size` is
    /// that of the content, if it is known.
    pub async fn report_unread(
        self: &Arc<Self>,
        arrival: Arrival,
        action: Action<'_>,
        source: Source,
        reason: Reason,
        size: Option<u64>,
    ) {
        let mut ruling = Ruling::on_head(&self.session, action, source);
        ruling.tighten(reason.into());
        if ruling.decision().reason == Reason::BrowserCall {
            return;
        }
        let mut cut = Cutter::new(action.headers).finish(size == Some(0));
        cut.size = size.unwrap_or(0);
        let Draft { mut write, .. } =
            self.draft_with(&arrival, action, &cut, &ruling, None, ruling.shape.clone());
        if reason == Reason::WentRound {
            (write.state, write.kind) = (State::Unseen, crate::model::Kind::Work);
        }
        self.keep(write, arrival.order).await;
    }
}
