//! The record of sessions and writes, which all gates of a home, or of a fleet, share.

mod calls;
mod copy;
mod history;
mod instances;
mod jobs;
mod lookup;
mod mirror;
mod postgres;
pub mod receipt;
mod receipts;
mod registry;
mod reviews;
mod row;
mod search_index;
mod sqlite;
mod stats;
mod store;
mod tools;
mod tx;
mod unanswered;
mod writes;

pub use self::{
    calls::Claim,
    history::{Found, Search},
    instances::Instance,
    jobs::JobStanding,
    lookup::Alike,
    receipts::Pruned,
    registry::Grant,
    stats::Stats,
    store::Ledger,
    tx::Tx,
    unanswered::ANSWER_WINDOW,
    writes::Completed,
};
use crate::model::State;

/// Each database has a script that upgrades it to each format.
const FORMAT: u32 = 4;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the ledger failed: {0}")]
    Store(String),
    /// The database works, and can't take or give one row.
    #[error("the ledger failed on one record: {0}")]
    Row(String),
    #[error(
        "{path} has format {found}, from a newer writegate; this one reads format {known}. It was left as it is"
    )]
    TooNew { path: String, found: u32, known: u32 },
    #[error("WRITEGATE_LEDGER: {0}")]
    BadUrl(String),
    #[error("nothing was copied: {0}")]
    NotCopied(&'static str),
    #[error("there is no write {0:?}")]
    NoSuchWrite(String),
    #[error(
        "write {0} no longer waits: it has expired, or was made again; `writegate pending` shows those that do"
    )]
    TooLate(String),
    #[error("write {id} is {state}, so it can't become {wanted}{}", how_to_correct(*state, *wanted))]
    WrongState { id: String, state: State, wanted: State },
    #[error("write {id} is {state} now, and the answer was given for it as {seen}, so nothing was done")]
    Changed { id: String, state: State, seen: State },
}

fn how_to_correct(state: State, wanted: State) -> &'static str {
    if (state, wanted) == (State::Resolved, State::Resolved) {
        "; `writegate resolve --correct` gives it the other outcome"
    } else {
        ""
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Row(error.to_string())
    }
}

macro_rules! store_errors {
    ($($source:ty),+) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Store(error.to_string())
            }
        }
    )+};
}

store_errors!(
    rusqlite::Error,
    std::io::Error,
    crate::sys::home::Error,
    crate::ledger::receipt::Error,
    tokio::task::JoinError
);
