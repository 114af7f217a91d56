//! A report's blocked writes, as rules to review.

use std::fmt;

use serde::Serialize;

use super::grouped;
use crate::model::{Hint, Kind, State, Write, format::visible};

const MAX_EXAMPLES: usize = 5;

/// It displays as a policy file.
#[derive(Serialize)]
pub struct Suggestions<'a> {
    pub rules: Vec<Suggestion<'a>>,
    /// What looks like a real write, and so gets no rule.
    pub left: Vec<Repeated<'a>>,
}

#[derive(Serialize)]
pub struct Suggestion<'a> {
    #[serde(flatten)]
    hint: Hint,
    writes: Vec<Repeated<'a>>,
}

#[derive(Serialize)]
pub struct Repeated<'a> {
    signature: &'a str,
    count: usize,
}

/// Hints are made afresh: a report is a file that anyone may have edited, and its rules are not trusted.
pub fn suggest(writes: &[Write]) -> Suggestions<'_> {
    let blocked = writes.iter().filter(|write| write.state == State::Blocked && write.kind == Kind::Work);
    let hinted = blocked.map(|write| (Hint::for_write(write), write.request.signature.as_str()));
    let mut all = Suggestions { rules: Vec::new(), left: Vec::new() };
    for ((hint, signature), count) in
        grouped(hinted, |(hint, signature)| (hint.as_ref().map(|hint| hint.rule.clone()), *signature))
    {
        let repeated = Repeated { signature, count };
        match hint {
            None => all.left.push(repeated),
            Some(hint) => match all.rules.iter_mut().find(|known| known.hint.rule == hint.rule) {
                Some(known) => known.writes.push(repeated),
                None => all.rules.push(Suggestion { hint, writes: vec![repeated] }),
            },
        }
    }
    all
}

impl fmt::Display for Suggestions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rules.is_empty() {
            writeln!(f, "# No blocked request looks like a sign-in, a read or noise.")?;
        } else {
            writeln!(f, "# These rules are guesses. Review each: what a rule lets pass reaches the site.")?;
        }
        for Suggestion { hint, writes } in &self.rules {
            writeln!(f, "\n# {}:", hint.why.replace(". ", ".\n# "))?;
            writes.iter().take(MAX_EXAMPLES).try_for_each(|repeated| repeated.fmt(f))?;
            if writes.len() > MAX_EXAMPLES {
                writeln!(f, "#   … and {} more", writes.len() - MAX_EXAMPLES)?;
            }
            f.write_str(&hint.rule)?;
        }
        if !self.left.is_empty() {
            writeln!(f, "\n# These stay blocked, with no rule suggested:")?;
        }
        self.left.iter().try_for_each(|repeated| repeated.fmt(f))
    }
}

impl fmt::Display for Repeated<'_> {
    /// A line break in a client's text would end the comment, so it is spelled out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "#   {}× {}", self.count, visible(self.signature))
    }
}
