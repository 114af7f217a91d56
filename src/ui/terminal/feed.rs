//! Writes, a line each, as they happen.

use std::{collections::HashMap, hash::BuildHasher};

use super::{BOLD, FAINT, paint, progress, shortened, style_of};
use crate::{
    model::{Channel, Kind, Proposal, State, Write, format::visible},
    ui::words::spaced,
};

/// A page that retries would bury all else. The report counts the repeats.
const REPEATS: usize = 3;
const MAX_KEPT: usize = 1000;

/// It keeps only hashes of a write's id and signature, whatever their size.
#[derive(Default)]
pub struct Feed {
    shown: HashMap<u64, State>,
    repeats: HashMap<u64, usize>,
    /// While a question is open, the lines that wait for its end.
    kept: Option<Vec<String>>,
}

impl Feed {
    pub fn show(&mut self, write: &Write) {
        if write.state == State::Sending || (write.staged && write.state == State::Approved) {
            return;
        }
        let before = self.skip(write);
        if before == Some(write.state) {
            return;
        }
        if write.is_pending() && !write.staged {
            // A write's values are shown once, while it is held.
            return self.say(match before {
                Some(State::Held) => format!("  {}\n  {}", line(write), super::commands(write)),
                _ => format!("\n{}\n", super::question(write)),
            });
        }
        if before.is_none() && write.retry_of.is_some() && write.state == State::Blocked {
            return;
        }
        let key = self.repeats.hasher().hash_one((&write.request.signature, write.state));
        let seen = self.repeats.entry(key).or_default();
        *seen += 1;
        match *seen {
            1 => self.say(format!("  {}", line(write))),
            // What became of a write that was held is always told.
            _ if before.is_some() => self.say(format!("  {}", line(write))),
            _ if write.is_background() => {}
            _ if write.staged => self.say(format!("  {}", line(write))),
            2..=REPEATS if write.is_work() => self.say(format!("  {}", line(write))),
            seen if write.is_work() && seen == REPEATS + 1 => {
                self.say(paint(FAINT, "           more like it are counted in the report"))
            }
            _ => {}
        }
    }

    /// Counts a write as shown, and returns the state in which it last was.
    pub fn skip(&mut self, write: &Write) -> Option<State> {
        self.shown.insert(self.shown.hasher().hash_one(&write.id), write.state)
    }

    pub fn learnt(&mut self, proposal: &Proposal) {
        self.say(super::rules::learnt(proposal));
    }

    pub fn step(&mut self, name: &str) {
        self.say(paint(BOLD, visible(name)));
    }

    /// Says what is true only now, so not while a question is open. Returns whether it did.
    pub fn note(&mut self, text: &str) -> bool {
        let is_free = self.kept.is_none();
        if is_free {
            progress(paint(FAINT, text));
        }
        is_free
    }

    pub fn pause(&mut self) {
        self.kept.get_or_insert_default();
    }

    pub fn resume(&mut self) {
        self.kept.take().into_iter().flatten().for_each(progress);
    }

    fn say(&mut self, text: String) {
        match &mut self.kept {
            Some(kept) if kept.len() < MAX_KEPT => kept.push(text),
            Some(kept) if kept.len() == MAX_KEPT => {
                kept.push(paint(FAINT, "           more are in the report"))
            }
            Some(_) => {}
            None => progress(text),
        }
    }
}

pub fn line(write: &Write) -> String {
    let state = format!("{:<8}", spaced(write.state));
    let what =
        format!("{} {}", shortened(&write.request.shown_method(), 40), shortened(&write.request.url, 140));
    let notes = [
        write.status.map(|status| status.to_string()),
        write.was_refused().then(|| "not accepted".into()),
        write.simulated.then(|| "simulated".into()),
        (write.kind != Kind::Work).then(|| write.kind.to_string().replace('_', "-")),
        (write.channel != Channel::Http).then(|| write.channel.to_string()),
    ];
    let notes = notes.into_iter().flatten().map(|note| format!(" · {note}")).collect::<String>();
    match write.kind {
        Kind::Noise => paint(FAINT, format!("{state} {what}{notes}")),
        _ => format!("{} {what}{}", paint(style_of(write.state), state), paint(FAINT, notes)),
    }
}
