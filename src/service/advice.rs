//! What an agent should do about a write, in words that hold no text of a page.

use std::time::SystemTime;

use crate::model::{Reason, State, Write, timestamp};

/// Whether an agent that drives a browser must be told of this write, since the page may not show what
/// happened to it.
pub fn needs_a_notice(write: &Write) -> bool {
    let went_unasked = matches!(write.state, State::Sending | State::Sent) && write.approver.is_none();
    write.is_work() && write.call.is_none() && !write.is_background() && !went_unasked
}

/// What to do about a write.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    GoOn,
    Wait,
    Repeat,
    TellUser,
}

pub fn advice(write: &Write) -> (Next, String) {
    let has_lapsed = write.expires.as_ref().is_some_and(|expires| *expires <= timestamp(SystemTime::now()));
    let (next, words) = match (write.state, write.reason) {
        (State::Staged, _) => {
            (Next::GoOn, "It is kept, and a person decides on the whole job at its end. Don't repeat it.")
        }
        _ if write.simulated => {
            (Next::GoOn, "It was not sent, and its answer was made up. Go on as if it had succeeded.")
        }
        (State::Sent, _) => {
            let answer = write.status.map(|status| format!(", which answered {status}")).unwrap_or_default();
            return (
                Next::GoOn,
                format!("It reached the site{answer}. Don't repeat it unless the site refused it."),
            );
        }
        (State::Replayed, _) => (Next::GoOn, "The same call had run already. Don't repeat it."),
        (_, Reason::Retried) => (Next::GoOn, "A later write stands for it."),
        (_, Reason::RetryGone) => (Next::GoOn, "Its first try stands for it. Don't repeat it."),
        (State::Held, _) => (Next::Wait, "Wait, and don't click again or leave the page."),
        (State::Abandoned, _) if write.is_pending() => {
            (Next::Wait, "Not sent, but a person may still approve it. Don't repeat it yet.")
        }
        (State::Approved, Reason::ApprovedForRetry) if has_lapsed => {
            (Next::TellUser, "Not sent, and its approval has run out. Ask the user before you try again.")
        }
        (State::Approved, Reason::ApprovedForRetry) => {
            (Next::Repeat, "Approved, but not sent. Do the same action once more, with the same values.")
        }
        (State::Approved | State::Sending, _) => (Next::Wait, "It is on its way. Don't click again."),
        (State::Unknown, _) | (_, Reason::DuplicateOfUnknown) => (
            Next::TellUser,
            "It may have taken effect. Don't repeat it: look at the site, and tell the user.",
        ),
        (State::Blocked, Reason::Rehearse) => (
            Next::TellUser,
            "Not sent, whatever the page shows. Don't retry; tell the user what it would have done.",
        ),
        (State::Blocked | State::Denied, _) => {
            (Next::TellUser, "Not sent. Don't retry or look for another way; tell the user.")
        }
        (State::Expired | State::Abandoned | State::NotSent, _) => {
            (Next::TellUser, "Not sent, so nothing has changed. Ask the user before you try again.")
        }
        (State::Resolved, _) if write.applied == Some(true) => {
            (Next::GoOn, "It took effect. Don't repeat it.")
        }
        (State::Resolved, _) => {
            (Next::TellUser, "It did not take effect. Ask the user before you try again.")
        }
        (State::Unseen, _) => {
            (Next::TellUser, "It may have reached the site unchecked. Stop, and tell the user.")
        }
    };
    (next, words.into())
}
