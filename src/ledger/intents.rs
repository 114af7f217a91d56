//! The one transaction in which a write gets leave to go, or is held or refused.
//!
//! Gates never talk to each other. An approval is a conditional update and a claim is a unique index,
//! so of any two that race, one wins.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use super::{Claim, Error, Ledger, database::params, store::Tx};
use crate::model::{Change, Channel, Planned, Reason, State, Write, timestamp};

/// How long a write whose client has gone may be approved, and how long such an approval lasts.
const RETRY_WINDOW: Duration = Duration::from_secs(600);

/// How many writes of one session may wait for a person.
pub const MAX_HOLDS: usize = 100;

/// What the ledger must know to admit a write.
#[derive(Clone)]
pub struct Entry {
    /// Its place in its session.
    pub arrival: u64,
    pub need: Need,
    /// Whether it is to be recorded if it is blocked.
    pub has_room: bool,
    /// Of a tool call.
    pub claim: Option<Claim>,
}

/// What a write needs before it may go.
#[derive(Clone)]
pub enum Need {
    Nothing,
    /// An approval: one given to its abandoned duplicate, or one of these commit points. With neither
    /// it is held for `hold`, or blocked if that is `None`.
    Approval {
        points: Vec<String>,
        hold: Option<Duration>,
        /// The judge's word, which counts only where no person has been asked about a duplicate.
        is_cleared: bool,
    },
}

pub enum Review {
    Approve,
    Deny,
    Resolve { applied: bool },
}

pub(super) fn from_now(span: Duration) -> Option<String> {
    Some(timestamp(SystemTime::now() + span))
}

impl Ledger {
    /// Returns a write as sending, held, blocked or replayed, and records it so.
    pub async fn admit(&self, mut write: Write, entry: Entry) -> Result<Write, Error> {
        self.transact(move |tx| {
            tx.check_alive()?;
            if let Some(claim) = &entry.claim
                && let Some(settled) = tx.meet_duplicate(&mut write, claim, &entry)?
            {
                return Ok(settled);
            }
            let keys = Keys::of(&write);
            if write.state != State::Sending {
                // Its duplicate has settled it.
            } else if let Some(unknown) = tx.unknown_duplicate(&write, &keys)? {
                write.refuse_as_duplicate_of(unknown);
            } else if let Need::Approval { points, hold, is_cleared } = &entry.need {
                match entry.claim {
                    _ if *is_cleared && !tx.has_asked_about(&write, &keys)? => write.reason = Reason::Judge,
                    Some(_) => tx.hold_call(&mut write, *hold)?,
                    None => tx.seek_approval(&mut write, &keys, points, *hold)?,
                }
                tx.use_up_point(&mut write)?;
            }
            if entry.has_room || write.state != State::Blocked {
                tx.insert(&mut write, entry.arrival, &keys)?;
            }
            if let (Some(claim), State::Sending | State::Held) = (&entry.claim, write.state) {
                tx.claim(&write.id, claim)?;
            }
            Ok(write)
        })
        .await
    }

    /// Whether a write to the same URL has an unknown outcome, so that this one must be seen whole.
    pub async fn has_unknown_at(&self, place: String) -> Result<bool, Error> {
        let sql = "SELECT json FROM writes WHERE state = 'unknown' AND place = ? LIMIT 1";
        self.read(move |tx| tx.exists(sql, params![place])).await
    }

    /// An approver's word on one write.
    pub async fn rule(&self, id: String, review: Review, approver: String) -> Result<Write, Error> {
        self.transact(move |tx| {
            let write = tx.write(&id)?;
            let change = match review {
                Review::Resolve { applied } => {
                    Change { applied: Some(applied), ..Change::new(State::Resolved, Reason::Resolved) }
                }
                Review::Deny => Change::new(State::Denied, Reason::Denied),
                Review::Approve if write.state == State::Held && write.channel != Channel::Tool => {
                    Change::new(State::Approved, Reason::Approved)
                }
                Review::Approve => Change::for_retry(State::Approved),
            };
            match (write.state, change.state) {
                (State::Held | State::Abandoned, State::Approved | State::Denied) if !write.is_pending() => {
                    Err(Error::TooLate(id))
                }
                // An approval for a retry can be taken back until it is used.
                (State::Approved, State::Denied) if write.reason == Reason::ApprovedForRetry => {
                    tx.advance(write, change.by(approver))
                }
                (State::Held | State::Abandoned, State::Approved | State::Denied)
                | (State::Unknown, State::Resolved) => tx.advance(write, change.by(approver)),
                (state, wanted) => Err(Error::WrongState { id, state, wanted }),
            }
        })
        .await
    }

    /// The owner's step with a write that it holds. `next` gets its state as it is in the ledger, and
    /// may leave it so.
    pub fn release<F>(&self, id: &str, next: F) -> impl Future<Output = Result<Write, Error>> + use<F>
    where
        F: FnOnce(&Write) -> Option<Change> + Send + 'static,
    {
        let id = id.to_owned();
        self.transact(move |tx| {
            let write = tx.write(&id)?;
            match next(&write) {
                Some(change) => tx.advance(write, change),
                None => Ok(write),
            }
        })
    }

    /// The writes that wait for an approver, oldest first.
    pub async fn pending(&self) -> Result<Vec<Write>, Error> {
        let sql =
            "SELECT json FROM writes WHERE expires > ? AND state IN ('held', 'abandoned') ORDER BY rowid";
        self.read(move |tx| tx.all(sql, params![timestamp(SystemTime::now())])).await
    }

    pub async fn unknown(&self) -> Result<Vec<Write>, Error> {
        self.read(|tx| {
            tx.all("SELECT json FROM writes WHERE state = 'unknown' ORDER BY rowid LIMIT 1000", &[])
        })
        .await
    }

    /// Those of `points` that a write has used.
    pub async fn used(&self, points: Vec<String>) -> Result<BTreeSet<String>, Error> {
        self.read(|tx| {
            let each = points.into_iter().map(|point| {
                tx.rows("SELECT point FROM claims WHERE point = ?", params![point], |row| {
                    row.get::<String>(0)
                })
            });
            Ok(each.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
        })
        .await
    }
}

impl Change {
    /// For a write whose client has gone: `Abandoned`, or `Approved` for its next duplicate.
    pub fn for_retry(state: State) -> Self {
        let reason = if state == State::Approved { Reason::ApprovedForRetry } else { Reason::ClientGone };
        Self { expires: from_now(RETRY_WINDOW), ..Self::new(state, reason) }
    }

    /// What becomes of a write in the hands of a gate that will never send it.
    pub fn on_letting_go(write: &Write) -> Option<Self> {
        match (write.state, write.reason) {
            // A tool call's client is told to come back, so its hold outlasts the gate.
            _ if write.channel == Channel::Tool => None,
            (State::Held, _) => Some(Self::for_retry(State::Abandoned)),
            (State::Approved, Reason::Approved) => Some(Self::for_retry(State::Approved)),
            _ => None,
        }
    }

    fn by(self, approver: String) -> Self {
        Self { approver: Some(approver), ..self }
    }
}

impl Write {
    pub(super) fn refuse_as_duplicate_of(&mut self, unknown: String) {
        self.apply(Change::new(State::Blocked, Reason::DuplicateOfUnknown));
        (self.detail, self.duplicate_of) =
            (Some(format!("`writegate resolve {unknown}` settles that")), Some(unknown));
    }
}

/// What a write's duplicates are found by.
#[derive(Default)]
pub(super) struct Keys {
    pub place: Option<String>,
    pub fingerprint: Option<String>,
}

impl Keys {
    pub fn of(write: &Write) -> Self {
        Self { place: Some(write.request.place()), fingerprint: write.request.fingerprint() }
    }
}

impl Tx<'_> {
    /// Where either body is not known whole, the same URL is duplicate enough.
    fn unknown_duplicate(&self, write: &Write, keys: &Keys) -> Result<Option<String>, Error> {
        // Opening a socket again repeats nothing.
        if write.channel == Channel::Socket {
            return Ok(None);
        }
        let sql = "SELECT id FROM writes WHERE state = 'unknown' AND place = ?1
                   AND (fingerprint = ?2 OR fingerprint IS NULL OR ?2 IS NULL) LIMIT 1";
        let mut duplicates = self.rows(sql, params![keys.place, keys.fingerprint], |row| row.get(0))?;
        // A retry can come sooner than the reaping that makes a dead gate's writes unknown.
        let sql = "SELECT id FROM writes WHERE state = 'sending' AND place = ?1
                   AND (fingerprint = ?2 OR fingerprint IS NULL OR ?2 IS NULL)
                   AND session IN (SELECT id FROM sessions WHERE instance = ?3 AND state = 'open') LIMIT 1";
        for dead in self.unreaped()? {
            duplicates.extend(self.rows(sql, params![keys.place, keys.fingerprint, dead], |row| row.get(0))?);
        }
        Ok(duplicates.pop())
    }

    /// Whether a duplicate has been put to a person: in this session, or in another where it still waits.
    /// A tool call has met the duplicates that count for it already.
    fn has_asked_about(&self, write: &Write, keys: &Keys) -> Result<bool, Error> {
        let here =
            "SELECT id FROM writes WHERE session = ? AND fingerprint = ? AND state IN ('denied', 'expired')";
        let waiting = "SELECT id FROM writes WHERE expires > ? AND fingerprint = ?";
        let exists = |sql, first: &str| self.exists(sql, params![first, keys.fingerprint]);
        Ok(exists(here, &write.session)?
            || (write.call.is_none() && exists(waiting, &timestamp(SystemTime::now()))?))
    }

    fn seek_approval(
        &self,
        write: &mut Write,
        keys: &Keys,
        points: &[String],
        hold: Option<Duration>,
    ) -> Result<(), Error> {
        let sql = "SELECT json FROM writes WHERE expires > ? AND fingerprint = ? AND state IN ('abandoned', 'approved') ORDER BY rowid";
        let mut duplicates: Vec<Write> =
            self.all(sql, params![timestamp(SystemTime::now()), keys.fingerprint])?;
        duplicates.retain(|duplicate| duplicate.by == write.by && duplicate.channel == write.channel);
        let approved = duplicates.iter().position(|duplicate| duplicate.reason == Reason::ApprovedForRetry);
        if let Some(at) = approved {
            (write.reason, write.approver) = (Reason::Approved, duplicates[at].approver.clone());
        } else if let Some(point) = self.claim_one(points, &write.id)? {
            (write.reason, write.approver) = (Reason::Plan, Some(write.by.clone()));
            write.plan = Some(Planned { point: Some(point), differences: Vec::new(), is_claimed: true });
        } else {
            let change = match hold {
                Some(hold) => Change { expires: from_now(hold), ..Change::new(State::Held, write.reason) },
                None => Change::new(State::Blocked, Reason::NobodyToAsk),
            };
            write.apply(change);
            write.detail = (!points.is_empty()).then(|| "its commit point has been used".into());
        }
        // The new write stands in for its duplicate, so that one action is never approved twice.
        let replaced =
            approved.or_else(|| duplicates.iter().position(|duplicate| duplicate.state == State::Abandoned));
        if let Some(duplicate) =
            replaced.filter(|_| write.state != State::Blocked).map(|at| duplicates.swap_remove(at))
        {
            write.duplicate_of = Some(duplicate.id.clone());
            self.advance(duplicate, Change::new(State::Abandoned, Reason::Retried))?;
        }
        Ok(())
    }

    /// A planned write that leaves by a person's approval uses its point too, or the plan would
    /// send it a second time.
    pub(super) fn use_up_point(&self, write: &mut Write) -> Result<(), Error> {
        let is_unused = |plan: &&mut Planned| plan.differences.is_empty() && !plan.is_claimed;
        if let Some(plan) = write.plan.as_mut().filter(is_unused).filter(|_| write.state == State::Sending) {
            plan.is_claimed = self.claim_one(plan.point.as_slice(), &write.id)?.is_some();
        }
        Ok(())
    }

    fn claim_one(&self, points: &[String], write: &str) -> Result<Option<String>, Error> {
        for point in points {
            if self.execute(
                "INSERT INTO claims (point, write_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
                params![point, write],
            )? == 1
            {
                return Ok(Some(point.clone()));
            }
        }
        Ok(None)
    }

    /// For a write that has waited: a duplicate may have become unknown in the meantime.
    pub(super) fn recheck(&self, write: &Write) -> Result<Option<Change>, Error> {
        let duplicate = self.unknown_duplicate(write, &Keys::of(write))?;
        Ok(duplicate.map(|id| Change {
            detail: Some(format!("`writegate resolve {id}` settles that")),
            ..Change::new(State::NotSent, Reason::DuplicateOfUnknown)
        }))
    }
}
