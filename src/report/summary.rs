//! A report's one line, counted up write by write.

use crate::model::{Channel, Kind, Reason, State, Write};

/// What is counted, with the noun and the words for it.
type Tally = (fn(&Write) -> bool, &'static str, &'static str);

const TALLIES: [Tally; 14] = [
    (|write| write.is_work() && write.is_background(), "background write", "not sent"),
    (
        |write| write.state == State::Sent && write.kind != Kind::SignIn && !write.was_refused(),
        "write",
        "sent",
    ),
    (Write::was_refused, "write", "refused by the site"),
    (|write| write.state == State::Staged, "write", "staged"),
    (Write::is_under_way, "write", "under way"),
    (|write| write.state == State::Replayed, "call", "replayed"),
    (|write| write.state == State::Resolved, "write", "resolved"),
    (
        |write| write.kind == Kind::Noise && write.state == State::Unknown,
        "noise request",
        "with an unknown outcome",
    ),
    (|write| write.kind == Kind::SignIn && write.state == State::Sent, "sign-in", "sent"),
    (|write| write.kind == Kind::SignIn && write.state.stops_a_run(), "sign-in", "failed"),
    (
        |write| {
            write.kind == Kind::Noise && write.state == State::Blocked && write.channel.carries_an_action()
        },
        "noise request",
        "blocked",
    ),
    (|write| is_socket(write) && write.state == State::Blocked, "socket", "refused"),
    (
        |write| is_socket(write) && write.kind == Kind::Work && write.state == State::Unknown,
        "socket",
        "with an unknown outcome",
    ),
    (|write| write.channel == Channel::Tunnel && write.state == State::Blocked, "tunnel", "refused"),
];

fn is_socket(write: &Write) -> bool {
    matches!(write.channel, Channel::Socket | Channel::Webtransport)
}

#[derive(Default)]
pub(super) struct Summary {
    /// The first write of the work that did not get through, in words.
    first_stopped: Option<String>,
    more_unsent: usize,
    more_unknown: usize,
    retries: usize,
    has_simulated: bool,
    counts: [usize; TALLIES.len()],
}

impl Summary {
    pub fn add(&mut self, write: &Write) {
        self.has_simulated |= write.simulated && write.is_work();
        // A refusal is never only counted while the line would say that all the work got through.
        let is_told = self.first_stopped.is_some() || (write.is_background() && self.has_background());
        if write.retry_of.is_some() && (is_told || !write.stops_a_run()) {
            self.retries += 1;
            return;
        }
        for (count, (applies, ..)) in self.counts.iter_mut().zip(TALLIES) {
            *count += usize::from(applies(write));
        }
        let is_done = matches!(write.state, State::Sent | State::Replayed | State::Unseen)
            || write.applied == Some(true);
        if !write.is_work()
            || write.is_background()
            || is_done
            || write.is_under_way()
            || write.state == State::Staged
            || write.reason == Reason::Retried
        {
            return;
        }
        let (method, url) = (&write.request.method, &write.request.url);
        match (&self.first_stopped, write.state) {
            (None, State::Unknown) => {
                self.first_stopped = Some(format!("sent {method} {url}; outcome unknown"))
            }
            (None, _) => self.first_stopped = Some(format!("would send {method} {url}; not sent")),
            (Some(_), State::Unknown) => self.more_unknown += 1,
            (Some(_), _) => self.more_unsent += 1,
        }
    }

    /// Whether work that no gesture caused was blocked. It is the first of the tallies.
    pub fn has_background(&self) -> bool {
        self.counts[0] > 0
    }

    pub fn has_simulated(&self) -> bool {
        self.has_simulated
    }

    /// The other work that did not get through. Empty if all did.
    pub fn stopped(&self) -> Vec<String> {
        let more = [
            counted(self.more_unsent, "more write", "not sent"),
            counted(self.more_unknown, "more write", "with an unknown outcome"),
        ];
        self.first_stopped.clone().into_iter().chain(more.into_iter().flatten()).collect()
    }

    pub fn tallies(&self) -> impl Iterator<Item = String> {
        let noun = if self.retries == 1 { "retry" } else { "retries" };
        let retries = (self.retries > 0).then(|| format!("{} {noun}", self.retries));
        let counts = self.counts.iter().zip(TALLIES);
        counts.filter_map(|(&count, (_, noun, words))| counted(count, noun, words)).chain(retries)
    }
}

fn counted(count: usize, noun: &str, words: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {noun}{} {words}", if count == 1 { "" } else { "s" }))
}
