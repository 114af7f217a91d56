//! The word that heads a report for people. Programs go by `outcome`.

use super::words::spaced;
use crate::{
    model::{Mode, Outcome, PointState, State},
    report::Report,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Headline {
    /// A rehearsal that blocked its work, as it should.
    Rehearsed,
    /// A commit that did not reach all its points, or a job of which not all was applied.
    Incomplete,
    /// A job of which nothing was sent.
    NotApplied,
    Plain(Outcome),
}

impl Headline {
    pub fn of(report: &Report) -> Self {
        let mut points = report.commit.iter().flat_map(|commit| &commit.points);
        match report.outcome {
            Outcome::Succeeded | Outcome::PartiallySucceeded
                if points.any(|point| point.state == PointState::NotReached) =>
            {
                Self::Incomplete
            }
            Outcome::PartiallySucceeded
                if report.job.as_ref().is_some_and(|job| job.applied.is_empty() && job.failed.is_empty()) =>
            {
                Self::NotApplied
            }
            Outcome::PartiallySucceeded if report.job.is_some() => Self::Incomplete,
            Outcome::PartiallySucceeded if report.mode == Mode::Rehearse && only_blocked(report) => {
                Self::Rehearsed
            }
            outcome => Self::Plain(outcome),
        }
    }

    pub fn words(self) -> String {
        match self {
            Self::Rehearsed => "rehearsed".into(),
            Self::Incomplete => "incomplete".into(),
            Self::NotApplied => "not applied".into(),
            Self::Plain(outcome) => spaced(outcome),
        }
    }
}

/// In a person's turn, work can be sent or lost even in a rehearsal.
fn only_blocked(report: &Report) -> bool {
    let mut only = true;
    report.writes.for_each(|write| only &= !write.is_work() || write.state == State::Blocked);
    only
}
