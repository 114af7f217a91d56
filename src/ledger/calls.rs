//! The claims of tool calls, by which a later equal call finds the first and its result.

use std::time::{Duration, SystemTime};

use super::{
    Error, Ledger,
    row::{Row, params},
    tx::Tx,
};
use crate::model::{Change, Reason, State, Write, from_now, timestamp};

/// How long a result is kept after its replay window, for duplicates that were already waiting for it.
const GRACE: Duration = Duration::from_secs(30);

/// Identifies a tool call. It holds only digests.
#[derive(Clone)]
pub struct Claim {
    /// Equal for duplicates.
    pub key: String,
    /// Equal for the calls of one caller's session.
    pub scope: String,
    /// The resources that the call may change. Two overlap if one is a prefix of the other.
    pub resources: Vec<String>,
    pub window: Duration,
    pub replays: bool,
    /// Whether it may be made again at once after its tool has reported an error.
    pub retries_errors: bool,
}

impl Ledger {
    /// Queued at once, so that it is durable by the time the call's outcome is.
    pub fn keep_result(&self, id: &str, sealed: String) {
        let id = id.to_owned();
        drop(self.transact(async move |tx| {
            tx.execute("UPDATE calls SET result = $1 WHERE write_id = $2", params![sealed, id])
        }));
    }

    pub async fn result_of(&self, id: &str) -> Result<Option<String>, Error> {
        let (sql, id) =
            ("SELECT result FROM calls WHERE write_id = $1 AND result IS NOT NULL", id.to_owned());
        self.read(async move |tx| Ok(tx.column(sql, params![id]).await?.pop())).await
    }

    /// Ends expired holds and approvals of tool calls, and deletes expired results.
    pub async fn sweep_calls(&self) -> Result<(), Error> {
        let overdue = "SELECT json FROM writes WHERE expires <= $1 AND state IN ('held', 'approved')
                       AND id IN (SELECT write_id FROM calls WHERE until IS NULL)";
        let times = [SystemTime::now(), SystemTime::now() - GRACE];
        let is_due = self.read(async move |tx| {
            let [now, past] = times.map(timestamp);
            let spent =
                tx.exists("SELECT write_id FROM calls WHERE until <= $1 LIMIT 1", params![past]).await?;
            Ok(spent || tx.exists(overdue, params![now]).await?)
        });
        if !is_due.await? {
            return Ok(());
        }
        self.transact(async move |tx| {
            let [now, past] = times.map(timestamp);
            for write in tx.all(&tx.locking(overdue), params![now]).await? {
                tx.advance(write, Change::new(State::Expired, Reason::AskTimeout)).await?;
            }
            tx.execute("DELETE FROM calls WHERE until <= $1", params![past])
        })
        .await
    }
}

impl Tx<'_> {
    /// The call that holds this key: one that is open, or has ended within its window.
    pub async fn claimant(&self, key: &str, now: &str) -> Result<Option<Write>, Error> {
        let sql = "SELECT json FROM writes WHERE id IN (SELECT write_id FROM calls WHERE claim = $1 AND (until IS NULL OR until > $2))";
        Ok(self.all(&self.locking(sql), params![key, now]).await?.pop())
    }

    /// A unique index allows one claim for each key, so the claim of an ended call is released first.
    pub fn claim(&self, id: &str, claim: &Claim) -> Result<(), Error> {
        let sql = "UPDATE calls SET claim = NULL WHERE claim = $1
                   AND (until IS NOT NULL OR EXISTS (SELECT id FROM writes WHERE id = write_id AND state = 'unknown'))";
        self.execute(sql, params![claim.key])?;
        let sql =
            "INSERT INTO calls (write_id, claim, scope, resources, seconds) VALUES ($1, $2, $3, $4, $5)";
        let (resources, seconds) =
            (serde_json::to_string(&claim.resources)?, claim.window.as_secs().cast_signed());
        self.execute(sql, params![id, claim.key, claim.scope, resources, seconds])
    }

    /// Keeps a call's claim in step with its state.
    pub(super) async fn follow_call(&self, write: &Write) -> Result<(), Error> {
        let sql = "SELECT scope, resources, seconds FROM calls WHERE write_id = $1";
        let found =
            self.rows(sql, params![write.id], |row| Ok((Reach::of(row)?, row.get::<i64>(2)?))).await?.pop();
        let Some((reach, seconds)) = found else { return Ok(()) };
        if matches!(write.state, State::Sent | State::Unknown) {
            self.end_replays(&reach).await?;
        }
        if write.state == State::Sent && write.call.as_ref().is_some_and(|call| !call.read_only_hint) {
            self.free_failed_calls(&reach).await?;
        }
        // The caller received the error, so an equal call from another session is not a retry of this one.
        if write.reason == Reason::ToolError {
            self.execute("UPDATE writes SET place = NULL, head = NULL WHERE id = $1", params![write.id])?;
        }
        match (write.state, write.applied) {
            (State::Sent | State::Denied, _) | (State::Resolved, Some(true)) => {
                let until = from_now(Duration::from_secs(seconds.cast_unsigned()));
                self.execute("UPDATE calls SET until = $1 WHERE write_id = $2", params![until, write.id])
            }
            (State::Held | State::Approved | State::Sending | State::Unknown, _) => Ok(()),
            _ => self.execute("DELETE FROM calls WHERE write_id = $1", params![write.id]),
        }
    }

    /// Stops replaying the calls that `later` may have undone, so that they run again if they are repeated.
    async fn end_replays(&self, later: &Reach) -> Result<(), Error> {
        let sql = "SELECT c.scope, c.resources, c.write_id FROM calls c JOIN writes w ON w.id = c.write_id
                   WHERE c.until > $1 AND c.claim IS NOT NULL AND w.state <> 'denied'";
        let now = timestamp(SystemTime::now());
        let replayed =
            self.rows(sql, params![now], |row| Ok((Reach::of(row)?, row.get::<String>(2)?))).await?;
        replayed.iter().filter(|(earlier, _)| earlier.meets(later)).try_for_each(|(_, id)| self.release(id))
    }

    /// Lets the calls whose tools reported an error be made again, since `later` may have mended its cause.
    async fn free_failed_calls(&self, later: &Reach) -> Result<(), Error> {
        let sql = "SELECT c.scope, c.resources, w.json FROM calls c JOIN writes w ON w.id = c.write_id
                   WHERE c.until IS NULL AND c.claim IS NOT NULL AND w.state = 'unknown' AND w.head IS NULL";
        let one = |row: &Row| Ok((Reach::of(row)?, row.json::<Write>(2)?));
        for (earlier, write) in self.rows(sql, &[], one).await? {
            if write.reason == Reason::ToolError && (earlier.scope == later.scope || earlier.meets(later)) {
                self.release(&write.id)?;
            }
        }
        Ok(())
    }

    fn release(&self, id: &str) -> Result<(), Error> {
        self.execute("UPDATE calls SET claim = NULL WHERE write_id = $1", params![id])
    }
}

/// What a call may have changed.
struct Reach {
    scope: String,
    resources: Vec<String>,
}

impl Reach {
    fn of(row: &Row) -> Result<Self, Error> {
        Ok(Self { scope: row.get(0)?, resources: row.json(1)? })
    }

    fn meets(&self, other: &Self) -> bool {
        if self.resources.is_empty() || other.resources.is_empty() {
            return self.scope == other.scope;
        }
        let overlaps = |a: &String| other.resources.iter().any(|b| a.starts_with(b) || b.starts_with(a));
        self.resources.iter().any(overlaps)
    }
}
