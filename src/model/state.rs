//! The life of a write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Blocked,
    Held,
    Denied,
    Expired,
    Abandoned,
    Approved,
    Sending,
    Sent,
    NotSent,
    Unknown,
    Resolved,
    /// It was not sent again: an earlier, equal write went through, and stands for it.
    Replayed,
    /// It went round the gate.
    Unseen,
    /// It is kept, to be sent with its job once that is approved.
    Staged,
}

impl State {
    /// The whole state machine. The ledger refuses any other step.
    pub fn may_become(self, next: Self) -> bool {
        use State::*;
        matches!(
            (self, next),
            (Held, Approved | Denied | Expired | Abandoned | NotSent)
                // It stays as it is when its expiry is set anew.
                | (Staged, Approved | Denied | Expired | NotSent | Staged)
                // Both stay as they are when the client goes, or a retry takes the write's place.
                | (Abandoned, Approved | Denied | Abandoned)
                | (Approved, Sending | NotSent | Denied | Approved | Abandoned | Expired)
                | (Sending, Sent | NotSent | Unknown)
                // A wrong outcome can be corrected.
                | (Unknown | Resolved, Resolved)
        )
    }

    /// Whether a write of the work that ends here stops a run.
    pub fn stops_a_run(self) -> bool {
        use State::*;
        matches!(self, Blocked | Denied | Expired | NotSent | Unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;

    #[test]
    fn nothing_leads_back_to_sending() {
        for state in [Blocked, Denied, Expired, Sending, Sent, NotSent, Unknown, Resolved, Replayed, Unseen] {
            for next in [Held, Staged, Approved, Sending] {
                assert!(!state.may_become(next), "{state} may become {next}");
            }
        }
    }
}
