//! Decides whether a write that the policy does not block is sent, held or refused, given what is on
//! record. It does no I/O and reads no clock, and is the same for requests, messages and tool calls.

use std::time::{Duration, SystemTime};

use super::{
    Objection,
    duplicate::{is_same, may_repeat},
    waiting::Obstacle,
};
use crate::{
    body::identity::Probe,
    ledger::Claim,
    model::{Call, Change, Planned, Reason, State, Write, timestamp},
};

/// How many writes of one session may wait for a person.
const MAX_HOLDS: usize = 100;

/// What the gate knows of a write, beside the write itself.
pub(super) struct Terms {
    pub probe: Probe,
    /// Whether it is harmless to make twice, as a socket's handshake is.
    pub is_repeatable: bool,
    pub claim: Option<Claim>,
    /// The refused write that it makes again.
    pub refused_first_try: Option<String>,
    /// `None` if the policy lets it go.
    pub approval: Option<Approval>,
}

pub(super) struct Approval {
    /// The ids of the plan's commit points that it matches.
    pub points: Vec<String>,
    pub is_cleared_by_judge: bool,
    /// How long it may be held. Zero means that there is nobody to ask.
    pub timeout: Duration,
    /// Whether its client waits for the answer. If not, it is told to make the write again.
    pub client_waits: bool,
}

/// What the ledger holds that bears on a write.
pub(super) struct Facts {
    pub now: SystemTime,
    /// The earlier write with the same claim.
    pub claimant: Option<Write>,
    /// Writes like it whose outcome is unknown.
    pub unknown: Vec<Write>,
    /// Writes like it, being sent or sent, whose clients left without the answer.
    pub unanswered: Vec<Write>,
    /// Writes like it that other gates are sending.
    pub elsewhere: Vec<Write>,
    /// Writes like it that were put to a person.
    pub asked: Vec<Write>,
    /// How many writes of its session are held.
    pub held: usize,
    /// The first of its points that no write has used.
    pub free_point: Option<String>,
}

#[expect(clippy::large_enum_variant, reason = "one is made and taken apart at once")]
pub(super) enum Admission {
    /// It can't be decided yet.
    Wait(Obstacle),
    /// An earlier write stands for this one, as it is.
    Earlier(Write),
    /// An earlier write was approved, and now takes this step in this one's session.
    Resume(Write, Change),
    /// Record the write, and end the earlier one that it replaces.
    Record { write: Write, replaced: Option<(Write, Change)> },
}

/// `write` is in the state `Sending`, and stays so only if it may go now.
pub(super) fn admit(mut write: Write, terms: &Terms, mut facts: Facts) -> Admission {
    let (now, mut replaced) = (timestamp(facts.now), None);
    let is_in_time = |earlier: &Write| earlier.expires.as_ref().is_some_and(|expires| *expires > now);
    let (asks, replays) = (terms.approval.is_some(), terms.claim.as_ref().is_some_and(|claim| claim.replays));
    let retries_errors = terms.claim.as_ref().is_some_and(|claim| claim.retries_errors);
    let yields = must_yield(&write, terms, &facts);
    if let Some(earlier) = facts.claimant.take() {
        match earlier.state {
            State::Sending => return Admission::Wait(Obstacle::InFlight(earlier.id)),
            State::Unknown if earlier.reason == Reason::ToolError && retries_errors => {}
            State::Unknown => return refuse_as_duplicate(write, earlier.id),
            State::Sent | State::Resolved if replays => {
                write.apply(Change::new(State::Replayed, Reason::Duplicate));
                return Admission::Record {
                    write: Write { duplicate_of: Some(earlier.id), ..write },
                    replaced: None,
                };
            }
            State::Denied if asks => return Admission::Earlier(earlier),
            State::Held if asks && is_in_time(&earlier) => return Admission::Earlier(earlier),
            State::Approved if yields => return Admission::Wait(Obstacle::OtherGate),
            State::Approved if is_in_time(&earlier) => {
                // The approval is for the tool as it was then.
                let definition = earlier.call.as_ref().and_then(|call| call.definition.clone());
                let call = write.call.map(|call| Call { definition: definition.or(call.definition), ..call });
                let mut resumed = Write { session: write.session, call, ..earlier };
                let change = after_approval(&mut resumed, terms, facts);
                return Admission::Resume(resumed, change);
            }
            State::Held if is_in_time(&earlier) => replaced = Some(replace(&mut write, earlier)),
            State::Held | State::Approved => {
                replaced = Some((earlier, Change::new(State::Expired, Reason::AskTimeout)))
            }
            _ => {}
        }
    }
    if let Some(unknown) = repeated_unknown(&write, terms, &facts) {
        return refuse_as_duplicate(write, unknown);
    }
    match unanswered_first_try(&write, terms, &facts) {
        Some(first) if first.state == State::Sending => {
            return Admission::Wait(Obstacle::InFlight(first.id.clone()));
        }
        Some(first) => return replay(write, first),
        None if yields => return Admission::Wait(Obstacle::OtherGate),
        None => {}
    }
    let Some(approval) = &terms.approval else { return Admission::Record { write, replaced } };

    // For a write with a claim, the open holds and approvals that count were dealt with above.
    facts.asked.retain(|earlier| terms.claim.is_none() || !is_in_time(earlier));
    facts.asked.retain(|earlier| may_repeat(&write, &terms.probe, earlier));
    let is_its_first_try =
        |earlier: &&Write| is_in_time(earlier) && earlier.by == write.by && is_same(&write, earlier);
    let first_try =
        |state| facts.asked.iter().filter(is_its_first_try).find(|earlier| earlier.state == state).cloned();
    let (approved, abandoned) = (first_try(State::Approved), first_try(State::Abandoned));
    // An `ask` rule always takes a person, so the plan does not answer for it.
    let plan_answers = write.reason != Reason::AskRule && !approval.points.is_empty();
    if approval.is_cleared_by_judge && facts.asked.is_empty() {
        write.reason = Reason::Judge;
    } else if let Some(approved) = &approved {
        (write.reason, write.approver) = (Reason::Approved, approved.approver.clone());
    } else if plan_answers && facts.free_point.is_some() {
        (write.reason, write.approver) = (Reason::Plan, Some(write.by.clone()));
    } else {
        let detail = plan_answers.then(|| "its commit point has been used".into());
        write.apply(Change { detail, ..hold(write.reason, approval, &facts) });
    }
    if write.state == State::Sending {
        use_point(&mut write, facts.free_point);
    }
    // The new write stands in for its first try, so that one action is never approved twice.
    if let Some(earlier) = approved.or(abandoned).filter(|_| write.state != State::Blocked) {
        replaced = Some(replace(&mut write, earlier));
    }
    Admission::Record { write, replaced }
}

/// The next step of a write that a person has approved. While it waited, an equal write may have
/// become unknown.
pub(super) fn after_approval(write: &mut Write, terms: &Terms, facts: Facts) -> Change {
    if let Some(unknown) = repeated_unknown(write, terms, &facts) {
        return duplicate_of_unknown(State::NotSent, &unknown);
    }
    use_point(write, facts.free_point);
    Change::new(State::Sending, Reason::Approved)
}

fn hold(reason: Reason, approval: &Approval, facts: &Facts) -> Change {
    if approval.timeout.is_zero() {
        Change::new(State::Blocked, Reason::NobodyToAsk)
    } else if facts.held >= MAX_HOLDS {
        Change::new(State::Blocked, Reason::TooManyHolds)
    } else {
        let reason = if approval.client_waits { reason } else { Reason::ApprovalRequired };
        Change { expires: Some(timestamp(facts.now + approval.timeout)), ..Change::new(State::Held, reason) }
    }
}

/// A planned write uses its point whoever lets it go, or the plan would send it a second time.
fn use_point(write: &mut Write, free_point: Option<String>) {
    if free_point.is_some() {
        write.plan = Some(Planned {
            point: free_point,
            differences: Vec::new(),
            remedies: Vec::new(),
            is_claimed: true,
        });
    }
}

fn replace(write: &mut Write, earlier: Write) -> (Write, Change) {
    write.duplicate_of = Some(earlier.id.clone());
    (earlier, Change::new(State::Abandoned, Reason::Retried))
}

/// Whether it must wait for another gate that is sending the same write. See [`Obstacle::OtherGate`].
pub(super) fn must_yield(write: &Write, terms: &Terms, facts: &Facts) -> bool {
    !terms.is_repeatable && is_being_sent_elsewhere(write, &terms.probe, &facts.elsewhere)
}

pub(super) fn is_being_sent_elsewhere(write: &Write, probe: &Probe, elsewhere: &[Write]) -> bool {
    write.is_work() && elsewhere.iter().any(|other| may_repeat(write, probe, other))
}

fn repeated_unknown(write: &Write, terms: &Terms, facts: &Facts) -> Option<String> {
    let repeated = facts.unknown.iter().find(|unknown| may_repeat(write, &terms.probe, unknown));
    repeated.filter(|_| !terms.is_repeatable).map(|unknown| unknown.id.clone())
}

/// Of several first tries, picks the one whose answer can most likely be replayed. A session keeps only the
/// answers to its own writes.
fn unanswered_first_try<'a>(write: &Write, terms: &Terms, facts: &'a Facts) -> Option<&'a Write> {
    let repeated = facts.unanswered.iter().filter(|first| may_repeat(write, &terms.probe, first));
    repeated.min_by_key(|first| (first.session != write.session, first.state != State::Sent, &first.id))
}

fn replay(mut write: Write, first: &Write) -> Admission {
    let answer = first.status.map(|status| format!(", and the site answered {status}")).unwrap_or_default();
    let detail = Some(format!("its first try, {}, was sent{answer}", first.id));
    write.apply(Change { detail, ..Change::new(State::Replayed, Reason::Duplicate) });
    (write.duplicate_of, write.retry_of) = (Some(first.id.clone()), Some(first.id.clone()));
    Admission::Record { write, replaced: None }
}

fn refuse_as_duplicate(mut write: Write, unknown: String) -> Admission {
    write.apply(duplicate_of_unknown(State::Blocked, &unknown));
    Admission::Record { write: Write { duplicate_of: Some(unknown), ..write }, replaced: None }
}

fn duplicate_of_unknown(state: State, unknown: &str) -> Change {
    let Objection { reason, detail, .. } = repeats_unknown(unknown);
    Change { detail, ..Change::new(state, reason) }
}

pub(super) fn repeats_unknown(unknown: &str) -> Objection {
    let detail = Some(format!("`writegate resolve {unknown}` settles that"));
    Objection { detail, ..Reason::DuplicateOfUnknown.into() }
}
