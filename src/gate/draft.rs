//! Turns a decided payload into the write that goes on record.

use super::{Arrival, Gate, Payload, ruling::Ruling};
use crate::{
    body::{cutter::Cut, identity::Probe},
    model::{Action, Call, Hint, Kind, Source, State, Verdict, Write, timestamp},
    plan::{self, Actual},
    sys::random,
};

/// A client chooses the names of a call, and each is stored with every event.
const MAX_NAME_LENGTH: usize = 200;

pub(super) struct Draft {
    /// `Blocked`, or else `Sending`, which it stays if the ledger knows of nothing against that.
    pub write: Write,
    pub probe: Probe,
    /// The commit points that it is.
    pub points: Vec<String>,
}

impl Gate {
    pub(super) fn draft(&self, arrival: &Arrival, payload: &mut impl Payload, ruling: &Ruling) -> Draft {
        let cut = payload.summarise();
        self.draft_of(arrival, payload.action(), &cut, ruling, payload.call())
    }

    pub(super) fn draft_of(
        &self,
        arrival: &Arrival,
        action: Action,
        cut: &Cut,
        ruling: &Ruling,
        call: Option<&Call>,
    ) -> Draft {
        let (masker, decision) = (self.session.masker(), ruling.decision());
        let probe = self.session.identity_key.probe(&action, cut);
        let name = |name: &str| masker.text(name).chars().take(MAX_NAME_LENGTH).collect();
        let (by, plan) = self.session.edit(|record| (record.opened_by.clone(), record.plan.clone()));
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
            request: masker.redact(&action, cut, &ruling.shape),
            identity: Some(probe.identity.clone()),
            source: Source {
                kind: ruling.source.kind,
                url: ruling.source.url.as_deref().map(|url| masker.url(url)),
            },
            user: None,
            hint: None,
            duplicate_of: None,
            retry_of: None,
            judge: None,
            call: call.map(|call| Call {
                tool: name(&call.tool),
                caller: name(&call.caller),
                session: call.session.as_deref().map(name),
                request_id: call.request_id.as_deref().map(name),
                read_only_hint: call.read_only_hint,
            }),
        };
        write.hint = Hint::for_write(&write);
        let plan =
            plan.filter(|_| write.is_work() && matches!(decision.verdict, Verdict::Judge | Verdict::Ask));
        let compared =
            plan.map(|plan| plan::compare(&Actual { action, cut, write: &write, masker: &masker }, &plan));
        let (points, planned) = compared.unzip();
        Draft { write: Write { plan: planned, ..write }, probe, points: points.unwrap_or_default() }
    }
}
