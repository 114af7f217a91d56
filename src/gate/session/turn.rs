//! Who holds the browser. Each change of hands starts a new epoch, and voids what the last cleared.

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
    /// What persons have been cleared to send, and is still sending.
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

    /// `None` if what was cleared in `epoch` may no longer start. A person's turn takes nothing
    /// away, so what the guard cleared stays good until the session is over.
    pub fn lease(&self, epoch: Epoch) -> Option<Lease> {
        // Counted before the check: either `hand_to` waits for this lease, or the check fails.
        let busy = (epoch.holder() == Holder::Person).then(|| self.leases.begin());
        let lease = Lease { granted: epoch, epoch: self.epoch.subscribe(), _busy: busy };
        lease.is_current().then_some(lease)
    }

    /// When this returns for the guard, nothing that a person's turn cleared is still being sent.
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

    /// From now on nothing may start.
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
