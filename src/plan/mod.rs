//! A rehearsal's report as a plan: the writes in it are the commit points of a later run.

mod compare;

pub use self::compare::{Actual, compare};
use crate::{
    model::{PointState, Reason, State, Write},
    report::Report,
};

/// The writes of the work that are still to be sent. What a person denied is not among them.
pub fn points(report: &Report) -> Vec<Write> {
    let earlier = report.commit.iter().flat_map(|commit| &commit.points);
    let mut points: Vec<_> = earlier
        .filter(|point| point.state == PointState::NotReached)
        .map(|point| point.planned.clone())
        .collect();
    report.writes.for_each(|write| {
        let was_held_back =
            matches!(write.state, State::Blocked | State::Expired | State::Abandoned | State::NotSent);
        // The repeat of a point that has been used must not become a new one.
        let is_a_repeat =
            write.point().is_some() || matches!(write.reason, Reason::Retried | Reason::DuplicateOfUnknown);
        if write.is_work() && was_held_back && !is_a_repeat && write.retry_of.is_none() {
            points.push(write);
        }
    });
    points
}
