//! A report, for people: the work in full, and all else in brief.

use std::{collections::HashMap, path::Path};

use super::{BAD, FAINT, GOOD, STOP, card::card, feed, left_out, paint, section, shortened, times};
use crate::model::{Outcome, PointState, Report, State, Write, format::visible};

const MAX_GROUPS: usize = 40;
/// Of the writes that share a signature, this many are shown with their values.
const MAX_VARIANTS: usize = 3;
const MAX_LINES: usize = 12;

pub fn render(report: &Report, saved_as: Option<&Path>) -> String {
    let mut blocks = blocks(&report.writes);
    if !report.refused_reads.is_empty() {
        let hosts = report
            .refused_reads
            .iter()
            .map(|(host, count)| format!("{}{}", visible(host), times(*count as usize)));
        blocks.push(section("Reads refused", hosts));
    }
    if let Some(commit) = &report.commit {
        let points = commit.points.iter().take(MAX_GROUPS).map(|point| {
            let state = format!("{:<12}", point.state.to_string().replace('_', " "));
            let style = if point.state == PointState::Passed { GOOD } else { STOP };
            format!(
                "{}{} {}",
                paint(style, state),
                shortened(&point.planned.request.method, 24),
                shortened(&point.planned.request.url, 140)
            )
        });
        let rerun = visible(&commit.rerun).into_owned();
        blocks.push(section(
            "Commit points",
            points.chain(left_out(commit.points.len(), MAX_GROUPS, "points")).chain([rerun]),
        ));
    }
    for write in report.writes.iter().filter(|write| write.state == State::Unknown).take(MAX_LINES) {
        let how = format!("writegate resolve {} --applied   or   --not-applied", visible(&write.id));
        blocks.push(section(
            "Look at the site, then say whether this took effect",
            [feed::line(write), how].into_iter(),
        ));
    }
    if !report.coverage.complete {
        blocks.push(section(
            "This report can't vouch for everything",
            report.coverage.notes.iter().map(|note| visible(note).into_owned()),
        ));
    }
    let style = match report.outcome {
        Outcome::Succeeded if report.coverage.complete => GOOD,
        Outcome::Succeeded | Outcome::PartiallySucceeded => STOP,
        Outcome::Failed | Outcome::WriteGateLost => BAD,
    };
    let saved = saved_as
        .map(|path| paint(FAINT, format!("\nThe whole report is in {}", visible(&path.to_string_lossy()))));
    let outcome = paint(style, format!("{}:", report.outcome).replace('_', " "));
    blocks.push(format!("{outcome} {}{}", shortened(&report.summary, 600), saved.unwrap_or_default()));
    format!("\n{}\n", blocks.join("\n\n"))
}

/// Some writes, with no report around them.
pub fn writes(writes: &[Write]) -> String {
    if writes.is_empty() { "No writes.\n".into() } else { format!("\n{}\n", blocks(writes).join("\n\n")) }
}

fn blocks(writes: &[Write]) -> Vec<String> {
    let (work, rest): (Vec<_>, Vec<_>) = groups(writes).into_iter().partition(|group| group[0].is_work());
    let mut blocks: Vec<String> = work.iter().take(MAX_GROUPS).map(|group| work_block(group)).collect();
    blocks.extend(left_out(work.len(), MAX_GROUPS, "kinds of write"));
    if !rest.is_empty() {
        let lines = rest
            .iter()
            .take(MAX_GROUPS)
            .map(|group| format!("{}{}", feed::line(group[0]), times(group.len())));
        blocks.push(section(
            "Beside the work",
            lines.chain(left_out(rest.len(), MAX_GROUPS, "kinds of request")),
        ));
    }
    let mut hints: Vec<_> = Vec::new();
    for hint in writes.iter().filter_map(|write| write.hint.as_ref()) {
        if !hints.contains(&hint) && hints.len() < MAX_LINES {
            hints.push(hint);
            blocks.push(section(
                &format!("{}:", visible(&hint.why)),
                hint.rule.lines().map(|line| visible(line).into_owned()),
            ));
        }
    }
    blocks
}

/// The writes that are one action in one state, in order of first arrival.
fn groups(writes: &[Write]) -> Vec<Vec<&Write>> {
    let (mut groups, mut places) = (Vec::<Vec<_>>::new(), HashMap::new());
    for write in writes {
        let place = *places
            .entry((&write.request.signature, write.state, write.kind, write.channel))
            .or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(write);
    }
    groups
}

fn work_block(group: &[&Write]) -> String {
    let mut variants: Vec<(&Write, usize)> = Vec::new();
    for &write in group {
        let is_same = |other: &Write| {
            (&other.request.url, &other.request.body) == (&write.request.url, &write.request.body)
        };
        match variants.iter().position(|(other, _)| is_same(other)) {
            Some(at) => variants[at].1 += 1,
            None if variants.len() < MAX_VARIANTS => variants.push((write, 1)),
            None => {}
        }
    }
    let shown = variants.iter().map(|(_, count)| count).sum();
    let cards = variants.iter().map(|(write, count)| card(write, *count));
    cards.chain(left_out(group.len(), shown, "like it")).collect::<Vec<_>>().join("\n\n")
}
