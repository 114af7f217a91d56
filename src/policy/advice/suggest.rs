//! A report's blocked writes and doubtful reads, as rules to review.

use std::fmt;

use serde::Serialize;

use super::{Guess, Replay, draft::Draft, grouped};
use crate::{
    model::{DoubtfulRead, Hint, Kind, Reason, State, Write, format::visible},
    policy::{
        Link,
        signs::{self, Place},
    },
};

const MAX_EXAMPLES: usize = 5;

/// Its `Display` form is a valid policy file.
#[derive(Default, Serialize)]
pub struct Suggestions {
    pub rules: Vec<Suggestion>,
    /// Rules for which the evidence is weak. They are shown as comments.
    pub unsure: Vec<Suggestion>,
    /// What looks like a real write, and so gets no rule.
    pub left: Vec<Repeated>,
}

#[derive(Serialize)]
pub struct Suggestion {
    #[serde(flatten)]
    hint: Hint,
    writes: Vec<Repeated>,
}

#[derive(Serialize)]
pub struct Repeated {
    signature: String,
    count: usize,
}

/// Guesses are made afresh: a report is a file that anyone may have edited, and its rules are not trusted.
pub fn suggest(writes: impl Iterator<Item = Write>, reads: &[DoubtfulRead]) -> Suggestions {
    let guess = |write: &Write| {
        let by_default =
            matches!(write.reason, Reason::Rehearse | Reason::SocketRefused) || says_it_reads(write);
        Guess::of(write).filter(|_| by_default).map(|guess| (guess.hint(), guess.is_confident))
    };
    let blocked = writes.filter(|write| write.state == State::Blocked || says_it_reads(write));
    let is_left = |write: &Write| write.kind == Kind::Work && write.state == State::Blocked;
    let blocked = blocked
        .map(|write| (guess(&write), write))
        .filter(|(guess, write)| guess.is_some() || is_left(write));
    let blocked = blocked.map(|(guess, write)| (guess, write.request.signature.clone()));
    let mut all = Suggestions::default();
    for ((guess, signature), count) in grouped(blocked, |(guess, signature)| {
        (guess.as_ref().map(|(hint, is_sure)| (hint.rule.clone(), *is_sure)), signature.clone())
    }) {
        all.add(guess, Repeated { signature, count });
    }
    for read in reads {
        if let Some(rule) = for_read(read) {
            all.add(Some(rule), Repeated { signature: read.signature.clone(), count: read.count as usize });
        }
    }
    let sure = &all.rules;
    all.unsure.retain(|unsure| sure.iter().all(|known| known.hint.rule != unsure.hint.rule));
    all
}

/// Whether the write calls a tool that its server marks as read-only. Such a tool gets a rule in any mode,
/// unless a rule or a person has refused the call.
fn says_it_reads(write: &Write) -> bool {
    let is_opposed = write.rule.is_some() || write.state == State::Denied || write.reason == Reason::NoPermit;
    write.call.as_ref().is_some_and(|call| call.read_only_hint) && !is_opposed
}

/// The `writes` rule for a doubtful read, and whether the evidence is strong. A token alone is weak evidence.
fn for_read(read: &DoubtfulRead) -> Option<(Hint, bool)> {
    let replay = Replay::of_read(read).ok()?;
    let request = replay.request();
    let sign = match request.link() {
        Link::Doubtful(sign) => sign.as_ref(),
        _ => None,
    };
    let mut draft = Draft::at("writes", &replay).with("method", "GET");
    if let Some(name) = sign.and_then(|sign| sign.name.as_deref()) {
        draft = draft.needing(Place::Query, name, "*");
    }
    let why = format!(
        "This was sent as a read, though {}. If it changes the site, add this to your policy",
        read.why
    );
    Some((Hint { why, rule: draft.pinning(&signs::selectors(&request)).into_text() }, sign.is_some()))
}

impl Suggestions {
    fn add(&mut self, guess: Option<(Hint, bool)>, repeated: Repeated) {
        let Some((hint, is_sure)) = guess else { return self.left.push(repeated) };
        let list = if is_sure { &mut self.rules } else { &mut self.unsure };
        match list.iter_mut().find(|known| known.hint.rule == hint.rule) {
            Some(known) => known.writes.push(repeated),
            None => list.push(Suggestion { hint, writes: vec![repeated] }),
        }
    }
}

impl fmt::Display for Suggestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rules.is_empty() {
            writeln!(f, "# No blocked request is likely to be a sign-in, a read or noise.")?;
        } else {
            writeln!(f, "# These rules are guesses. Review each: what a rule lets pass reaches the site.")?;
        }
        self.rules.iter().try_for_each(|suggestion| suggestion.write(f, ""))?;
        if !self.unsure.is_empty() {
            writeln!(f, "\n# The evidence for these is weak, so they are comments.")?;
        }
        self.unsure.iter().try_for_each(|suggestion| suggestion.write(f, "# "))?;
        if !self.left.is_empty() {
            writeln!(f, "\n# These stay blocked, with no rule suggested:")?;
        }
        self.left.iter().try_for_each(|repeated| repeated.fmt(f))
    }
}

impl Suggestion {
    /// `mark` stands before each line of the rule.
    fn write(&self, f: &mut fmt::Formatter<'_>, mark: &str) -> fmt::Result {
        writeln!(f, "\n# {}:", visible(&self.hint.why).replace(". ", ".\n# "))?;
        self.writes.iter().take(MAX_EXAMPLES).try_for_each(|repeated| write!(f, "{repeated}"))?;
        if self.writes.len() > MAX_EXAMPLES {
            writeln!(f, "#   … and {} more", self.writes.len() - MAX_EXAMPLES)?;
        }
        self.hint.rule.lines().try_for_each(|line| writeln!(f, "{mark}{line}"))
    }
}

impl fmt::Display for Repeated {
    /// A line break in a client's text would end the comment, so it is spelled out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "#   {}× {}", self.count, visible(&self.signature))
    }
}
