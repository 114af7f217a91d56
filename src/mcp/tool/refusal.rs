//! What a caller is told of a call that did not run now.

use serde_json::{Value, json};

use crate::model::{Reason, State, Write};

pub struct Refusal {
    /// `None` for a read, which is not recorded.
    pub write: Option<Box<Write>>,
    pub state: State,
    pub reason: Reason,
    why: String,
}

impl Refusal {
    pub(super) fn of(write: Write) -> Self {
        Self { state: write.state, reason: write.reason, why: write.why(), write: Some(Box::new(write)) }
    }

    pub(super) fn unrecorded(reason: Reason, cause: Option<String>) -> Self {
        Self { write: None, state: State::Blocked, reason, why: reason.explain_with(cause.as_deref()) }
    }

    pub fn id(&self) -> Option<&str> {
        self.write.as_ref().map(|write| &*write.id)
    }

    /// The refusal as structured data, so that programs need not parse the message.
    pub fn data(&self) -> Value {
        json!({"id": self.id(), "state": self.state, "reason": self.reason})
    }

    /// For a model: what happened, and what to do next.
    pub fn words(&self) -> String {
        let id = self.id().unwrap_or_default();
        let happened = match self.state {
            State::Unknown => "This call was sent, and its outcome is unknown",
            State::Held => "This call has not run yet",
            State::Replayed => "This call was not run again",
            _ => "This call was not run",
        };
        let next = match (self.state, self.reason) {
            (State::Held, _) => &format!(
                "Ask the user to approve {id}. When they have, make exactly the same call again. Do not try another way."
            ),
            (State::Unknown, Reason::ToolError) => {
                "If the error has a cause that another call can mend, make that call, and then this one again. \
                 Until then, the same call may be refused."
            }
            (State::Unknown, _) => &format!(
                "Do not repeat it: it will be refused. Check whether it took effect, and tell the user, who can settle {id}."
            ),
            (State::Replayed, _) => {
                "It took effect, and its result was not kept. Go on as if it had just succeeded."
            }
            (_, Reason::DuplicateOfUnknown) => {
                "Check whether the earlier call took effect. If it gave an error, mend its cause first; \
                 if not, tell the user."
            }
            (_, Reason::ServerRefused) => "Nothing was changed. Mend the cause, or tell the user.",
            (_, Reason::ToolChanged) => "Nothing was changed. Tell the user, who must approve it anew.",
            (_, Reason::Rehearse) => {
                "Nothing was changed. Tell the user what you would have done, and do not try another way."
            }
            (_, Reason::NoSession) => {
                "Tell the user that the client must send agent-session-id, or the gate be given --session."
            }
            (_, Reason::InexactNumber) => {
                "Nothing was changed. Give the number as a string, if the tool takes one."
            }
            (State::NotSent, _) | (_, Reason::LedgerUnavailable | Reason::TooManyHolds) => {
                "Nothing was changed, so it is safe to make the same call again later."
            }
            _ => "Nothing was changed. Do not repeat it or try another way; tell the user.",
        };
        format!("writegate: {happened}: {}. {next}", self.why)
    }
}
