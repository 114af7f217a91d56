//! What a session did, and what it can't vouch for.

use serde::{Deserialize, Serialize};

use super::{Channel, Commit, Kind, Mode, PointState, Reason, State, Write};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub session: String,
    pub mode: Mode,
    pub outcome: Outcome,
    pub summary: String,
    /// The report is complete up to this sequence number, unless `coverage` says otherwise.
    #[serde(default)]
    pub seq: u64,
    /// Each write once, in its last state, in order of arrival.
    pub writes: Vec<Write>,
    #[serde(default)]
    pub not_run: Vec<String>,
    /// How many reads were refused, by host. They stop nothing.
    #[serde(default)]
    pub refused_reads: std::collections::BTreeMap<String, u64>,
    pub coverage: Coverage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
}

/// Mildest first: the worst thing that happened is the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    PartiallySucceeded,
    WriteGateLost,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Succeeded => 0,
            Self::Failed => 1,
            Self::PartiallySucceeded => 3,
            Self::WriteGateLost => 4,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub complete: bool,
    pub notes: Vec<String>,
}

impl Report {
    pub const VERSION: u32 = 1;

    /// Sets `outcome` and `summary` from the writes. `trouble` is what else went wrong, in words.
    pub fn conclude(&mut self, trouble: &[(Outcome, String)]) {
        let is_done = |write: &Write| {
            matches!(write.state, State::Sent | State::Replayed | State::Unseen)
                || write.applied == Some(true)
        };
        let mut stopped = self.writes.iter().filter(|write| {
            write.is_work() && !is_done(write) && !write.is_under_way() && write.reason != Reason::Retried
        });
        let first = stopped.next();
        let of_writes = first.map_or(Outcome::Succeeded, |_| Outcome::PartiallySucceeded);
        let outcome = trouble.iter().map(|(outcome, _)| *outcome).fold(of_writes, Ord::max);

        let mut parts = Vec::new();
        if let Some(write) = first {
            let (method, url) = (&write.request.method, &write.request.url);
            parts.push(match write.state {
                State::Unknown => format!("sent {method} {url}; outcome unknown"),
                _ => format!("would send {method} {url}; not sent"),
            });
            let (unknown, more): (Vec<_>, Vec<_>) = stopped.partition(|write| write.state == State::Unknown);
            parts.extend(counted(more.len(), "more write", "not sent"));
            parts.extend(counted(unknown.len(), "more write", "with an unknown outcome"));
        }
        parts.extend(trouble.iter().map(|(_, words)| words.clone()));
        parts.extend(match &self.not_run[..] {
            [] => None,
            [only] => Some(format!("{only} did not run")),
            [first, .., last] => Some(format!("{first}–{last} did not run")),
        });
        parts.extend(self.tallies());
        parts.extend(self.commit.as_ref().map(|commit| {
            let passed = commit.points.iter().filter(|point| point.state == PointState::Passed).count();
            format!("{passed} of {} commit points passed", commit.points.len())
        }));
        if parts.is_empty() {
            parts.push(match (self.mode, self.coverage.complete) {
                (Mode::Off, _) => "the gate was off, so writes were sent and not recorded".into(),
                (_, true) => "no writes".into(),
                (_, false) => "no writes seen, but the coverage is incomplete".into(),
            });
        }
        (self.outcome, self.summary) = (outcome, parts.join("; "));
    }

    fn tallies(&self) -> impl Iterator<Item = String> {
        let count = |test: &dyn Fn(&Write) -> bool| self.writes.iter().filter(|write| test(write)).count();
        let sent = |kind| count(&|write| write.kind == kind && write.state == State::Sent);
        let blocked = |channel| count(&|write| write.channel == channel && write.state == State::Blocked);
        let noise = count(&|write| {
            write.kind == Kind::Noise
                && write.state == State::Blocked
                && matches!(write.channel, Channel::Http | Channel::Message | Channel::Tool)
        });
        [
            counted(sent(Kind::Work) + sent(Kind::Noise), "write", "sent"),
            counted(count(&Write::is_under_way), "write", "under way"),
            counted(count(&|write| write.state == State::Replayed), "call", "replayed"),
            counted(count(&|write| write.state == State::Resolved), "write", "resolved"),
            counted(
                count(&|write| write.kind == Kind::Noise && write.state == State::Unknown),
                "noise request",
                "with an unknown outcome",
            ),
            counted(sent(Kind::SignIn), "sign-in", "sent"),
            counted(
                count(&|write| write.kind == Kind::SignIn && write.state.stops_a_run()),
                "sign-in",
                "failed",
            ),
            counted(noise, "noise request", "blocked"),
            counted(blocked(Channel::Socket) + blocked(Channel::Webtransport), "socket", "refused"),
            counted(blocked(Channel::Tunnel), "tunnel", "refused"),
        ]
        .into_iter()
        .flatten()
    }
}

fn counted(count: usize, noun: &str, outcome: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {noun}{} {outcome}", if count == 1 { "" } else { "s" }))
}
