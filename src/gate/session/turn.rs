//! Who holds the browser. Each handover starts a new epoch. What a person's turn cleared expires with it.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use tokio::sync::watch;

use super::{Activity, Busy};
use crate::model::Holder;

/// Incremented at each handover, so an odd value means that a person holds the browser. `u64::MAX`
/// once the session has closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch(u64);

impl Epoch {
    const OVER: Self = Self(u64::MAX);

    pub fn is_over(self) -> bool {
        self == Self::OVER
    }

    pub fn holder(self) -> Holder {
        if self.0 % 2 == 1 && !self.is_over() { Holder::Person } else { Holder::Guard }
    }
}

#[derive(Default)]
pub struct Turn {
    /// A copy of `epoch` that a read can load without a lock.
    current: AtomicU64,
    epoch: watch::Sender<Epoch>,
    /// Counts the leases from a person's turn that are still in use.
    leases: Activity,
}

/// The right to put bytes on the wire for as long as one epoch lasts.
pub struct Lease {
    granted: Epoch,
    epoch: watch::Receiver<Epoch>,
    _busy: Option<Busy>,
}

impl Turn {
    pub fn now(&self) -> Epoch {
        Epoch(self.current.load(SeqCst))
    }

    /// `None` if a write cleared in `epoch` may no longer be sent. A clearance from a person's turn
    /// expires with that turn; one from the guard's stays valid until the session ends.
    pub fn lease(&self, epoch: Epoch) -> Option<Lease> {
        // Counted before the check: either `hand_to` waits for this lease, or the check fails.
        let busy = (epoch.holder() == Holder::Person).then(|| self.leases.begin());
        let lease = Lease { granted: epoch, epoch: self.epoch.subscribe(), _busy: busy };
        lease.is_current().then_some(lease)
    }

    /// After a handover to the guard, waits up to 5 s for writes from the person's turn to stop sending.
    pub async fn hand_to(&self, holder: Holder) -> Epoch {
        self.step(|epoch| if epoch.holder() == holder { epoch } else { Epoch(epoch.0 + 1) });
        if holder == Holder::Guard {
            self.leases.quiet(Duration::ZERO, Duration::from_secs(5)).await;
        }
        self.now()
    }

    /// Ends when the session is over.
    pub async fn over(&self) {
        let _ = self.epoch.subscribe().wait_for(|epoch| epoch.is_over()).await;
    }

    /// Revokes all leases, and refuses new ones.
    pub fn end(&self) {
        self.step(|_| Epoch::OVER);
    }

    fn step(&self, next: impl FnOnce(Epoch) -> Epoch) {
        self.epoch.send_modify(|epoch| {
            if !epoch.is_over() {
                *epoch = next(*epoch);
                self.current.store(epoch.0, SeqCst);
            }
        });
    }
}

impl Lease {
    pub fn is_current(&self) -> bool {
        holds(self.granted, *self.epoch.borrow())
    }

    /// Ends when the lease does.
    pub fn revoked(&self) -> impl Future<Output = ()> + use<> {
        let (mut epoch, granted) = (self.epoch.clone(), self.granted);
        async move { drop(epoch.wait_for(|&now| !holds(granted, now)).await) }
    }
}

fn holds(granted: Epoch, now: Epoch) -> bool {
    !now.is_over() && (granted == now || granted.holder() == Holder::Guard)
}
