//! Turns a decided payload into the write that goes on record.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;

use super::{Arrival, Gate, Payload, ruling::Ruling};
use crate::{
    body::{
        compare::Comparison,
        cutter::{Cut, Query, RawField},
        identity::Probe,
        names::may_be_token,
    },
    model::{Action, Call, Channel, Hint, Kind, Need, Source, State, Verdict, Write, timestamp},
    plan::{Actual, Matches},
    redact::Shape,
    sys::random,
};

/// A client chooses the names of a call, and each is stored with every event.
const MAX_NAME_LENGTH: usize = 200;

/// A write is offered one matching commit point for each write under way, and this many more, since another
/// run may use some.
const SPARE_POINTS: usize = 8;
/// How many fields of one write are looked for in the answers of its site.
const MAX_LOOKED_UP: usize = 4;

pub(super) struct Draft {
    /// Its state is `Blocked` or `Sending`. Admission may still hold or refuse one that is `Sending`.
    pub write: Write,
    pub probe: Probe,
    /// The ids of the plan's commit points that it matches.
    pub points: Vec<String>,
    pub matches: Matches,
    /// The URL of the document that it is shown against, not masked.
    pub compared: Option<String>,
}

impl Gate {
    pub(super) fn draft(&self, arrival: &Arrival, payload: &mut impl Payload, ruling: &Ruling) -> Draft {
        self.draft_and_cut(arrival, payload, ruling).0
    }

    pub(super) fn draft_and_cut(
        &self,
        arrival: &Arrival,
        payload: &mut impl Payload,
        ruling: &Ruling,
    ) -> (Draft, Cut) {
        let cut = payload.summarise();
        let mut shape = ruling.shape.clone();
        shape.background.comparison = self.compare(payload, &cut, ruling).map(Arc::new);
        (self.draft_with(arrival, payload.action(), &cut, ruling, payload.call(), shape), cut)
    }

    /// The made-up ids that a write holds. `in_body` are those that a search of all of its body found.
    pub(super) fn needs(&self, action: &Action, cut: &Cut, in_body: &BTreeSet<String>) -> Vec<Need> {
        let mut needs = self.made_up_ids().map(|ids| ids.needs(action, cut, in_body)).unwrap_or_default();
        let places = needs.iter_mut().flat_map(|need| &mut need.places);
        places.for_each(|name| {
            *name = self.session.masker().text(name).chars().take(MAX_NAME_LENGTH).collect()
        });
        needs
    }

    /// `shape` is the ruling's, perhaps with a comparison added.
    pub(super) fn draft_with(
        &self,
        arrival: &Arrival,
        action: Action,
        cut: &Cut,
        ruling: &Ruling,
        call: Option<&Call>,
        mut shape: Shape,
    ) -> Draft {
        let (masker, decision) = (self.session.masker(), ruling.decision());
        let probe = self.session.identity_key.probe(&action, cut);
        let name = |name: &str| masker.text(name).chars().take(MAX_NAME_LENGTH).collect();
        let by = self.session.edit(|record| record.opened_by.clone());
        let query = Query::of(action.query);
        shape.issued = self.issued(&action, query.fields.iter().chain(&cut.fields));
        let mut write = Write {
            seq: 0,
            id: random::ordered_id("w"),
            session: self.session.id.clone(),
            time: timestamp(arrival.time),
            kind: decision.kind.unwrap_or(Kind::Work),
            channel: action.channel,
            state: if decision.verdict == Verdict::Block { State::Blocked } else { State::Sending },
            reason: decision.reason,
            rule: decision.rule.as_deref().map(str::to_owned),
            detail: ruling.detail.as_deref().map(|detail| masker.text(detail)),
            applied: None,
            expires: None,
            approver: None,
            plan: None,
            by,
            policy: ruling.rules.digest().to_owned(),
            status: None,
            mark: arrival.mark.clone(),
            scope: arrival.scope.as_ref().map(|scope| scope.id.clone()),
            navigation: action.channel == Channel::Http && action.is_navigation(),
            request: masker.redact(&action, cut, &shape),
            identity: Some(probe.identity.clone()),
            source: Source {
                control: ruling.source.control.as_deref().map(name),
                url: ruling.source.url.as_deref().map(|url| masker.url(url)),
                ..ruling.source
            },
            user: self.config.users.of(&action, &masker).filter(|_| decision.kind == Some(Kind::Work)),
            hint: None,
            duplicate_of: None,
            retry_of: None,
            judge: None,
            simulated: false,
            staged: false,
            bulk: None,
            made_up: Vec::new(),
            needs: self.needs(&action, cut, &BTreeSet::new()),
            call: call.map(|call| Call {
                tool: name(&call.tool),
                caller: name(&call.caller),
                session: call.session.as_deref().map(name),
                request_id: call.request_id.as_deref().map(name),
                read_only_hint: call.read_only_hint,
                definition: call.definition.clone(),
            }),
        };
        write.hint = Hint::for_write(&write);
        if write.kind == Kind::SignIn && write.state != State::Blocked {
            self.config.users.note_sign_in(&action, cut, &write.request, &masker);
        }
        let compared = shape.background.comparison.as_ref().map(|it| it.read.clone());
        let may_be_planned = write.is_work() && matches!(decision.verdict, Verdict::Judge | Verdict::Ask);
        let Some(plan) = self.config.plan.as_ref().filter(|_| may_be_planned) else {
            return Draft { write, probe, points: Vec::new(), matches: Matches::default(), compared };
        };
        let actual = Actual { action, query: &query, cut, write: &write, shape: &shape, masker: &masker };
        let under_way = self.session.writing.count() + self.session.holding.count();
        let (matches, planned) = plan.compare(&actual, under_way + SPARE_POINTS);
        let (write, points) = (Write { plan: Some(planned), ..write }, plan.ids(&matches));
        Draft { write, probe, points, matches, compared }
    }

    /// How a write differs from the document that it saves, if the session read that.
    fn compare(&self, payload: &impl Payload, cut: &Cut, ruling: &Ruling) -> Option<Comparison> {
        let is_work = ruling.decision().kind == Some(Kind::Work);
        let action = Some(payload.action()).filter(|action| is_work && action.channel == Channel::Http)?;
        let content = || {
            let is_all = |bytes: &Bytes| bytes.len() as u64 == cut.content_size();
            let sealed = || payload.inspect(|request| request.body.map(|body| body.bytes().clone()));
            Some(Bytes::copy_from_slice(&cut.head)).filter(is_all).or_else(sealed).filter(is_all)
        };
        self.session.answers.as_ref()?.compare(&action, cut, ruling.verdict() != Verdict::Block, content)
    }

    /// The names of the fields whose values the site gave as tokens, although their names don't say so.
    fn issued<'a>(&self, action: &Action, fields: impl Iterator<Item = &'a RawField>) -> Vec<String> {
        let Some(answers) = &self.session.answers else { return Vec::new() };
        let texts = fields.filter(|field| !field.is_token()).filter_map(RawField::as_text);
        let doubtful = texts.filter(|(name, value)| may_be_token(name, value)).take(MAX_LOOKED_UP);
        let issued = doubtful.filter(|(name, value)| answers.has_issued(&action.target.host, name, value));
        issued.map(|(name, _)| name.to_string()).collect()
    }
}
