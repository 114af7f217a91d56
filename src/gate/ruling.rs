//! Puts a payload to the policy, and finds out who sent it.

use std::sync::Arc;

use super::{
    Arrival, Gate, Objection, Payload, Sender,
    session::{Epoch, Session},
};
use crate::{
    body::{budget, overrides::Overrides},
    model::{Action, Kind, Mode, Reason, Source, SourceType, Trigger, Verdict},
    policy::{self, Decision, Link, Request, Rules},
    protocol::Reading,
    redact::Shape,
};

const MAX_UNREAD_QUERIES: usize = 100;

/// A decision, with all that it was made under. It can only be tightened.
pub(super) struct Ruling {
    decision: Decision,
    pub rules: Arc<Rules>,
    pub epoch: Epoch,
    pub shape: Shape,
    pub source: Source,
    pub detail: Option<String>,
}

/// The decision on a request if it is a beacon, or a heartbeat that no gesture caused.
struct AsNoise {
    decision: Decision,
    /// Whether its name is that of a heartbeat or the like.
    is_named_so: bool,
}

pub(super) fn decide(rules: &Rules, request: &Request, epoch: Epoch) -> Decision {
    let decision = rules.decide(request, epoch.holder());
    if epoch.is_over() { decision.refused(Reason::SessionEnded) } else { decision }
}

impl Ruling {
    fn new(session: &Session, request: &Request, source: Source) -> Self {
        let (rules, epoch) = (session.rules().clone(), session.turn.now());
        Self {
            decision: decide(&rules, request, epoch),
            rules,
            epoch,
            shape: Shape::default(),
            source,
            detail: None,
        }
    }

    pub fn on_head(session: &Session, action: Action, source: Source) -> Self {
        Self::new(session, &Request::new(action, None), source)
    }

    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    pub fn verdict(&self) -> Verdict {
        self.decision.verdict
    }

    pub fn cause(&self) -> Option<String> {
        self.detail.clone().or_else(|| self.decision.rule.as_deref().map(str::to_owned))
    }

    pub fn tighten(&mut self, Objection { reason, rule, detail }: Objection) {
        self.decision = Decision { rule, ..self.decision.clone().refused(reason) };
        self.detail = detail;
    }

    fn is_a_write(&self) -> bool {
        self.decision.verdict != Verdict::Pass && self.decision.kind.is_some()
    }
}

impl Gate {
    pub(super) async fn rule<P: Payload>(self: &Arc<Self>, payload: P, arrival: &Arrival) -> (P, Ruling) {
        let gate = self.clone();
        let ((payload, (mut ruling, as_noise)), _) = budget::offload(payload.size(), move || {
            let ruled = payload.inspect(|request| gate.rule_on(request));
            (payload, ruled)
        })
        .await;
        // Whoever opens a socket sends its messages, so a handshake's sender matters even if it passes.
        let has_a_sender =
            ruling.is_a_write() || (payload.is_handshake() && ruling.rules.mode() != Mode::Off);
        match payload.sender() {
            Sender::Known(source) => ruling.source = source,
            Sender::Watched(tag) if has_a_sender => {
                let worker = arrival.scope.as_ref().map(|scope| &*scope.worker);
                self.attribute(&mut ruling, as_noise, &payload.action(), tag, worker).await
            }
            Sender::Watched(_) => {}
            // Only a page's socket has a trigger, and only its messages are reported by the watcher.
            Sender::Message(opener, content) if has_a_sender && opener.trigger.is_some() => {
                let seen = self.session.messages.claim(&payload.action(), &content).await;
                ruling.source = seen.unwrap_or(Source { control: None, trigger: None, ..opener });
            }
            Sender::Message(opener, _) => ruling.source = Source { control: None, trigger: None, ..opener },
        }
        if let Some(objection) = payload.objection(&ruling.decision, ruling.rules.mode()) {
            ruling.tighten(objection);
        }
        (payload, ruling)
    }

    /// Decides it again, because the rules have changed. It keeps the sender that `earlier` found.
    pub(super) fn rule_again(&self, payload: &impl Payload, earlier: Ruling) -> Ruling {
        let (mut ruling, as_noise) = payload.inspect(|request| self.rule_on(request));
        if let Some(noise) =
            as_noise.filter(|_| earlier.decision.kind == Some(Kind::Noise) && ruling.decision.rule.is_none())
        {
            ruling.decision = noise.decision;
        }
        ruling.source = earlier.source;
        if let Some(objection) = payload.objection(&ruling.decision, ruling.rules.mode()) {
            ruling.tighten(objection);
        }
        ruling
    }

    /// Decides a staged write as if the guard held the browser, since its approval does not depend on who
    /// does.
    pub(super) fn rule_as_guard(&self, payload: &impl Payload, source: Source) -> Ruling {
        payload.inspect(|request| {
            let (rules, now) = (self.session.rules().clone(), self.session.turn.now());
            let epoch = if now.is_over() { now } else { Epoch::default() };
            let decision = decide(&rules, &request, epoch);
            let mut ruling = Ruling { decision, shape: Shape::default(), rules, epoch, source, detail: None };
            ruling.shape = self.shape_of(&request, &ruling.rules);
            ruling
        })
    }

    /// What an unread body might hold changes verdicts, but must not change a signature.
    fn shape_of(&self, request: &Request, rules: &Rules) -> Shape {
        let mut unread = Request::new(request.action, None);
        unread.scanned = Some(Overrides::default());
        let shown = if request.body.is_none() && request.tool.is_none() { &unread } else { request };
        rules.shape(shown, &self.session.masker())
    }

    /// Also returns the decision that applies if the watcher says that the request is noise.
    fn rule_on(&self, mut request: Request) -> (Ruling, Option<AsNoise>) {
        request.placeholders = Some(self.session.credentials.placeholders.clone());
        let mut ruling = Ruling::new(&self.session, &request, Source::default());
        self.note_hashes(&request, &ruling.decision);
        if !ruling.is_a_write() {
            return (ruling, None);
        }
        ruling.shape = self.shape_of(&request, &ruling.rules);
        if matches!(request.link(), Link::Writes(_)) && ruling.decision.rule.is_none() {
            ruling.detail = request.link().cause();
        }
        request.is_beacon = true;
        let as_noise = (self.session.sightings.watchers() > 0).then(|| AsNoise {
            decision: decide(&ruling.rules, &request, ruling.epoch),
            is_named_so: policy::is_named_as_background(&request),
        });
        (ruling, as_noise)
    }

    async fn attribute(
        &self,
        ruling: &mut Ruling,
        as_noise: Option<AsNoise>,
        action: &Action<'_>,
        tag: Option<&str>,
        worker: Option<&str>,
    ) {
        if policy::is_report(action) {
            ruling.source.kind = SourceType::Browser;
        } else if let Some(source) = self.session.gestures.source_of(action, worker) {
            ruling.source = source;
        } else if let Some(sighting) = self.session.sightings.claim(action, tag, worker).await {
            ruling.source = sighting.source;
            let is_unasked = ruling.source.trigger.is_some_and(|trigger| trigger != Trigger::Gesture);
            if let Some(noise) =
                as_noise.filter(|noise| sighting.is_beacon || (noise.is_named_so && is_unasked))
            {
                ruling.decision = noise.decision;
            }
        // Noise is exempt, since a page that is unloading tells the watcher nothing of its beacons.
        } else if ruling.decision.kind == Some(Kind::Work) && !ruling.epoch.is_over() {
            self.session.note_unwatched(action);
        }
    }

    /// Keeps count of the calls that were named by a hash, and whose text has not come since.
    pub(super) fn note_hashes(&self, request: &Request, decision: &Decision) {
        for (_, reading) in request.telling_readings() {
            match reading {
                Reading::HashOnly(hashes) if decision.reason == Reason::PersistedQuery => {
                    self.session.edit(|record| {
                        let room = MAX_UNREAD_QUERIES.saturating_sub(record.unread_queries.len());
                        record
                            .unread_queries
                            .extend(hashes.iter().take(room).map(|hash| self.session.masker().text(hash)));
                    })
                }
                Reading::Clear(calls) if !calls.hashes.is_empty() => {
                    self.session
                        .edit(|record| record.unread_queries.retain(|hash| !calls.hashes.contains(hash)));
                }
                _ => {}
            }
        }
    }
}
