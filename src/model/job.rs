//! Writes that belong together: the ids that link them, and what became of a staged job.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reason, State, Write};

/// An id that the gate made up for its answer to a write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MadeUpId {
    pub id: String,
    /// Where it stood in that answer, and so where the real one is sought. Each is a JSON pointer or a
    /// header's name. If the id was only part of the value, a space and the text round `{id}` follow.
    pub at: Vec<String>,
}

/// A made-up id that a write holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Need {
    pub id: String,
    /// The write whose answer gave it.
    pub from: String,
    /// The fields, query names and headers that hold it; `:path` is the path.
    pub places: Vec<String>,
}

/// What became of a session's staged writes. Each list holds their ids, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    /// Whether each was sent, and accepted by its site.
    pub complete: bool,
    pub applied: Vec<String>,
    /// Those that left, and were refused or got no answer.
    pub failed: Vec<String>,
    /// Those that were not sent, and will not be.
    pub not_applied: Vec<String>,
    pub waiting: Vec<String>,
    /// Of documents that had changed on the site.
    pub warnings: Vec<String>,
    /// The real id for each made-up one that the rest of a stopped job held.
    pub real_ids: BTreeMap<String, String>,
    /// How to go on, in words.
    pub next: String,
}

impl Write {
    /// Whether it was staged, and has not come to its end.
    pub fn is_an_open_step(&self) -> bool {
        self.staged && matches!(self.state, State::Staged | State::Approved | State::Sending)
    }

    /// Whether it was sent, and its site's answer says that it failed.
    pub fn was_refused(&self) -> bool {
        self.reason == Reason::SiteRefused
    }

    /// For a list, which may hold thousands of staged writes.
    pub fn abridged(mut self) -> Self {
        if self.staged {
            self.request.shorten_text();
        }
        self
    }
}
