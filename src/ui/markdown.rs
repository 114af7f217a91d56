//! A report as Markdown for a pull request. Whatever a client or a site chose stands in a code span, where it
//! can't be a link, a tag or a mention.

use super::{headline::Headline, terminal::shortened, words::spaced};
use crate::{
    model::{Write, format},
    report::Report,
};

/// In bytes. GitHub takes a comment of 65,536 characters.
const MAX_TABLE: usize = 40_000;
const MAX_FIELDS: usize = 6;
const MAX_NOTES: usize = 10;

pub fn report(report: &Report) -> String {
    let mut text =
        format!("### writegate: {}\n\n{}\n", Headline::of(report).words(), code(&report.summary, 600));
    let failed = report.operations.iter().filter(|operation| operation.exit_code != Some(0));
    for operation in failed.take(MAX_NOTES) {
        let how =
            operation.exit_code.map_or("did not run to its end".into(), |code| format!("exited with {code}"));
        text += &format!("\n**{} {how}.**\n", code(&operation.name, 60));
    }
    let notes = &report.coverage.notes;
    if !report.coverage.complete {
        text += "\n**The coverage is incomplete:**\n\n";
        text.extend(notes.iter().take(MAX_NOTES).map(|note| format!("- {}\n", code(note, 300))));
        text.extend((notes.len() > MAX_NOTES).then(|| format!("- and {} more\n", notes.len() - MAX_NOTES)));
    }
    let (mut rows, mut left_out) = (String::new(), 0);
    report.writes.for_each(|write| match write.is_work() && write.retry_of.is_none() {
        true if rows.len() < MAX_TABLE => rows += &row(&write),
        is_listed => left_out += usize::from(is_listed),
    });
    if !rows.is_empty() {
        text += &format!("\n| during | state | write | fields |\n|---|---|---|---|\n{rows}");
    }
    text.extend((left_out > 0).then(|| format!("\nThe report has {left_out} more writes.\n")));
    text
}

fn row(write: &Write) -> String {
    let (request, fields) = (&write.request, write.request.shown_fields());
    let pairs = fields.iter().take(MAX_FIELDS);
    let mut shown: Vec<_> = pairs
        .map(|it| code(&format!("{}={}", shortened(&it.name, 40), shortened(&it.value, 60)), 200))
        .collect();
    shown.extend((fields.len() > MAX_FIELDS).then(|| format!("and {} more", fields.len() - MAX_FIELDS)));
    shown.extend(fields.is_empty().then(|| format::body(&request.body)));
    let state = match write.status {
        _ if write.simulated => "simulated".into(),
        Some(status) => format!("{} ({status})", write.state),
        None => spaced(write.state),
    };
    let mark = write.mark.as_deref().map(|mark| code(mark, 120)).unwrap_or_default();
    let cells =
        [mark, state, code(&format!("{} {}", request.shown_method(), request.url), 200), shown.join(" ")];
    // A table's cells are split before its code spans are read.
    format!("| {} |\n", cells.map(|cell| cell.replace('|', r"\|")).join(" | "))
}

/// A span ends at a run of backticks as long as the one that opened it.
fn code(text: &str, most: usize) -> String {
    let text = shortened(text, most);
    let longest = text.split(|symbol| symbol != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}
