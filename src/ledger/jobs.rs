//! A session's staged writes, which are decided together.

use std::collections::HashSet;

use super::{Error, Ledger, row::params, tx::Tx};
use crate::model::{Change, Reason, Review, State, Write};

/// The ids of a session's staged writes that are still to be sent.
#[derive(Default)]
pub struct JobStanding {
    pub undecided: HashSet<String>,
    pub approved: HashSet<String>,
    /// When the first of the undecided ones expires.
    pub expires: Option<String>,
    /// The number of the latest event of an approved one.
    pub last_approval: u64,
}

impl Ledger {
    pub async fn job_standing(&self, session: &str) -> Result<JobStanding, Error> {
        let session = session.to_owned();
        self.read(async move |tx| {
            let sql =
                "SELECT id, state, expires FROM writes WHERE session = $1 AND state IN ('staged', 'approved')";
            let rows: Vec<(String, String, Option<String>)> =
                tx.rows(sql, params![session], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).await?;
            let mut standing = JobStanding::default();
            for (id, state, expires) in rows {
                if state == "approved" {
                    standing.approved.insert(id);
                } else {
                    standing.undecided.insert(id);
                    standing.expires = standing.expires.into_iter().chain(expires).min();
                }
            }
            if !standing.approved.is_empty() {
                let sql = "SELECT coalesce(max(e.seq), 0) FROM events e JOIN writes w ON w.id = e.write_id
                           WHERE e.session = $1 AND w.state = 'approved' AND w.expires IS NULL";
                let last = tx.column::<i64>(sql, params![session]).await?.pop();
                standing.last_approval = last.unwrap_or(0).cast_unsigned();
            }
            Ok(standing)
        })
        .await
    }

    /// The session's staged writes that nobody has decided, in order, and abridged.
    pub async fn undecided_steps(&self, session: &str) -> Result<Vec<Write>, Error> {
        let session = session.to_owned();
        let sql = "SELECT id FROM writes WHERE session = $1 AND state = 'staged' ORDER BY arrival";
        self.read_in_bulk(async move |tx| tx.abridged(tx.column(sql, params![session]).await?).await).await
    }

    /// Decides all of a session's staged writes in one transaction, so that of two approvers one decides all.
    pub async fn review_job(
        &self,
        session: &str,
        review: Review,
        approver: String,
    ) -> Result<Vec<Write>, Error> {
        let bulk = crate::sys::random::id("b");
        self.change_steps(session, move |write| {
            write.bulk = Some(bulk.clone());
            write.reviewed(review, approver.clone()).ok()
        })
        .await
    }

    /// Makes the change that `choose` gives for each staged write that is still to be sent, in one
    /// transaction. Returns those that changed, in order, and abridged.
    pub async fn change_steps(
        &self,
        session: &str,
        choose: impl Fn(&mut Write) -> Option<Change> + Send + 'static,
    ) -> Result<Vec<Write>, Error> {
        let session = session.to_owned();
        self.transact(async move |tx| {
            let mut changed = Vec::new();
            for id in tx.waiting_in(&session, "%").await? {
                let mut write = tx.write(&id).await?;
                if let Some(change) = choose(&mut write).filter(|_| write.staged) {
                    changed.push(tx.advance(write, change).await?.abridged());
                }
            }
            Ok(changed)
        })
        .await
    }
}

impl Tx<'_> {
    /// The ids of the session's staged and approved writes whose JSON is `like` a pattern, in order.
    pub(super) async fn waiting_in(&self, session: &str, like: &str) -> Result<Vec<String>, Error> {
        let sql =
            "SELECT id FROM writes WHERE session = $1 AND state IN ('staged', 'approved') AND json LIKE $2
                   ORDER BY arrival";
        self.column(&self.locking(sql), params![session, like]).await
    }

    /// The id of an earlier staged write of its session that may be the same.
    pub async fn staged_like(&self, write: &Write) -> Result<Option<String>, Error> {
        let sql =
            "SELECT id FROM writes WHERE session = $1 AND state = 'staged' AND fingerprint = $2 LIMIT 1";
        let repeat = write.repeat_hash().cloned();
        Ok(self.column(sql, params![write.session, repeat]).await?.pop())
    }

    /// A write that holds an id from a denied one could never be sent.
    pub(super) async fn deny_dependants(&self, denied: &Write) -> Result<(), Error> {
        let mut sources = Vec::from_iter((!denied.made_up.is_empty()).then(|| denied.id.clone()));
        while let Some(source) = sources.pop() {
            for id in self.waiting_in(&denied.session, &format!("%{source}%")).await? {
                let write = self.write(&id).await?;
                if write.staged && write.needs.iter().any(|need| need.from == source) {
                    sources.extend((!write.made_up.is_empty()).then_some(id));
                    let change = Change {
                        detail: Some(format!("it needs an id from {source}, which was dropped")),
                        approver: denied.approver.clone(),
                        ..Change::new(State::Denied, Reason::Denied)
                    };
                    self.advance(write, change).await?;
                }
            }
        }
        Ok(())
    }
}
