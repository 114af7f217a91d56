//! Makes a report of a session's record and its writes.

use std::collections::{BTreeSet, HashMap};

use super::{Coverage, Report, WriteList, gaps::Gaps, job::JobBuilder, summary::Summary};
use crate::{
    model::{Commit, Mode, Outcome, Point, PointState, SessionRecord, Write},
    policy::advice::App,
};

#[derive(Default)]
pub struct ReportBuilder {
    writes: WriteList,
    seq: u64,
    summary: Summary,
    gaps: Gaps,
    job: JobBuilder,
    /// The presets of the apps that made its writes.
    presets: BTreeSet<&'static str>,
    /// For each commit point whose write has left: that write's id, and whether it took effect.
    reached: HashMap<String, (String, bool)>,
    has_sent_work: bool,
    has_unknown_work: bool,
}

impl ReportBuilder {
    /// Takes each write once, in order of arrival.
    pub fn add(&mut self, write: &Write) {
        self.writes.push(write);
        self.summary.add(write);
        self.gaps.add(write);
        self.job.add(write);
        self.presets.extend(App::of(write).map(|app| app.preset));
        self.seq = self.seq.max(write.seq);
        if write.has_left() {
            self.has_sent_work |= write.is_work();
            self.has_unknown_work |= write.is_work() && !write.took_effect();
            if let Some(point) = write.point() {
                self.reached.entry(point.clone()).or_insert((write.id.clone(), write.took_effect()));
            }
        }
    }

    pub fn finish(mut self, mut session: SessionRecord) -> Report {
        add_omissions(&mut session);
        let gaps: Vec<_> =
            std::mem::take(&mut self.gaps).notes().filter(|gap| !session.gaps.contains(gap)).collect();
        session.gaps.extend(gaps);
        self.presets.retain(|preset| !session.presets.iter().any(|used| used == preset));
        let commit = session.plan.as_ref().map(|plan| self.commit(plan, &session));
        let mut parts = self.summary.stopped();
        let job = std::mem::take(&mut self.job).finish(&mut session);
        let is_all_through =
            parts.is_empty() && !self.summary.has_background() && job.as_ref().is_none_or(|job| job.complete);
        let of_writes = if is_all_through { Outcome::Succeeded } else { Outcome::PartiallySucceeded };
        parts.extend(session.trouble.iter().map(|(_, words)| words.clone()));
        parts.extend(match &session.not_run[..] {
            [] => None,
            [only] => Some(format!("{only} did not run")),
            [first, .., last] => Some(format!("{first}–{last} did not run")),
        });
        parts.extend(self.summary.tallies());
        parts.extend(commit.as_ref().map(progress));
        parts.extend(self.summary.has_simulated().then(|| "the answers were made up".into()));
        let summary = match (session.mode, session.gaps.is_empty()) {
            _ if !parts.is_empty() => parts.join("; "),
            (Mode::Off, _) => "the gate was off, so writes were sent and not recorded".into(),
            (_, true) => "no writes".into(),
            (_, false) => "no writes seen, but the coverage is incomplete".into(),
        };
        Report {
            version: Report::VERSION,
            session: session.id,
            mode: session.mode,
            outcome: session.trouble.iter().map(|(outcome, _)| *outcome).fold(of_writes, Ord::max),
            summary,
            seq: self.seq,
            writes: self.writes,
            not_run: session.not_run,
            operations: session.operations,
            refused_reads: session.refused_reads,
            doubtful_reads: session.doubtful_reads,
            stray_placeholders: session.stray_placeholders,
            offered_presets: self.presets.into_iter().map(str::to_owned).collect(),
            proposals: session.proposals,
            coverage: Coverage { complete: session.gaps.is_empty(), notes: session.gaps },
            commit,
            job,
            made_up_reads: session.made_up_reads,
        }
    }

    fn commit(&self, plan: &[Write], session: &SessionRecord) -> Commit {
        let point = |planned: &Write| {
            let reached = self.reached.get(&planned.id);
            let state = match reached {
                Some((_, true)) => PointState::Passed,
                Some((_, false)) => PointState::Unknown,
                None if session.used_points.contains(&planned.id) => PointState::UsedBefore,
                None => PointState::NotReached,
            };
            Point { state, write: reached.map(|(id, _)| id.clone()), planned: planned.clone() }
        };
        let points: Vec<_> = plan.iter().map(point).collect();
        let rerun_safe =
            !self.has_sent_work && points.iter().all(|point| point.state != PointState::UsedBefore);
        let rerun = if self.has_unknown_work {
            "A write's outcome is unknown. Look at the site and resolve it before a re-run."
        } else if rerun_safe {
            "Nothing of the work was sent, so a re-run is safe."
        } else {
            "Some of the work is done. The plan won't send it again, so a re-run stops there or asks."
        };
        Commit { points, rerun_safe, rerun: rerun.into(), spent: session.spent_points.to_vec() }
    }
}

/// How far a commit came, and what state that leaves the work in.
fn progress(commit: &Commit) -> String {
    let count = |state| commit.points.iter().filter(|point| point.state == state).count();
    let passed = format!("{} of {} commit points passed", count(PointState::Passed), commit.points.len());
    match count(PointState::NotReached) {
        0 => passed,
        left if commit.rerun_safe && commit.spent.is_empty() => {
            format!("{passed}; {left} not reached, so none of the work is done")
        }
        left => format!("{passed}; {left} not reached, so the work is only partly done"),
    }
}

/// Says what the list of writes leaves out.
fn add_omissions(session: &mut SessionRecord) {
    let (all, work, unread) = (session.dropped, session.dropped_work, session.unread_queries.len());
    if all > 0 {
        session
            .gaps
            .push(format!("{all} more blocked writes ({work} of the work) were dropped from this report"));
    }
    if unread > 0 {
        session.gaps.push(format!(
            "the text of a persisted query never came ({unread} in all), so it may have been a write"
        ));
    }
    if work > 0 {
        session.trouble.push((Outcome::PartiallySucceeded, format!("{work} unlisted writes not sent")));
    }
}
