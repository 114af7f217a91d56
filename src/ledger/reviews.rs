//! Approvers' decisions. A write is locked while it is decided, so only one of two racing decisions wins.

use super::{Error, Ledger, row::params, tx::Tx};
use crate::{
    model::{Review, ReviewError, State, Write},
    sys::random,
};

impl Ledger {
    /// Fails unless the write is still in the state in which the approver has `seen` it.
    pub async fn review(
        &self,
        id: String,
        seen: Option<State>,
        review: Review,
        approver: String,
    ) -> Result<Write, Error> {
        self.transact(async move |tx| tx.review(id.clone(), seen, review, approver.clone(), None).await).await
    }

    /// Decides them in one transaction, and gives each abridged. One that can't be decided stops no other.
    pub async fn review_each(
        &self,
        ids: Vec<String>,
        seen: Option<State>,
        review: Review,
        approver: String,
    ) -> Result<Vec<Result<Write, Error>>, Error> {
        let bulk = (ids.len() > 1).then(|| random::id("b"));
        self.transact(async move |tx| {
            let mut all = Vec::new();
            for id in &ids {
                match tx
                    .all_or_nothing(tx.review(id.clone(), seen, review, approver.clone(), bulk.clone()))
                    .await
                {
                    Err(error @ Error::Store(_)) => return Err(error),
                    decided => all.push(decided.map(Write::abridged)),
                }
            }
            Ok(all)
        })
        .await
    }
}

impl Tx<'_> {
    async fn review(
        &self,
        id: String,
        seen: Option<State>,
        review: Review,
        approver: String,
        bulk: Option<String>,
    ) -> Result<Write, Error> {
        let mut write = self.write(&id).await?;
        if matches!(review, Review::Approve | Review::Deny) {
            write.bulk = bulk;
        }
        if let Some(seen) = seen.filter(|&seen| seen != write.state) {
            return Err(Error::Changed { id, state: write.state, seen });
        }
        let change = write.reviewed(review, approver).map_err(|error| match error {
            ReviewError::TooLate => Error::TooLate(id),
            ReviewError::WrongState(wanted) => Error::WrongState { id, state: write.state, wanted },
        })?;
        let write = self.advance(write, change).await?;
        if write.staged && write.state == State::Denied {
            self.deny_dependants(&write).await?;
        }
        // Resolving it as not applied released its commit point, so the correction claims that again.
        if let (Review::Correct { applied: true }, Some(point)) = (review, write.point()) {
            let sql = "INSERT INTO claims (point, write_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            self.execute(sql, params![point, write.id])?;
        }
        Ok(write)
    }
}
