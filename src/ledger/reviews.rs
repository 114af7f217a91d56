//! Approvers' decisions. Transactions are serialised, so only one of two racing decisions wins.

use super::{Error, Ledger, database::params, store::Tx};
use crate::model::{Review, ReviewError, State, Write};

impl Ledger {
    /// Fails unless the write is still in the state in which the approver has `seen` it.
    pub async fn review(
        &self,
        id: String,
        seen: Option<State>,
        review: Review,
        approver: String,
    ) -> Result<Write, Error> {
        self.transact(move |tx| tx.review(id, seen, review, approver)).await
    }

    /// Decides them in one transaction, and gives each abridged. One that can't be decided stops no other.
    pub async fn review_each(
        &self,
        ids: Vec<String>,
        seen: Option<State>,
        review: Review,
        approver: String,
    ) -> Result<Vec<Result<Write, Error>>, Error> {
        self.transact(move |tx| {
            let one = |id| match tx.review(id, seen, review, approver.clone()) {
                Err(error @ Error::Store(_)) => Err(error),
                decided => Ok(decided.map(Write::abridged)),
            };
            ids.into_iter().map(one).collect()
        })
        .await
    }
}

impl Tx<'_> {
    fn review(
        &self,
        id: String,
        seen: Option<State>,
        review: Review,
        approver: String,
    ) -> Result<Write, Error> {
        let write = self.write(&id)?;
        if let Some(seen) = seen.filter(|&seen| seen != write.state) {
            return Err(Error::Changed { id, state: write.state, seen });
        }
        let change = write.reviewed(review, approver).map_err(|error| match error {
            ReviewError::TooLate => Error::TooLate(id),
            ReviewError::WrongState(wanted) => Error::WrongState { id, state: write.state, wanted },
        })?;
        let write = self.advance(write, change)?;
        if write.staged && write.state == State::Denied {
            self.deny_dependants(&write)?;
        }
        // The wrong outcome gave its commit point back.
        if let (Review::Correct { applied: true }, Some(point)) = (review, write.point()) {
            let sql = "INSERT INTO claims (point, write_id) VALUES (?, ?) ON CONFLICT DO NOTHING";
            self.execute(sql, params![point, write.id])?;
        }
        Ok(write)
    }
}
