//! Edits a report's points, and keeps the rest of the report true.

use std::collections::HashSet;

use super::{points, was_held_back};
use crate::{
    model::{PointState, SessionRecord, Write},
    report::{Report, ReportBuilder, WriteList},
};

const DROPPED: &str = " dropped from this plan";

/// Gives each point to `edit`, and puts what it returns in the point's place. `None` drops the point,
/// and with it each unsent write that only repeats it, or needs an id from it. Returns the ids of the points that are gone.
pub fn rewrite(report: &mut Report, mut edit: impl FnMut(Write) -> Option<Write>) -> Vec<String> {
    let (before, wording) = (ids(report), wording_of(report));
    let known: HashSet<_> = before.iter().collect();
    apply(report, |write| if known.contains(&write.id) { edit(write) } else { Some(write) });
    // No write may become a point because another has gone.
    let left = loop {
        let left: HashSet<_> = ids(report).into_iter().collect();
        if left.iter().all(|id| known.contains(id)) {
            break left;
        }
        apply(report, |write| (known.contains(&write.id) || !left.contains(&write.id)).then_some(write));
    };
    let gone: Vec<_> = before.iter().filter(|id| !left.contains(*id)).cloned().collect();
    if !gone.is_empty() {
        note_dropped(report, &wording, gone.len());
    }
    gone
}

fn ids(report: &Report) -> Vec<String> {
    points(report).into_iter().map(|point| point.id).collect()
}

/// A repeat comes after what it repeats, so one pass finds a whole chain of them.
fn apply(report: &mut Report, mut edit: impl FnMut(Write) -> Option<Write>) {
    let mut gone = HashSet::new();
    let mut keep = |write: Write| {
        let id = write.id.clone();
        let follows = was_held_back(&write) && originals(&write).any(|original| gone.contains(original));
        let kept = if follows { None } else { edit(write) };
        gone.extend(kept.is_none().then_some(id));
        kept
    };
    if let Some(commit) = &mut report.commit {
        commit
            .points
            .retain_mut(|point| keep(point.planned.clone()).map(|planned| point.planned = planned).is_some());
    }
    let mut writes = WriteList::default();
    report.writes.for_each(|write| keep(write).iter().for_each(|write| writes.push(write)));
    report.writes = writes;
}

/// The ids of what a write repeats, or needs an id from.
fn originals(write: &Write) -> impl Iterator<Item = &String> {
    [write.duplicate_of.as_ref(), write.retry_of.as_ref(), write.point()]
        .into_iter()
        .flatten()
        .chain(write.needs.iter().map(|need| &need.from))
}

/// The text of a report that follows from its writes and points alone.
struct Wording {
    summary: String,
    rerun: Option<String>,
}

fn wording_of(report: &Report) -> Wording {
    let mut builder = ReportBuilder::default();
    report.writes.for_each(|write| builder.add(&write));
    let all = || report.commit.iter().flat_map(|commit| &commit.points);
    let used = all().filter(|point| point.state == PointState::UsedBefore);
    let rebuilt = builder.finish(SessionRecord {
        mode: report.mode,
        plan: report.commit.is_some().then(|| all().map(|point| point.planned.clone()).collect()),
        used_points: used.map(|point| point.planned.id.clone()).collect(),
        ..SessionRecord::default()
    });
    let is_empty = report.writes.is_empty() && report.commit.is_none();
    Wording {
        summary: if is_empty { String::new() } else { rebuilt.summary },
        rerun: rebuilt.commit.map(|commit| commit.rerun),
    }
}

/// Replaces what was said of the points, and keeps what only the run knew, such as a failed operation.
fn note_dropped(report: &mut Report, before: &Wording, mut dropped: usize) {
    let (now, stale) = (wording_of(report), before.summary.split("; ").collect::<HashSet<_>>());
    let mut parts: Vec<_> = now.summary.split("; ").filter(|part| !part.is_empty()).collect();
    for part in report.summary.split("; ").filter(|part| !stale.contains(part)) {
        match part.strip_suffix(DROPPED).and_then(|count| count.split(' ').next()?.parse().ok()) {
            Some(earlier) => dropped = dropped.saturating_add(earlier),
            None => parts.push(part),
        }
    }
    let count = format!("{dropped} point{}{DROPPED}", if dropped == 1 { "" } else { "s" });
    parts.push(&count);
    report.summary = parts.join("; ");
    if let Some((commit, rerun)) = report.commit.as_mut().zip(now.rerun)
        && before.rerun.as_ref() == Some(&commit.rerun)
    {
        commit.rerun = rerun;
    }
    let note = format!(
        "points were dropped from this file; `writegate session report {}` prints the report as it was",
        report.session
    );
    report.coverage.complete = false;
    if !report.coverage.notes.contains(&note) {
        report.coverage.notes.push(note);
    }
}
