//! What a session's own writes show that it has missed.

use std::collections::{BTreeSet, HashMap};

use crate::{
    model::{Kind, Reason, State, Write},
    policy::advice::RuleKind,
};

/// How many notes of each sort are kept.
const MAX_NOTES: usize = 10;
/// A client that tries this often does not give up by itself.
const LOOP: usize = 4;
const MAX_COUNTED: usize = 10_000;

#[derive(Default)]
pub(super) struct Gaps {
    blocked_reads: BTreeSet<String>,
    unreachable: BTreeSet<String>,
    loops: BTreeSet<String>,
    /// How often each refused write was made, by its first try's id or by its content.
    tries: HashMap<String, usize>,
}

impl Gaps {
    pub fn add(&mut self, write: &Write) {
        let place = || write.request.place();
        let what = match write.hint.as_ref().filter(|_| write.state == State::Blocked).map(|hint| hint.kind())
        {
            Some(RuleKind::Reads) => Some("a read"),
            Some(RuleKind::SignIn) => Some("a sign-in"),
            // A refused socket has a note already, unless it polls.
            Some(RuleKind::Sockets) if write.is_work() => Some("part of a socket"),
            _ => None,
        };
        if let Some(what) = what {
            note(&mut self.blocked_reads, || {
                format!(
                    "{} was blocked, and is likely {what}, so the site may not have worked; `run --learn` adds its rule",
                    place()
                )
            });
        }
        if write.reason == Reason::OriginUnreachable && write.kind != Kind::Noise {
            note(&mut self.unreachable, || unreachable(write.request.origin()));
        }
        if self.count_try(write) == Some(LOOP) {
            note(&mut self.loops, || {
                format!(
                    "{} was retried in a loop, so the writes that wait behind it may never have been tried",
                    place()
                )
            });
        }
    }

    /// Noise that is posted again and again is a heartbeat. Noise that is put again is a save.
    fn count_try(&mut self, write: &Write) -> Option<usize> {
        let (key, first) = match (&write.retry_of, write.kind) {
            _ if write.state != State::Blocked || write.simulated => return None,
            (Some(first_try), _) => (first_try, 1),
            (None, Kind::Noise) if write.request.method != "POST" && write.request.query.is_empty() => {
                (write.identity.as_ref()?.exact.as_ref()?, 0)
            }
            _ => return None,
        };
        (self.tries.len() < MAX_COUNTED || self.tries.contains_key(key)).then_some(())?;
        let count = self.tries.entry(key.clone()).or_insert(first);
        *count += 1;
        Some(*count)
    }

    pub fn notes(self) -> impl Iterator<Item = String> {
        self.unreachable.into_iter().chain(self.blocked_reads).chain(self.loops)
    }
}

fn note(notes: &mut BTreeSet<String>, text: impl FnOnce() -> String) {
    if notes.len() < MAX_NOTES {
        notes.insert(text());
    }
}

/// The note for a site that gave no answer.
pub fn unreachable(origin: &str) -> String {
    format!("{origin} could not be reached, so what would have followed its answer is not known")
}
