//! The mark on a write whose client left without its answer, by which any gate knows its retry.
//!
//! It holds while the write is being sent, and for [`ANSWER_WINDOW`] after the site has answered.

use std::time::Duration;

use super::{Error, Ledger, row::params};
use crate::model::{State, from_now};

/// How long an answer waits for the retry of the client that missed it.
pub const ANSWER_WINDOW: Duration = Duration::from_secs(120);

/// Until when the mark holds on a write that comes to this state now.
pub(super) fn until(state: State) -> Option<String> {
    match state {
        // It sorts after every timestamp.
        State::Sending => Some("9999".into()),
        State::Sent => from_now(ANSWER_WINDOW),
        _ => None,
    }
}

impl Ledger {
    /// Queued at once. It does nothing to a write that is neither being sent nor sent.
    pub fn mark_unanswered(&self, id: &str) -> impl Future<Output = Result<(), Error>> + use<> {
        let sql = "UPDATE writes SET unanswered = CASE state WHEN 'sending' THEN $1 WHEN 'sent' THEN $2 END
                   WHERE id = $3";
        let id = id.to_owned();
        self.transact(async move |tx| tx.execute(sql, params![until(State::Sending), until(State::Sent), id]))
    }

    /// Queued at once. If it fails, the mark lapses by itself.
    pub fn mark_answered(&self, id: &str) {
        let (sql, id) = ("UPDATE writes SET unanswered = NULL WHERE id = $1", id.to_owned());
        drop(self.transact(async move |tx| tx.execute(sql, params![id])));
    }
}
