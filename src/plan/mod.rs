//! A rehearsal's report as a plan: the writes in it are the commit points of a later run.

mod allocated;
mod compare;
mod file;
mod index;
mod learn;
mod links;
mod long;
mod parts;
mod vary;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

#[cfg(fuzzing)]
pub use self::parts::differing_parts;
pub use self::{
    compare::Actual,
    file::rewrite,
    learn::{Learnt, learn},
};
use self::{compare::Comparison, index::Index, vary::Bindings};
use crate::{
    model::{MadeUpId, Planned, PointState, Reason, State, Write},
    report::Report,
    simulate::RealId,
};

/// How many points a write that is not planned is compared with, to find the nearest.
const MAX_NEIGHBOURS: usize = 64;
/// How many used points are still offered to the ledger, which knows if one has been given back.
const MAX_USED: usize = 8;

/// The writes of the work that are still to be sent. What a person or a rule refused is not among them.
pub fn points(report: &Report) -> Vec<Write> {
    let earlier = report.commit.iter().flat_map(|commit| &commit.points);
    let mut points: Vec<_> = earlier
        .filter(|point| point.state == PointState::NotReached)
        .map(|point| point.planned.clone())
        .collect();
    report.writes.for_each(|write| points.extend(is_a_point(&write).then_some(write)));
    points
}

fn is_a_point(write: &Write) -> bool {
    use Reason::*;
    // A repeat of a point that has been used must not become a new point.
    let is_a_repeat = write.point().is_some()
        || write.retry_of.is_some()
        || matches!(write.reason, Retried | DuplicateOfUnknown);
    let is_forbidden = matches!(
        write.reason,
        DenyRule | HostNotAllowed | HostMismatch | NotProxied | AddressRefused | NoPermit | TooLarge
    );
    write.is_work() && was_held_back(write) && !is_a_repeat && !is_forbidden
}

fn was_held_back(write: &Write) -> bool {
    matches!(write.state, State::Blocked | State::Expired | State::Abandoned | State::NotSent)
}

/// The points that the runs behind a report have used.
pub fn spent_points(report: &Report) -> Vec<Write> {
    let Some(commit) = &report.commit else { return Vec::new() };
    let used = commit.points.iter().filter(|point| point.state != PointState::NotReached);
    commit.spent.iter().chain(used.map(|point| &point.planned)).cloned().collect()
}

/// The points of one session, ready to be matched.
pub struct Plan {
    points: Arc<[Write]>,
    spent: Arc<[Write]>,
    index: Index,
    /// The ids of the spent points that the ledger does not have as used. None may be offered to it.
    withheld: BTreeSet<String>,
    /// For each point, the made-up ids from its answer that later points need.
    sources: HashMap<String, Vec<MadeUpId>>,
    progress: Mutex<Progress>,
}

struct Progress {
    is_used: Vec<bool>,
    bindings: Bindings,
    /// The real id for each made-up id, once the site has given it.
    real: HashMap<String, RealId>,
}

/// The points that a write matches, each with the ids that it would bind.
#[derive(Default)]
pub struct Matches(Vec<(usize, Bindings)>);

impl Plan {
    /// `used` are the ids that the ledger has as used.
    pub fn new(points: Arc<[Write]>, spent: Arc<[Write]>, used: &BTreeSet<String>) -> Self {
        let is_used =
            points.iter().map(|point| used.contains(&point.id)).chain(spent.iter().map(|_| true)).collect();
        Self {
            index: Index::of(points.iter().chain(spent.iter())),
            withheld: spent.iter().map(|point| point.id.clone()).filter(|id| !used.contains(id)).collect(),
            sources: links::sources(points.iter()),
            progress: Mutex::new(Progress { is_used, bindings: Bindings::default(), real: HashMap::new() }),
            points,
            spent,
        }
    }

    fn point(&self, number: usize) -> &Write {
        self.points.get(number).unwrap_or_else(|| &self.spent[number - self.points.len()])
    }

    /// Finds up to `wanted` unused points that a write matches, and says how it differs from the plan if
    /// there are none. `wanted` is the number of writes under way, since each of those may take a point
    /// first.
    pub fn compare(&self, actual: &Actual, wanted: usize) -> (Matches, Planned) {
        let progress = self.progress.lock();
        let compare =
            |number| (number, Comparison::of(actual, self.point(number), &progress.bindings, &progress.real));
        let find = |numbers: &mut dyn Iterator<Item = usize>, most| {
            let equal = numbers.map(compare).filter(|(_, comparison)| comparison.differences.is_empty());
            Vec::from_iter(equal.take(most).map(|(number, comparison)| (number, comparison.bindings)))
        };
        let is_unused = |number: &usize| !progress.is_used[*number];
        let candidates = self.index.candidates(actual);
        let mut matches = find(&mut candidates.clone().filter(is_unused), wanted);
        if matches.is_empty() {
            // A rule that is newer than the plan may let more vary than the index knows.
            let alike = self.index.neighbours(actual).filter(|_| !actual.shape.vary.is_empty());
            matches = find(&mut alike.filter(is_unused), wanted);
        }
        if matches.is_empty() {
            matches = find(&mut candidates.rev().filter(|number| !is_unused(number)), MAX_USED);
        }
        if let Some((number, _)) = matches.first() {
            let point = Some(self.point(*number).id.clone());
            let planned = Planned { point, differences: Vec::new(), remedies: Vec::new(), is_claimed: false };
            return (Matches(matches), planned);
        }
        let neighbours = || self.index.neighbours(actual);
        let unused_first =
            neighbours().filter(is_unused).take(MAX_NEIGHBOURS).chain(neighbours().take(MAX_NEIGHBOURS));
        let nearest = unused_first.map(compare).min_by_key(|(_, comparison)| comparison.differences.len());
        let (point, comparison) = nearest.map_or((None, Comparison::with_nothing()), |(number, it)| {
            (Some(self.point(number).id.clone()), it)
        });
        let (differences, remedies) =
            comparison.differences.into_iter().map(|(text, remedy)| (text, remedy.into())).unzip();
        (Matches(matches), Planned { point, differences, remedies, is_claimed: false })
    }

    /// The ids of the points that the ledger may be asked for, in the plan's order.
    pub fn ids(&self, matches: &Matches) -> Vec<String> {
        let ids = matches.0.iter().map(|(number, _)| &self.point(*number).id);
        ids.filter(|id| !self.withheld.contains(*id)).cloned().collect()
    }

    /// The made-up ids from this point's answer that later points hold.
    pub fn ids_from(&self, point: &str) -> Option<Vec<MadeUpId>> {
        self.sources.get(point).cloned()
    }

    pub fn note_real(&self, made_up: &str, real: RealId) {
        self.progress.lock().real.insert(made_up.into(), real);
    }

    /// The ledger has given a write this point, so its ids hold for the rest of the session.
    pub fn note_used(&self, matches: Matches, id: &str) {
        if let Some((number, bindings)) =
            matches.0.into_iter().find(|(number, _)| self.point(*number).id == id)
        {
            let mut progress = self.progress.lock();
            progress.is_used[number] = true;
            progress.bindings.extend(bindings);
        }
    }
}
