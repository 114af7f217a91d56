//! Makes a write wait while an equal one is being sent, since its verdict depends on how that one ends.

use std::time::Duration;

use super::Gate;
use crate::model::{Reason, State};

/// How long a write yields to another gate before it is tried again.
const YIELD: Duration = Duration::from_millis(100);

/// What came of one transaction that tried to decide a write.
pub(super) enum Attempt<T> {
    Decided(T),
    /// Nothing was stored. Try again after [`Gate::wait_out`].
    Wait(Obstacle),
}

/// Why a write can't be decided yet.
pub(super) enum Obstacle {
    /// The write with this id is being sent, and has the same claim or is its first try.
    InFlight(String),
    /// Another gate is sending the same write. If that gate has just died, this one is a retry, but
    /// the death takes a while to show.
    OtherGate,
}

impl Gate {
    /// Returns when it is time to try again. Fails if `gone` or the session ends first.
    pub(super) async fn wait_out(
        &self,
        obstacle: &Obstacle,
        gone: impl Future<Output = ()>,
    ) -> Result<(), Reason> {
        let passed = async {
            match obstacle {
                Obstacle::InFlight(id) => self.leaves(id, State::Sending).await,
                Obstacle::OtherGate => tokio::time::sleep(YIELD).await,
            }
        };
        tokio::select! {
            biased;
            () = gone => Err(Reason::ClientGone),
            () = self.session.turn.over() => Err(Reason::SessionEnded),
            () = passed => Ok(()),
        }
    }

    /// Ends once the ledger has the write in another state.
    pub(super) async fn leaves(&self, id: &str, state: State) {
        let mut changes = self.ledger.changes();
        while !self.ledger.state_of(id).await.is_ok_and(|now| now != state) {
            changes.next().await;
        }
    }
}
