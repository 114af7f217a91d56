//! What people read on a terminal. Whatever came from a client passes [`visible`] first.

pub mod calibration;
mod card;
mod feed;
pub mod prompt;
mod report;
mod sessions;
pub mod tty;

use std::{fmt::Display, io::Write as _, path::Path};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub use self::{
    card::{card, commands, in_full, question},
    feed::{Feed, line},
    report::writes,
    sessions::{opened, sessions},
};
use crate::{
    model::{Holder, Opened, State, format::visible},
    report::Report,
};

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

/// Where a command's result goes, and in which form.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// False once nobody reads the output any more.
    pub fn print(self, data: &impl Serialize, for_people: impl FnOnce() -> String) -> bool {
        let text = if self.json { json_line(data) } else { for_people() };
        let mut stdout = anstream::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).is_ok()
    }

    pub fn report(self, report: &Report, saved_as: Option<&Path>) {
        self.print(report, || report::render(report, saved_as));
        // A warning goes to stderr even when the report is read by a program.
        if self.json || !crate::sys::platform::is_stdout_stderr() {
            report.coverage.notes.iter().for_each(|note| warn(note));
        }
    }
}

/// JSON escapes the first control characters; a terminal obeys some later ones too.
fn json_line(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).unwrap_or_default();
    let is_control = |symbol: char| matches!(symbol, '\u{7f}'..='\u{9f}');
    if !json.contains(is_control) {
        return json + "\n";
    }
    json.chars()
        .map(
            |symbol| if is_control(symbol) { format!("\\u{:04x}", u32::from(symbol)) } else { symbol.into() },
        )
        .collect::<String>()
        + "\n"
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
                session.mode.to_string()
            }
        ),
        paint(FAINT, facts)
    ));
    notices.iter().for_each(|notice| warn(notice));
}
