//! Asks on the terminal about held writes, one at a time or those of one signature together, and about rules.
//!
//! An answer is for the writes on the screen and no other: nothing else is printed while a question is
//! open, and what was typed before it, or for a question that has been withdrawn, answers nothing.

mod rules;

use std::{
    collections::VecDeque,
    io::{PipeWriter, Write as _},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

use super::{BOLD, FAINT, Feed, paint, relay::Relay};
use crate::{
    model::{RuleAnswer, State, Write},
    sys::platform::Keyboard,
    ui::terminal,
};

/// Between questions, for the last one's outcome; and after a card, since nobody reads it faster.
const BEAT: Duration = Duration::from_millis(300);
/// For this long after a question is withdrawn, an answer may have been meant for it.
const DOUBT: Duration = Duration::from_secs(10);

pub enum Answer {
    Writes {
        ids: Vec<String>,
        /// `approve` or `deny`
        verb: &'static str,
    },
    Rule {
        number: usize,
        answer: RuleAnswer,
    },
}

pub struct Prompt {
    keyboard: Keyboard,
    relay: Relay,
    /// The held writes. A question is about the first.
    queue: VecDeque<Write>,
    /// Those that were put off.
    later: Vec<Write>,
    /// The writes in the table on the screen, while the question is about them all.
    shown: Vec<String>,
    rules: rules::Questions,
    stage: Stage,
    withdrawn: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Stage {
    /// No question is open, and none opens before this time.
    Idle(Instant),
    /// The card is up, and the keyboard counts from this time.
    Shown(Instant),
    Asking,
}

impl Prompt {
    /// `None` unless this is the foreground job of a terminal.
    pub fn open() -> Option<Self> {
        Some(Self {
            keyboard: Keyboard::open().filter(Keyboard::is_ours)?,
            relay: Relay::open().ok()?,
            queue: VecDeque::new(),
            later: Vec::new(),
            shown: Vec::new(),
            rules: rules::Questions::default(),
            stage: Stage::Idle(Instant::now()),
            withdrawn: None,
        })
    }

    /// Where operations print.
    pub fn output(&self) -> &PipeWriter {
        &self.relay.inlet
    }

    pub fn relay_output(&mut self) {
        if !self.is_open() {
            self.relay.print();
        }
    }

    /// Takes in a write's latest state.
    pub fn hear(&mut self, write: &Write, feed: &mut Feed) {
        if write.state == State::Held {
            if feed.skip(write).is_none() {
                self.queue.push_back(write.clone());
            }
            return;
        }
        if self.is_open()
            && self.rules.asked.is_none()
            && self.queue.front().is_some_and(|asked| asked.id == write.id)
        {
            terminal::progress(paint(FAINT, "\n  This question is withdrawn."));
            self.withdrawn = Some(Instant::now());
            self.end_question(feed);
        }
        self.queue.retain(|other| other.id != write.id);
        self.later.retain(|other| other.id != write.id);
        feed.show(write);
    }

    /// Asks until a write is approved or denied. Safe to cancel: the question stays open.
    pub async fn answer(&mut self, feed: &mut Feed) -> Answer {
        loop {
            let (due, listens) = match self.stage {
                Stage::Idle(time) => (
                    (!self.queue.is_empty() || !self.rules.waiting.is_empty()).then_some(time),
                    !self.later.is_empty(),
                ),
                Stage::Shown(time) => (Some(time), false),
                Stage::Asking => (None, true),
            };
            tokio::select! {
                () = self.relay.fill() => self.relay_output(),
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => self.go_on(feed),
                line = self.keyboard.line(), if listens => {
                    if let Some(answer) = self.read(line.as_deref(), feed) {
                        return answer;
                    }
                }
            }
        }
    }

    /// Half an answer must not be left for the shell.
    pub fn close(mut self, feed: &mut Feed) {
        if self.is_open() {
            terminal::progress("");
        }
        if self.is_open() || self.withdrawn.is_some() {
            self.keyboard.discard();
        }
        self.relay.print();
        feed.resume();
    }

    fn is_open(&self) -> bool {
        !matches!(self.stage, Stage::Idle(_))
    }

    fn go_on(&mut self, feed: &mut Feed) {
        if self.rules.asked.is_some() || (!self.is_open() && !self.rules.waiting.is_empty()) {
            return self.go_on_with_rule(feed);
        }
        let Some(write) = self.queue.front() else { return };
        if self.is_open() {
            return self.ask();
        }
        self.relay.print();
        feed.pause();
        // An operation may have left the colours so that text does not show.
        terminal::progress(format_args!("{}\n{}", anstyle::Reset, terminal::card(write, 1)));
        self.stage = Stage::Shown(Instant::now() + BEAT);
        if !self.keyboard.is_ours() {
            self.put_off(false, feed);
        }
    }

    fn ask(&mut self) {
        self.keyboard.discard();
        self.stage = Stage::Asking;
        let expires =
            self.queue.front().and_then(|write| humantime::parse_rfc3339(write.expires.as_ref()?).ok());
        let left = expires.and_then(|time| time.duration_since(std::time::SystemTime::now()).ok());
        let more = (self.queue.len() > 1 && self.shown.is_empty())
            .then(|| format!(", {} more waiting", self.queue.len() - 1));
        let facts = format!("({} s left{})", left.unwrap_or_default().as_secs(), more.unwrap_or_default());
        let choices = match (self.shown.len(), self.alike().count()) {
            (0, ..=1) => "[a]pprove, [d]eny, [s]how all or [l]ater".into(),
            (0, all) => {
                format!("[a]pprove, [d]eny, [s]how all, [l]ater or see the [r]est like this ({})", all - 1)
            }
            (shown, _) => format!("[a]pprove these {shown}, or go [b]ack"),
        };
        let choices = paint(BOLD, choices + ", then Enter");
        let _ = write!(anstream::stderr(), "{choices} {}: ", paint(FAINT, facts));
    }

    fn read(&mut self, line: Option<&str>, feed: &mut Feed) -> Option<Answer> {
        if !self.is_open() {
            let again = std::mem::take(&mut self.later);
            self.queue.extend(again.into_iter().filter(|_| line.is_some()));
            return None;
        }
        if self.rules.asked.is_some() {
            return self.read_for_rule(line, feed);
        }
        if !self.shown.is_empty() && line.is_some() {
            return self.read_for_all(line, feed);
        }
        let write = self.queue.front()?;
        let verb = match line {
            Some("r" | "rest") if self.alike().count() > 1 => {
                let alike: Vec<_> = self.alike().cloned().collect();
                terminal::progress(format_args!("\n{}", super::table::held(&alike)));
                self.shown = alike.into_iter().map(|write| write.id).collect();
                self.stage = Stage::Shown(Instant::now() + BEAT);
                return None;
            }
            Some("a" | "approve" | "y" | "yes") => "approve",
            Some("d" | "deny" | "n" | "no") => "deny",
            Some("l" | "later") | None => {
                self.put_off(line.is_some(), feed);
                return None;
            }
            Some(other) => {
                if matches!(other, "s" | "show" | "show all") {
                    terminal::progress(format_args!("\n{}", terminal::in_full(write)));
                }
                self.ask();
                return None;
            }
        };
        if self.withdrawn.take().is_some_and(|time| time.elapsed() < DOUBT) {
            terminal::warn("the question has just changed. Answer again if you meant this write:");
            terminal::progress(format_args!("\n{}", terminal::card(write, 1)));
            self.stage = Stage::Shown(Instant::now() + BEAT);
            return None;
        }
        self.end_question(feed).map(|write| Answer::Writes { ids: vec![write.id], verb })
    }

    /// The held writes with the signature of the one that is asked about, and that one first.
    fn alike(&self) -> impl Iterator<Item = &Write> {
        let signature = self.queue.front().map(|asked| &asked.request.signature);
        self.queue.iter().chain(&self.later).filter(move |write| Some(&write.request.signature) == signature)
    }

    /// A write that came after the table was printed is not among those approved.
    fn read_for_all(&mut self, line: Option<&str>, feed: &mut Feed) -> Option<Answer> {
        let shown = std::mem::take(&mut self.shown);
        if !matches!(line, Some("a" | "approve" | "y" | "yes")) {
            terminal::progress(format_args!("\n{}", terminal::card(self.queue.front()?, 1)));
            self.stage = Stage::Shown(Instant::now() + BEAT);
            return None;
        }
        let ids: Vec<_> =
            self.alike().map(|write| write.id.clone()).filter(|id| shown.contains(id)).collect();
        self.end_question(feed);
        self.queue.retain(|write| !ids.contains(&write.id));
        self.later.retain(|write| !ids.contains(&write.id));
        Some(Answer::Writes { ids, verb: "approve" })
    }

    /// The write stays held. `may_return` is false if the keyboard has gone.
    fn put_off(&mut self, may_return: bool, feed: &mut Feed) {
        let Some(write) = self.queue.front() else { return };
        let how = if may_return { "Press Enter to be asked again, or run:" } else { "To answer, run:" };
        terminal::progress(format_args!("  It stays held. {how}\n  {}", terminal::commands(write)));
        let write = self.end_question(feed);
        self.later.extend(write.filter(|_| may_return));
    }

    fn end_question(&mut self, feed: &mut Feed) -> Option<Write> {
        self.rest(feed);
        self.queue.pop_front()
    }

    fn rest(&mut self, feed: &mut Feed) {
        self.keyboard.discard();
        self.shown.clear();
        self.stage = Stage::Idle(Instant::now() + BEAT);
        self.relay.print();
        feed.resume();
    }
}
