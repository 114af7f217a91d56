//! Which of a report's verdicts a policy would alter.

use serde::Serialize;

use super::{Replay, grouped};
use crate::{
    model::{Channel, DoubtfulRead, Holder, Kind, Reason, State, Verdict, Write},
    policy::{Decision, Rules},
};

/// What becomes of a request, as far as a user can tell the difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Treatment {
    Read,
    Sent,
    Held,
    Judged,
    SignIn,
    Noise,
    Blocked,
}

impl Treatment {
    pub fn of(decision: &Decision) -> Self {
        match decision.verdict {
            Verdict::Ask => Self::Held,
            Verdict::Judge => Self::Judged,
            verdict => Self::new(verdict == Verdict::Block, decision.kind),
        }
    }

    fn new(is_blocked: bool, kind: Option<Kind>) -> Self {
        match (is_blocked, kind) {
            (true, Some(Kind::Noise)) => Self::Noise,
            (true, _) => Self::Blocked,
            (false, None) => Self::Read,
            (false, Some(Kind::SignIn)) => Self::SignIn,
            (false, _) => Self::Sent,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Read => "sent as a read",
            Self::Sent => "sent",
            Self::Held => "held for a person",
            Self::Judged => "put to the judge",
            Self::SignIn => "sent as a sign-in",
            Self::Noise => "blocked as noise",
            Self::Blocked => "blocked",
        }
    }
}

/// The writes of one action that get the same treatment.
#[derive(Clone, Serialize)]
pub struct Replayed {
    pub signature: String,
    pub count: usize,
    pub before: Treatment,
    pub after: Treatment,
    pub rule: Option<String>,
    /// Why `after` is not certain.
    pub doubt: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub writes: usize,
    pub doubtful_reads: usize,
    pub changed: Vec<Replayed>,
    /// The writes whose treatment seems unchanged, but which could not be replayed in full.
    pub unsure: Vec<Replayed>,
}

/// `rules` must be compiled with the mask as each secret, since that is what the writes hold.
pub fn compare(
    writes: impl Iterator<Item = Write>,
    reads: &[DoubtfulRead],
    rules: &Rules,
    has_secrets: bool,
) -> Comparison {
    let mut count = 0;
    let each = writes.inspect(|_| count += 1).map(|write| replayed(&write, rules, has_secrets));
    let (changed, unsure) =
        grouped(each, |one| (one.signature.clone(), one.before, one.after, one.rule.clone(), one.doubt))
            .into_iter()
            .map(|(first, count)| Replayed { count, ..first })
            .chain(reads.iter().filter_map(|read| replayed_read(read, rules)))
            .filter(|group| group.before != group.after || group.doubt.is_some())
            .partition(|group| group.before != group.after);
    let doubtful_reads = reads.iter().map(|read| read.count as usize).sum();
    Comparison { writes: count, doubtful_reads, changed, unsure }
}

fn replayed_read(read: &DoubtfulRead, rules: &Rules) -> Option<Replayed> {
    let decision = Replay::of_read(read).ok()?.decide(rules, Holder::Guard);
    Some(Replayed {
        signature: read.signature.clone(),
        count: read.count as usize,
        before: Treatment::Read,
        after: Treatment::of(&decision),
        rule: decision.rule.as_deref().map(str::to_owned),
        doubt: None,
    })
}

fn replayed(write: &Write, rules: &Rules, has_secrets: bool) -> Replayed {
    let before = match write.reason {
        _ if write.judge.is_some() => Treatment::Judged,
        Reason::Ask
        | Reason::AskRule
        | Reason::Protected
        | Reason::ApprovalRequired
        | Reason::NobodyToAsk
        | Reason::AskTimeout
        | Reason::Retried => Treatment::Held,
        _ if write.approver.is_some() && write.state != State::Resolved => Treatment::Held,
        _ => Treatment::new(write.state == State::Blocked, Some(write.kind)),
    };
    let same = Replayed {
        signature: write.request.signature.clone(),
        count: 1,
        before,
        after: before,
        rule: None,
        doubt: None,
    };
    let Some(mut replay) = Replay::of(write).ok().filter(|_| was_the_policys_to_decide(write.reason)) else {
        return Replayed { doubt: Some("no policy decided it"), ..same };
    };
    let holder = if write.reason == Reason::Person { Holder::Person } else { Holder::Guard };
    let mut decision = replay.decide(rules, holder);
    let mut doubt = None;
    if before == Treatment::Noise
        && write.rule.is_none()
        && write.reason != Reason::PersistedQuery
        && Treatment::of(&decision) == Treatment::Blocked
    {
        replay.is_beacon = true;
        decision = replay.decide(rules, holder);
        doubt = Some("it is assumed to be a beacon, though it may have been noise because of noise_hosts");
    }
    let after = Treatment::of(&decision);
    if !replay.is_whole() && (write.channel == Channel::Message || rules.wants_body(&replay.request())) {
        doubt = Some("a rule looks into its body, and the report does not hold all of that");
    } else if has_secrets && after == Treatment::SignIn && before != after {
        doubt = Some("any masked value is assumed to be the rule's secret");
    } else if write.request.path_digest.is_some() {
        doubt = Some("part of its path is masked");
    }
    Replayed { after, rule: decision.rule.as_deref().map(str::to_owned), doubt, ..same }
}

fn was_the_policys_to_decide(reason: Reason) -> bool {
    use Reason::*;
    !matches!(
        reason,
        HostMismatch
            | AddressRefused
            | NotProxied
            | NotHttp
            | Webtransport
            | BrowserCall
            | BodyIncomplete
            | GuardReturned
            | SessionEnded
            | LedgerUnavailable
            | WentRound
            | NoPermit
            | NoSession
            | InexactNumber
            | Duplicate
    )
}
