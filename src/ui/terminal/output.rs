//! A command's result, on stdout.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::{error, report, warn};
use crate::report::Report;

static LOST: AtomicBool = AtomicBool::new(false);

/// Whether stdout has failed, so that the command must not exit with 0.
pub fn has_lost_output() -> bool {
    LOST.load(Relaxed)
}

/// Takes the result of every write to stdout, and says whether it worked. A reader that has gone
/// is no failure.
pub fn printed(written: io::Result<()>) -> bool {
    let Err(cause) = written.and_then(|()| io::stdout().flush()) else { return true };
    if cause.kind() != io::ErrorKind::BrokenPipe && !LOST.swap(true, Relaxed) {
        error(&format!("can't write to stdout: {cause}"));
    }
    false
}

/// The form of a command's result.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// False once stdout takes no more.
    pub fn print(self, data: &impl Serialize, for_people: impl FnOnce() -> String) -> bool {
        self.stream(data, for_people)
    }

    /// The same, for a text that is never whole in memory.
    pub fn stream<T: Display>(self, data: &impl Serialize, for_people: impl FnOnce() -> T) -> bool {
        printed(if self.json {
            json_line(data)
        } else {
            let mut stdout = BufWriter::new(anstream::stdout());
            write!(stdout, "{}", for_people()).and_then(|()| stdout.flush())
        })
    }

    pub fn report(self, report: &Report, saved_as: Option<&Path>) {
        self.print(report, || report::render(report, saved_as));
        // A warning goes to stderr even when the report is read by a program.
        if self.json || !crate::sys::platform::is_stdout_stderr() {
            report.coverage.notes.iter().for_each(|note| warn(note));
        }
    }
}

fn json_line(data: &impl Serialize) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    data.serialize(&mut Serializer::with_formatter(&mut stdout, NoControls))?;
    stdout.write_all(b"\n")?;
    stdout.flush()
}

/// JSON escapes the first control characters; a terminal obeys some later ones too.
struct NoControls;

impl Formatter for NoControls {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, mut text: &str) -> io::Result<()> {
        while let Some((at, control)) = text.char_indices().find(|(_, it)| matches!(it, '\u{7f}'..='\u{9f}'))
        {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(control))?;
            text = &text[at + control.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }

    fn write_raw_fragment<W: ?Sized + Write>(&mut self, out: &mut W, json: &str) -> io::Result<()> {
        self.write_string_fragment(out, json)
    }
}
