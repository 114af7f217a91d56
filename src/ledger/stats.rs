//! What this process has committed, as counts and as lines of its log. Neither ever holds a URL.

use std::collections::HashMap;

use crate::model::{Channel, Reason, State, Write};

type Labels = (Channel, State, Reason);

#[derive(Clone, Default)]
pub struct Stats {
    pub commits: u64,
    pub failures: u64,
    is_down: bool,
    pub events: HashMap<Labels, u64>,
}

/// A change of a write's state.
pub(super) struct Event {
    write: String,
    session: String,
    labels: Labels,
}

impl Event {
    pub fn of(write: &Write) -> Self {
        Self {
            write: write.id.clone(),
            session: write.session.clone(),
            labels: (write.channel, write.state, write.reason),
        }
    }
}

impl Stats {
    pub(super) fn add_commit(&mut self, commit: Result<Vec<Event>, &super::Error>) {
        match (&commit, std::mem::replace(&mut self.is_down, commit.is_err())) {
            (Err(error), false) => tracing::warn!("{error}; nothing is sent until it is back"),
            (Ok(_), true) => tracing::warn!("the ledger is back"),
            _ => {}
        }
        let Ok(events) = commit else { return self.failures += 1 };
        self.commits += 1;
        for Event { write, session, labels: labels @ (channel, state, reason) } in events {
            tracing::info!(id = write, session, %channel, %state, %reason, "write");
            *self.events.entry(labels).or_default() += 1;
        }
    }
}
