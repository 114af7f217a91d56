//! A rehearsal's report as a plan: the writes in it are the commit points of a later run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{State, Write};

/// How a write stands to the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Planned {
    /// The id of the planned write that it is, or else of the nearest.
    pub point: Option<String>,
    /// A sentence each; none if it is that point.
    pub differences: Vec<String>,
    /// What to do about each difference, in the same order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<String>,
    /// Whether this write is the one that used the point.
    #[serde(rename = "used")]
    pub is_claimed: bool,
}

/// What a run did with its plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub points: Vec<Point>,
    /// True if nothing of the work has been sent, so that the whole can be run again.
    pub rerun_safe: bool,
    /// What a re-run would do, in words.
    pub rerun: String,
    /// The points that were used before the plan was made. A repeat of one is never a new point.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spent: Vec<Write>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub state: PointState,
    /// The write of this run that used it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<String>,
    /// The plan's own write, whole, so that this report is a plan in its turn.
    pub planned: Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PointState {
    Passed,
    /// Its write left, and may or may not have taken effect.
    Unknown,
    NotReached,
    /// Another run has used it.
    UsedBefore,
}

impl Write {
    /// Whether it reached its origin, or may have.
    pub fn has_left(&self) -> bool {
        matches!(self.state, State::Sending | State::Sent | State::Unknown) || self.applied == Some(true)
    }

    pub fn took_effect(&self) -> bool {
        (self.state == State::Sent && !self.was_refused()) || self.applied == Some(true)
    }

    /// The point that it is, whether the plan or a person lets it go.
    pub fn point(&self) -> Option<&String> {
        self.plan.as_ref().filter(|plan| plan.differences.is_empty())?.point.as_ref()
    }
}

impl Planned {
    /// Each difference with its remedy. Of several in a row that share one, the last has it.
    pub fn explained(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.differences.iter().enumerate().map(|(at, difference)| {
            let remedy = self.remedies.get(at).filter(|&own| Some(own) != self.remedies.get(at + 1));
            (difference.as_str(), remedy.map(String::as_str))
        })
    }
}
