//! A rehearsal's report as a plan: the writes in it are the commit points of a later run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Field, Reason, Report, State, Write, fingerprint::Essence};

const MAX_DIFFERENCES: usize = 20;

/// How a write stands to the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    /// The commit point that it is, or else the nearest.
    pub point: Option<String>,
    /// Empty if it is that point.
    pub differences: Vec<String>,
    /// Whether this write is the one that used the point.
    #[serde(rename = "used")]
    pub is_claimed: bool,
}

/// What a run did with its plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub points: Vec<Point>,
    /// True if nothing of the work has been sent, so that the whole can be run again.
    pub rerun_safe: bool,
    pub rerun: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub state: PointState,
    /// The write of this run that used it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<String>,
    /// The plan's own write, whole, so that this report is a plan in its turn.
    pub planned: Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PointState {
    Passed,
    /// Its write left, and may or may not have taken effect.
    Unknown,
    NotReached,
    /// Another run has used it.
    UsedBefore,
}

impl Report {
    /// The writes of the work that are still to be sent. What a person denied is not among them.
    pub fn commit_points(&self) -> Vec<Write> {
        let points = self.commit.iter().flat_map(|commit| &commit.points);
        let carried =
            points.filter(|point| point.state == PointState::NotReached).map(|point| &point.planned);
        let own = self.writes.iter().filter(|write| {
            let was_held_back =
                matches!(write.state, State::Blocked | State::Expired | State::Abandoned | State::NotSent);
            // The repeat of a point that has been used must not become a new one.
            let is_a_point = write.point().is_some();
            let is_a_repeat = matches!(write.reason, Reason::Retried | Reason::DuplicateOfUnknown);
            write.is_work() && was_held_back && !is_a_point && !is_a_repeat
        });
        carried.chain(own).cloned().collect()
    }
}

impl Commit {
    /// `used` are the points that the ledger has as used, by any run.
    pub fn of(plan: &[Write], used: &BTreeSet<String>, writes: &[Write]) -> Self {
        let has_left = |write: &&Write| write.has_left();
        let point = |planned: &Write| {
            let is_its = |write: &&Write| write.point() == Some(&planned.id);
            let write = writes.iter().filter(has_left).find(is_its);
            let state = match write {
                Some(write) if write.took_effect() => PointState::Passed,
                Some(_) => PointState::Unknown,
                None if used.contains(&planned.id) => PointState::UsedBefore,
                None => PointState::NotReached,
            };
            Point { state, write: write.map(|write| write.id.clone()), planned: planned.clone() }
        };
        let points: Vec<_> = plan.iter().map(point).collect();
        let left: Vec<_> = writes.iter().filter(|write| write.is_work()).filter(has_left).collect();
        let used_before = points.iter().any(|point| point.state == PointState::UsedBefore);
        let rerun = match left.iter().all(|write| write.took_effect()) {
            false => "A write's outcome is unknown. Look at the site and resolve it before a re-run.",
            true if !left.is_empty() || used_before => {
                "Some of the work is done. The plan won't send it again, so a re-run stops there or asks."
            }
            true => "Nothing of the work was sent, so a re-run is safe.",
        };
        Self { points, rerun_safe: left.is_empty() && !used_before, rerun: rerun.into() }
    }
}

impl Write {
    /// Whether it reached its origin, or may have.
    fn has_left(&self) -> bool {
        matches!(self.state, State::Sending | State::Sent | State::Unknown) || self.applied == Some(true)
    }

    fn took_effect(&self) -> bool {
        self.state == State::Sent || self.applied == Some(true)
    }

    /// The point that it is, whether the plan or a person lets it go.
    fn point(&self) -> Option<&String> {
        self.plan.as_ref().filter(|plan| plan.differences.is_empty())?.point.as_ref()
    }

    /// The points that this write is, in the plan's order; and how it differs from the nearest.
    pub fn compare(&self, plan: &[Write]) -> (Vec<String>, Planned) {
        let compared: Vec<_> = plan.iter().map(|point| (point, self.differences(point))).collect();
        let equal = compared
            .iter()
            .filter(|(_, differences)| differences.is_empty())
            .map(|(point, _)| point.id.clone())
            .collect();
        let is_kin = |point: &Write| {
            point.request.signature == self.request.signature
                || point.request.bare_url() == self.request.bare_url()
        };
        let nearest = compared
            .into_iter()
            .filter(|(point, differences)| differences.is_empty() || is_kin(point))
            .min_by_key(|(_, differences)| differences.len());
        let (point, mut differences) = nearest
            .map_or((None, vec!["the plan has nothing like it".into()]), |(point, differences)| {
                (Some(point.id.clone()), differences)
            });
        differences.truncate(MAX_DIFFERENCES);
        (equal, Planned { point, differences, is_claimed: false })
    }

    /// Only the plan says what may vary, so that a page can't hide a change under such a name.
    fn differences(&self, point: &Write) -> Vec<String> {
        let vary = &point.request.vary;
        let Some((planned, actual)) = point.request.essence(vary).zip(self.request.essence(vary)) else {
            return vec!["it can't be compared, because a body is not whole".into()];
        };
        let names: BTreeSet<_> = planned.keys().chain(actual.keys()).collect();
        let differing = names.into_iter().filter(|name| planned.get(name) != actual.get(name));
        let channel = (self.channel != point.channel)
            .then(|| format!("it is sent as {}, and the plan has {}", self.channel, point.channel));
        channel.into_iter().chain(differing.map(|name| difference(name, &planned, &actual))).collect()
    }
}

fn difference(name: &(&'static str, String), planned: &Essence, actual: &Essence) -> String {
    let spell = |fields: &Vec<Field>| {
        let each = fields.iter().map(|field| match field.value.chars().take(80).collect::<String>() {
            value if field.literal => value,
            value => format!("\"{value}\""),
        });
        each.take(5).collect::<Vec<_>>().join(", ")
    };
    let what = format!("{} {}", name.0, name.1);
    let what = what.trim_end();
    match (planned.get(name).map(spell), actual.get(name).map(spell)) {
        (Some(planned), Some(actual)) if planned == actual => {
            format!("{what} differs from the plan's in a part that is not shown")
        }
        (Some(planned), Some(actual)) => format!("{what} is {actual}, and the plan has {planned}"),
        (Some(planned), None) => format!("{what} is missing, and the plan has {planned}"),
        (None, actual) => format!("{what} is {}, and the plan has none", actual.unwrap_or_default()),
    }
}
