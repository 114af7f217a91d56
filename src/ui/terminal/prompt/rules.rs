//! The question about a proposed rule.

use std::{collections::VecDeque, io::Write as _};

use tokio::time::Instant;

use super::{Answer, BEAT, DOUBT, Prompt, Stage};
use crate::{
    model::{Proposal, RuleAnswer},
    policy::advice::RuleKind,
    ui::terminal::{self, BOLD, FAINT, Feed, paint},
};

#[derive(Default)]
pub(super) struct Questions {
    /// The one on the screen.
    pub asked: Option<Proposal>,
    pub waiting: VecDeque<Proposal>,
    /// How many of the session's proposals have been heard of.
    heard: usize,
}

impl Prompt {
    /// Takes in all of a session's proposals, in their latest state.
    pub fn hear_of_rules(&mut self, all: &[Proposal], feed: &mut Feed) {
        let is_open = |number: usize| all.iter().any(|it| it.number == number && it.answer.is_none());
        self.rules.waiting.extend(all.iter().skip(self.rules.heard).cloned());
        self.rules.heard = self.rules.heard.max(all.len());
        self.rules.waiting.retain(|proposal| is_open(proposal.number));
        if self.rules.asked.take_if(|asked| !is_open(asked.number)).is_some() {
            terminal::progress(paint(FAINT, "\n  This question is withdrawn."));
            self.withdrawn = Some(Instant::now());
            self.rest(feed);
        }
    }

    /// Shows the next rule, or asks about the one that is shown.
    pub(super) fn go_on_with_rule(&mut self, feed: &mut Feed) {
        let Some(asked) = &self.rules.asked else {
            self.rules.asked = self.rules.waiting.pop_front();
            self.relay.print();
            feed.pause();
            return self.show_rule();
        };
        let choices = match RuleKind::of(&asked.rule) {
            RuleKind::Noise => "Add this rule? [y]es, [n]o: it is a write, it is a [r]ead, or [s]kip",
            _ => "Add this rule? [y]es, [n]o: it is a write, or [s]kip",
        };
        self.keyboard.discard();
        self.stage = Stage::Asking;
        let _ = write!(anstream::stderr(), "{}: ", paint(BOLD, format!("{choices}, then Enter")));
    }

    fn show_rule(&mut self) {
        let Some(asked) = &self.rules.asked else { return };
        terminal::progress(format_args!("{}\n{}", anstyle::Reset, terminal::rules::proposal(asked)));
        self.stage = Stage::Shown(Instant::now() + BEAT);
    }

    pub(super) fn read_for_rule(&mut self, line: Option<&str>, feed: &mut Feed) -> Option<Answer> {
        let is_noise = RuleKind::of(&self.rules.asked.as_ref()?.rule) == RuleKind::Noise;
        let answer = match line {
            Some("y" | "yes" | "a" | "accept") => RuleAnswer::Accept,
            Some("n" | "no" | "w" | "write") => RuleAnswer::Write,
            Some("r" | "read") if is_noise => RuleAnswer::Read,
            Some("s" | "skip") | None => RuleAnswer::Skip,
            Some(_) => {
                self.go_on_with_rule(feed);
                return None;
            }
        };
        if line.is_some() && self.withdrawn.take().is_some_and(|time| time.elapsed() < DOUBT) {
            terminal::warn("the question has just changed. Answer again if you meant this rule:");
            self.show_rule();
            return None;
        }
        self.rest(feed);
        self.rules.asked.take().map(|asked| Answer::Rule { number: asked.number, answer })
    }
}
