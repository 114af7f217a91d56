//! Gives made-up answers, and keeps made-up ids from reaching a site.

use std::{collections::BTreeSet, sync::Arc};

use super::{Admitted, Arrival, Gate, Objection, Payload, Purpose, ruling::Ruling};
use crate::{
    body::{budget, headers},
    model::{Action, Channel, Kind, Reason, Verdict, Write},
    policy::advice::App,
    simulate::{Answer, Ids, Simulation},
};

/// Which of a session's writes get a made-up answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Simulated {
    All,
    /// In the commit of a simulated plan, so that the page goes the same way as it did then.
    Noise,
}

/// What a client is told in place of its site's answer.
pub struct MadeUp {
    /// `None` for a read.
    pub write: Option<Write>,
    pub answer: Answer,
}

/// The made-up ids in a body.
#[derive(Default)]
pub(super) struct InBody {
    pub ids: BTreeSet<String>,
    pub size: u64,
    /// Whether one shows only once the body is decompressed.
    pub is_packed: bool,
}

impl Gate {
    pub fn makes_answers_up(&self) -> bool {
        self.simulation.get().is_some()
    }

    /// Must be called before a scope that simulates begins.
    pub fn start_simulating(&self) {
        self.simulation.get_or_init(Simulation::default);
    }

    pub fn stages(&self) -> bool {
        self.job.is_some()
    }

    pub fn made_up_ids(&self) -> Option<&Ids> {
        Some(&self.simulation.get()?.ids).filter(|ids| !ids.is_empty())
    }

    /// [`Gate::admit`] for a session that makes answers up.
    pub(super) async fn admit_in_simulation<P: Payload>(
        self: &Arc<Self>,
        arrival: Arrival,
        mut payload: P,
        mut ruling: Ruling,
        gone: impl Future<Output = ()>,
    ) -> Admitted<P> {
        let is_work =
            ruling.decision().kind == Some(Kind::Work) && payload.action().channel.carries_an_action();
        let may_be_staged = is_work && self.job.is_some() && ruling.decision().reason != Reason::Person;
        let is_asked = matches!(ruling.verdict(), Verdict::Judge | Verdict::Ask);
        let mut in_body = InBody::default();
        if ruling.verdict() != Verdict::Block && (self.made_up_ids().is_some() || (may_be_staged && is_asked))
        {
            let (prepared, gate) = (payload.prepare(Purpose::Keep).await, self.clone());
            let (searched, _) =
                budget::offload(payload.size(), move || (gate.search(&payload), payload)).await;
            payload = searched.1;
            match prepared.and(searched.0) {
                Ok(found) => in_body = found,
                Err(objection) => ruling.tighten(objection),
            }
        }
        let holds_an_id = !in_body.ids.is_empty() || self.is_in_head(&payload.action(), ruling.verdict());
        match ruling.verdict() {
            Verdict::Block => {}
            Verdict::Pass if holds_an_id => return self.answer_read(payload).await,
            Verdict::Pass => self.note_stale(&payload),
            _ if may_be_staged && (is_asked || holds_an_id) => {
                return self.stage(arrival, payload, ruling, in_body).await;
            }
            _ if holds_an_id => ruling.tighten(Reason::MadeUpId.into()),
            _ => {}
        }
        self.admit_ruled(arrival, payload, ruling, gone).await
    }

    /// Whether the URL or a header holds a made-up id. A read's headers don't count, since such a header is
    /// left out and the read goes on.
    pub(super) fn is_in_head(&self, action: &Action, verdict: Verdict) -> bool {
        self.made_up_ids().is_some_and(|ids| {
            let in_a_header = || headers::meaningful(action.headers).values().any(|value| ids.is_in(value));
            ids.is_in_url(action) || (verdict != Verdict::Pass && in_a_header())
        })
    }

    /// Goes through all of a whole body. Blocks if that is on disk.
    pub(super) fn search(&self, payload: &impl Payload) -> Result<InBody, Objection> {
        let Some(ids) = self.made_up_ids() else { return Ok(InBody::default()) };
        let (mut found, mut window) = (InBody::default(), Vec::new());
        let read = payload.each_chunk(&mut |chunk| {
            window.drain(..window.len().saturating_sub(Ids::OVERLAP));
            window.extend_from_slice(chunk);
            found.size += chunk.len() as u64;
            found.ids.extend(ids.found_in(&window));
        });
        read.map_err(Objection::of_spool)?;
        if payload.action().headers.contains_key(http::header::CONTENT_ENCODING) {
            // A body that can't be decompressed might hold a made-up id, so it is refused.
            let unpacked = payload.inspect(|request| Some(ids.found_in(request.body?.unpacked()?)));
            let detail = Some("its body is compressed, and can't be searched for one".into());
            let unpacked = unpacked.ok_or(Objection { detail, ..Reason::MadeUpId.into() })?;
            found.is_packed = !unpacked.is_empty();
            found.ids.extend(unpacked);
        }
        Ok(found)
    }

    /// Whether a write that the mode or a `noise` rule blocks is told that it succeeded.
    pub(super) fn simulates(&self, write: &Write, arrival: &Arrival) -> bool {
        let is_covered = match self.config.simulated {
            _ if arrival.scope.as_ref().is_some_and(|scope| scope.simulates) => true,
            Some(Simulated::All) => true,
            Some(Simulated::Noise) => write.kind == Kind::Noise,
            None => false,
        };
        is_covered
            && write.channel.carries_an_action()
            && matches!(write.reason, Reason::Rehearse | Reason::Noise)
    }

    /// Notes the answer's ids on the write. `None` if there are no more to make up.
    pub(super) fn make_up(&self, payload: &impl Payload, write: &mut Write) -> Option<Answer> {
        let (simulation, rules) = (self.simulation.get()?, self.session.rules());
        let site = self.session.answers.as_ref()?.of_site(payload.action().target);
        let made = payload.inspect(|request| {
            // A made-up answer sends nothing, so a recognised app's preset may supply it even if the user has
            // not enabled that preset.
            let rule = rules.answer(&request).or_else(|| App::of(write)?.rules()?.answer(&request));
            simulation.answer_write(&request, write, rule, &site)
        });
        let Some((answer, mut made_up)) = made else {
            self.session.note_gap("the gate ran out of made-up ids, so later writes were refused");
            return None;
        };
        if answer.is_foreign {
            let place = place_of(payload);
            self.session.note_gap(&format!(
                "the gate can't answer {place} in its protocol, so the writes behind it may never have been tried"
            ));
        }
        let masker = self.session.masker();
        made_up.iter_mut().flat_map(|id| &mut id.at).for_each(|place| *place = masker.text(place));
        write.made_up = made_up;
        Some(answer)
    }

    async fn answer_read<P: Payload>(self: &Arc<Self>, payload: P) -> Admitted<P> {
        let (gate, place, channel) = (self.clone(), place_of(&payload), payload.action().channel);
        let answer = move || {
            let simulation: &Simulation = gate.simulation.get().filter(|_| channel != Channel::Socket)?;
            let site = gate.session.answers.as_ref()?.of_site(payload.action().target);
            Some(payload.inspect(|request| simulation.answer_read(&request, &site)))
        };
        let (answered, _) = budget::offload(u64::MAX, answer).await;
        if answered.as_ref().is_none_or(|(_, is_whole)| !is_whole) {
            self.session.note_gap(&format!(
                "{place} holds a made-up id, and the gate can't tell from the earlier writes what the site would have answered"
            ));
        }
        let Some((answer, _)) = answered else { return Admitted::RefusedRead(Reason::MadeUpId, None) };
        self.session.edit(|record| record.made_up_reads += 1);
        Admitted::MadeUp(Box::new(MadeUp { write: None, answer }))
    }

    /// Notes a read that goes to its site, if its answer will lack a simulated write.
    pub(super) fn note_stale(&self, read: &impl Payload) {
        if self.simulation.get().is_some_and(|it| it.misses_a_write(&read.action())) {
            self.session.note_stale_read(&place_of(read));
        }
    }
}

fn place_of(payload: &impl Payload) -> String {
    let action = payload.action();
    format!("{} {}{}", action.method, action.origin(), crate::redact::template_path(action.path))
}
