//! A whole job, and the one question about it.

use std::{io::Write as _, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{BOLD, FAINT, card, chain, paint, progress, table, warn};
use crate::{
    model::{State, Write, format::visible},
    report::WriteList,
    sys::platform::Keyboard,
};

/// A longer job is shown as tables.
const MAX_CARDS: usize = 20;
/// Nobody reads a job faster, so what is typed sooner answers nothing.
const BEAT: Duration = Duration::from_millis(300);

pub fn whole(writes: &[Write]) -> String {
    let title = match writes.len() {
        1 => "The job has 1 write. It has not been sent.".to_owned(),
        count => format!("The job has {count} writes. None has been sent."),
    };
    let numbered = |(write, number): (&Write, usize)| {
        format!("{} {}", paint(BOLD, format!("{number}.")), card(write, 1))
    };
    let mut blocks = match writes.len() {
        ..=MAX_CARDS => writes.iter().zip(1..).map(numbered).collect(),
        _ => [Some(table::held(writes)), chain::render(writes)].into_iter().flatten().collect::<Vec<_>>(),
    };
    blocks.insert(0, paint(BOLD, title));
    format!("{}\n{}\n", anstyle::Reset, blocks.join("\n\n"))
}

/// The commands that decide the job of this write.
pub fn commands(write: &Write) -> String {
    let until = write.expires.as_deref().and_then(|time| time.get(11..19)).unwrap_or_default();
    format!(
        "writegate approve --session {}   # or deny, until {} UTC",
        visible(&write.session),
        visible(until)
    )
}

/// Each holds the ids of writes that were on the screen.
pub enum JobAnswer {
    Approve(Vec<String>),
    Deny(Vec<String>),
    Show(String),
}

pub struct JobPrompt {
    keyboard: Keyboard,
    /// The ids of the writes that are asked about, in the order shown.
    shown: Vec<String>,
    stage: Stage,
}

enum Stage {
    Idle,
    /// The job is up, and the keyboard counts from this time.
    Shown(Instant),
    Asking,
}

impl JobPrompt {
    /// `None` unless this is the foreground job of a terminal.
    pub fn open() -> Option<Self> {
        Some(Self {
            keyboard: Keyboard::open().filter(Keyboard::is_ours)?,
            shown: Vec::new(),
            stage: Stage::Idle,
        })
    }

    pub fn ask(&mut self, writes: &[Write]) {
        self.shown = writes.iter().map(|write| write.id.clone()).collect();
        self.ask_again();
    }

    pub fn ask_again(&mut self) {
        self.stage = Stage::Shown(Instant::now() + BEAT);
    }

    /// Whether a write that is asked about has been decided.
    pub fn is_outdated_by(&self, news: &WriteList) -> bool {
        let mut is_outdated = false;
        news.for_each(|write| is_outdated |= write.staged && write.state != State::Staged);
        is_outdated && !matches!(self.stage, Stage::Idle)
    }

    pub fn withdraw(&mut self) {
        if matches!(std::mem::replace(&mut self.stage, Stage::Idle), Stage::Asking) {
            progress(paint(FAINT, "\n  This question is withdrawn."));
            self.keyboard.discard();
        }
    }

    /// Safe to cancel: the question stays open.
    pub async fn answer(&mut self) -> JobAnswer {
        loop {
            match self.stage {
                Stage::Idle => std::future::pending().await,
                Stage::Shown(time) => {
                    sleep_until(time).await;
                    self.keyboard.discard();
                    self.stage = Stage::Asking;
                    let choices = "[a]pprove all, [d]eny all, drop N… or show N, then Enter";
                    let _ = write!(anstream::stderr(), "{}: ", paint(BOLD, choices));
                }
                Stage::Asking => {
                    let line = self.keyboard.line().await;
                    self.stage = Stage::Idle;
                    match line.map(|line| self.read(&line)) {
                        Some(Ok(answer)) => return answer,
                        Some(Err(cause)) => {
                            warn(&cause);
                            self.ask_again();
                        }
                        None => progress("\n  It stays staged. The command above decides it."),
                    }
                }
            }
        }
    }

    fn read(&self, line: &str) -> Result<JobAnswer, String> {
        let id_of = |word: &str| {
            let by_number =
                word.parse::<usize>().ok().and_then(|number| self.shown.get(number.checked_sub(1)?));
            let id = by_number
                .filter(|_| self.shown.len() <= MAX_CARDS)
                .or(self.shown.iter().find(|id| *id == word));
            id.cloned().ok_or_else(|| format!("the job has no write {word:?}"))
        };
        match line.split([' ', ',']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["a" | "approve" | "y" | "yes"] | ["approve", "all"] => {
                Ok(JobAnswer::Approve(self.shown.clone()))
            }
            ["d" | "deny" | "n" | "no"] | ["deny", "all"] => Ok(JobAnswer::Deny(self.shown.clone())),
            ["s" | "show", which] => id_of(which).map(JobAnswer::Show),
            ["drop" | "d" | "deny", ref which @ ..] if !which.is_empty() => {
                let mut ids = which.iter().map(|word| id_of(word)).collect::<Result<Vec<_>, _>>()?;
                ids.sort_by_key(|id| self.shown.iter().position(|shown| shown == id));
                Ok(JobAnswer::Deny(ids))
            }
            _ => Err("answer with a or d, or name writes by their numbers or ids, as in `drop 2 3`".into()),
        }
    }
}
