//! Reads a session's writes back for its report, including those that the ledger could not take.

use super::Gate;
use crate::{
    ledger,
    model::Write,
    report::{Report, ReportBuilder},
};

impl Gate {
    pub async fn report(&self) -> Report {
        let add = |report: &mut ReportBuilder, write| report.add(&write);
        let report = self.fold_writes(0, ReportBuilder::default, add).await.unwrap_or_else(|error| {
            self.session.note_gap(&format!("this report lacks the recorded writes, because {error}"));
            let mut report = ReportBuilder::default();
            self.unrecorded().iter().rev().for_each(|write| report.add(write));
            report
        });
        report.finish(self.session.record())
    }

    /// Gives `add` the writes that have changed since event `after`, and all that the ledger could
    /// not take, in order of arrival. While a shared ledger is down, they come from this gate's own copy.
    pub async fn fold_writes<T: Send + 'static>(
        &self,
        after: u64,
        start: impl Fn() -> T,
        add: fn(&mut T, Write),
    ) -> Result<T, ledger::Error> {
        let (unrecorded, session) = (self.unrecorded(), &self.session.id);
        let start = || Merge {
            into: start(),
            add,
            remaining: unrecorded.clone(),
            unrecorded_ids: unrecorded.iter().map(|write| write.id.clone()).collect(),
        };
        let merge = match self.ledger.fold_writes(session, after, start(), Merge::add_recorded).await {
            Ok(merge) => merge,
            Err(error) => {
                self.ledger.fold_own_copy(session, after, start(), Merge::add_recorded).await.ok_or(error)?
            }
        };
        Ok(merge.finish())
    }
}

/// Merges the unrecorded writes, by time, into those that the ledger gives.
struct Merge<T> {
    into: T,
    add: fn(&mut T, Write),
    /// The unrecorded writes that have not been added yet, the latest first.
    remaining: Vec<Write>,
    /// The ledger's rows for these writes are out of date, so they are left out.
    unrecorded_ids: Vec<String>,
}

impl<T> Merge<T> {
    fn add_recorded(&mut self, write: Write) {
        while let Some(earlier) = self.remaining.pop_if(|earlier| earlier.time <= write.time) {
            (self.add)(&mut self.into, earlier);
        }
        if !self.unrecorded_ids.contains(&write.id) {
            (self.add)(&mut self.into, write);
        }
    }

    fn finish(self) -> T {
        let Self { mut into, add, remaining, .. } = self;
        remaining.into_iter().rev().for_each(|write| add(&mut into, write));
        into
    }
}
