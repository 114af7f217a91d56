//! What people read on a terminal. Whatever came from a client passes [`visible`] first.

pub mod calibration;
mod card;
mod chain;
mod feed;
pub mod job;
mod output;
pub mod prompt;
mod relay;
mod report;
pub mod rules;
mod sessions;
mod table;

use std::{fmt::Display, io::Write as _};

use anstyle::{AnsiColor, Style};

pub use self::{
    card::{card, commands, in_full, question},
    feed::{Feed, line},
    output::{Output, has_lost_output, printed},
    report::writes,
    sessions::{opened, sessions},
    table::plan,
};
use crate::model::{Holder, Opened, State, format::visible};

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const STOP: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

fn style_of(state: State) -> Style {
    match state {
        State::Sent | State::Replayed | State::Resolved | State::Approved | State::Sending => GOOD,
        State::Unknown | State::Unseen | State::NotSent => BAD,
        _ => STOP,
    }
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    lines.fold(paint(BOLD, title), |text, line| text + "\n  " + &line)
}

fn times(count: usize) -> String {
    if count > 1 { paint(BOLD, format!("  ×{count}")) } else { String::new() }
}

fn left_out(all: usize, shown: usize, what: &str) -> Option<String> {
    (all > shown).then(|| paint(FAINT, format!("… and {} more {what}", all - shown)))
}

/// Keeps both ends of a long line.
pub fn shortened(text: &str, most: usize) -> String {
    let symbols: Vec<char> = visible(text).chars().collect();
    match symbols.len().checked_sub(most).filter(|&extra| extra > 0) {
        Some(extra) => {
            symbols[..most * 3 / 4].iter().chain(&['…']).chain(&symbols[most * 3 / 4 + extra + 1..]).collect()
        }
        None => symbols.into_iter().collect(),
    }
}

pub fn progress(line: impl Display) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

pub fn warn(message: &str) {
    progress(format_args!("{} {}", paint(STOP, "warning:"), visible(message)));
}

pub fn error(message: &str) {
    let lines: Vec<_> = message.lines().map(visible).collect();
    progress(format_args!("{} {}", paint(BAD, "error:"), lines.join("\n")));
}

pub fn step(name: &str) {
    progress(paint(BOLD, visible(name)));
}

pub fn opening(Opened { session, notices, .. }: &Opened) {
    let facts = format!("session {} · proxy {}", session.id, session.proxy);
    progress(format_args!(
        "{} {} {}",
        paint(BOLD, "writegate"),
        paint(
            STOP,
            if session.holder == Holder::Person {
                "(a person's turn)".into()
            } else {
                let how = [(session.stage, ", staged"), (session.simulate, ", simulated")]
                    .into_iter()
                    .find(|it| it.0);
                format!("{}{}", session.mode, how.unwrap_or_default().1)
            }
        ),
        paint(FAINT, facts)
    ));
    notices.iter().for_each(|notice| warn(notice));
}
