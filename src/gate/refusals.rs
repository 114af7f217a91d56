//! Tells a client's retry of a refused write from a second write that is meant, so that a plan has
//! one point for all the tries.

use std::{collections::HashMap, sync::atomic::Ordering::Relaxed};

use http::HeaderName;
use parking_lot::Mutex;

use super::Gate;
use crate::model::{Action, Write};

/// The latest refused write of the work for each `head`. Only writes that are kept are noted.
#[derive(Default)]
pub(super) struct Refusals(Mutex<HashMap<String, Refusal>>);

struct Refusal {
    id: String,
    intention: Intention,
    /// How many writes had arrived when it was refused. None of those can be a retry that the refusal caused.
    arrivals: u64,
}

/// What all the tries of one write have in common.
#[derive(PartialEq)]
struct Intention {
    exact: Option<String>,
    mark: Option<String>,
    idempotency_keys: blake3::Hash,
}

/// Whether a client uses this header to say which of its requests are one write.
pub fn is_idempotency_key(name: &HeaderName) -> bool {
    name.as_str().contains("idempoten")
}

impl Intention {
    fn of(write: &Write, action: &Action) -> Self {
        let mut keys = blake3::Hasher::new();
        for (_, key) in action.headers.iter().filter(|(name, _)| is_idempotency_key(name)) {
            keys.update(key.as_bytes()).update(b"\n");
        }
        let exact = write.identity.as_ref().and_then(|identity| identity.exact.clone());
        Self { exact, mark: write.mark.clone(), idempotency_keys: keys.finalize() }
    }
}

impl Gate {
    /// Links a write that the policy blocks to its first try, or notes it as a first try itself.
    pub(super) fn note_blocked(&self, mut write: Write, action: &Action, order: u64) -> Write {
        write.retry_of = self.refused_first_try(&write, action, order);
        if self.has_room_for(&write) {
            self.note_refusal(&write, action);
        }
        write
    }

    /// The id of the refused write that this one, which arrived as number `order`, makes again.
    pub(super) fn refused_first_try(&self, write: &Write, action: &Action, order: u64) -> Option<String> {
        let identity = write.identity.as_ref().filter(|it| write.is_work() && it.exact.is_some())?;
        let refusals = self.journal.refusals.0.lock();
        let latest = refusals.get(&identity.head)?;
        (order >= latest.arrivals && latest.intention == Intention::of(write, action))
            .then(|| latest.id.clone())
    }

    /// A retry is not noted, since its first try stands for it.
    pub(super) fn note_refusal(&self, write: &Write, action: &Action) {
        if let Some(identity) =
            write.identity.as_ref().filter(|_| write.stops_a_run() && write.retry_of.is_none())
        {
            let (intention, arrivals) = (Intention::of(write, action), self.arrivals.load(Relaxed));
            let refusal = Refusal { id: write.id.clone(), intention, arrivals };
            self.journal.refusals.0.lock().insert(identity.head.clone(), refusal);
        }
    }
}
