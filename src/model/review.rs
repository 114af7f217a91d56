//! What an approver may do with a write, and what becomes of one that its gate lets go of.

use std::time::{Duration, SystemTime};

use super::{Change, Reason, State, Write, timestamp};

/// How long a write whose client has gone may be approved, and how long such an approval lasts.
const RETRY_WINDOW: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub enum Review {
    Approve,
    Deny,
    Resolve {
        applied: bool,
    },
    /// Changes the outcome of a write that was resolved wrongly.
    Correct {
        applied: bool,
    },
}

pub enum ReviewError {
    TooLate,
    /// The state that the review would have led to.
    WrongState(State),
}

pub fn from_now(span: Duration) -> Option<String> {
    Some(timestamp(SystemTime::now() + span))
}

impl Write {
    /// Whether it is held while its client waits on the connection. The other kind of hold tells the
    /// client to make the write again.
    pub fn is_held_on_its_connection(&self) -> bool {
        self.state == State::Held && self.reason != Reason::ApprovalRequired
    }

    pub fn reviewed(&self, review: Review, approver: String) -> Result<Change, ReviewError> {
        let change = match review {
            Review::Resolve { applied } => {
                Change { applied: Some(applied), ..Change::new(State::Resolved, Reason::Resolved) }
            }
            Review::Correct { applied } => Change {
                applied: Some(applied),
                detail: Some(format!("this corrects {}", self.approver.as_deref().unwrap_or("an approver"))),
                ..Change::new(State::Resolved, Reason::Resolved)
            },
            Review::Deny => Change::new(State::Denied, Reason::Denied),
            Review::Approve if self.is_held_on_its_connection() || self.staged => {
                Change::new(State::Approved, Reason::Approved)
            }
            Review::Approve => for_retry(State::Approved, Reason::ApprovedForRetry),
        };
        use State::{Abandoned, Approved, Denied, Held, Resolved, Staged, Unknown};
        match (self.state, change.state) {
            (Resolved, Resolved)
                if matches!(review, Review::Correct { .. }) && self.applied != change.applied => {}
            (Held | Abandoned | Staged, Approved | Denied) if !self.is_pending() => {
                return Err(ReviewError::TooLate);
            }
            (Held | Abandoned | Staged, Approved | Denied) | (Unknown, Resolved) => {}
            // An approval for a retry, or of a staged write, can be taken back until it is used.
            (Approved, Denied) if self.reason == Reason::ApprovedForRetry || self.staged => {}
            (_, wanted) => return Err(ReviewError::WrongState(wanted)),
        }
        Ok(Change { approver: Some(approver), ..change })
    }

    /// What becomes of a waiting write when its client or its gate has gone.
    pub fn abandoned(&self) -> Option<Change> {
        match (self.state, self.reason) {
            _ if self.is_held_on_its_connection() => Some(for_retry(State::Abandoned, Reason::ClientGone)),
            (State::Approved, Reason::Approved) => Some(for_retry(State::Approved, Reason::ApprovedForRetry)),
            _ => None,
        }
    }
}

fn for_retry(state: State, reason: Reason) -> Change {
    Change { expires: from_now(RETRY_WINDOW), ..Change::new(state, reason) }
}
