//! A gate's periodic jobs. Each has its own task, so that a ledger that hangs delays no other job.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use super::{Daemon, reload::Watch};
use crate::{browser::Profile, model::Process, sys::platform::Stop};

const TICK: Duration = Duration::from_secs(1);
/// How long a gate's own heartbeats must succeed before it reaps silent instances. The outage that
/// it has just seen may have affected them too.
const IN_TOUCH: Duration = Duration::from_secs(5);
/// A longer gap between two heartbeats counts as an outage: the database may have stalled for every gate.
const GAP: Duration = Duration::from_secs(3);
const HOUR: Duration = Duration::from_secs(3600);
const DAY: u64 = 24 * 3600;

pub(super) fn start(daemon: &Arc<Daemon>) {
    let Some(hosting) = &daemon.hosting else { return };
    // A macro, since the future of an async closure can't be shown to be `Send`.
    macro_rules! repeat {
        ($pause:expr, |$gate:ident| $chore:expr) => {
            let weak = Arc::downgrade(daemon);
            tokio::spawn(hosting.left.clone().run_until_cancelled_owned(async move {
                while let Some($gate) = weak.upgrade() {
                    $chore;
                    drop($gate);
                    tokio::time::sleep($pause).await;
                }
            }));
        };
    }
    let (mut beats, mut watch) = (None, Watch::default());
    repeat!(TICK, |gate| gate.tend_sessions().await);
    repeat!(TICK, |gate| gate.tend_ledger(&mut beats).await);
    repeat!(TICK / 2, |gate| gate.follow_policy(&mut watch));
    if let Some(days) = daemon.settings.retention_days.filter(|_| hosting.instance.daemon) {
        repeat!(HOUR, |gate| gate.prune(days).await);
    }
}

impl Daemon {
    async fn tend_sessions(self: &Arc<Self>) {
        for live in self.all() {
            live.proxies().iter().for_each(|proxy| proxy.sweep());
            live.save_if_changed();
            live.end_forgotten_turn().await;
            // A closed session is still listed only if the ledger does not have all of it yet, so try again.
            if live.is_orphaned() || live.gate.session.lost.is_cancelled() || live.closed.initialized() {
                tokio::spawn(self.finish(live, Duration::ZERO));
            }
        }
    }

    /// `beats` holds the times of the first and the latest heartbeat in the current unbroken run.
    async fn tend_ledger(&self, beats: &mut Option<(Instant, Instant)>) {
        let is_in_touch = self.ledger.is_shared() && self.beat().await.is_ok();
        let now = Instant::now();
        let first = beats.filter(|(_, latest)| now - *latest < GAP).map_or(now, |(first, _)| first);
        *beats = is_in_touch.then_some((first, now));
        self.reap_instances(is_in_touch && now - first >= IN_TOUCH).await;
        let _ = self.ledger.sweep_calls().await;
    }

    /// Sends a heartbeat, and registers this instance again if another has reaped it.
    async fn beat(&self) -> Result<(), crate::ledger::Error> {
        let (is_alive, instance) = (self.ledger.beat().await?, self.instance());
        let Some(instance) = instance.filter(|_| !is_alive) else { return Ok(()) };
        tracing::warn!("this gate was cut off from the ledger, and taken for dead; it is back");
        let records = self.all().into_iter().map(|live| {
            live.gate
                .session
                .note_gap("the gate was taken for dead for a time, so the writes then in flight are unknown");
            live.gate.session.record()
        });
        self.ledger.add_instance(instance.clone(), records.collect()).await
    }

    /// Reaps dead gates, then kills the browsers and removes the scratch folders that are recorded as theirs.
    pub(super) async fn reap_instances(&self, silent_too: bool) {
        for session in
            self.ledger.reap_instances(silent_too && self.ledger.is_shared()).await.unwrap_or_default()
        {
            for process in session.browser.filter(Process::is_alive).into_iter().flat_map(Process::family) {
                process.stop(Stop::Kill);
            }
            if let Some(scratch) = session.scratch {
                Profile::remove_left(&scratch).await;
            }
        }
    }

    async fn prune(&self, days: u64) {
        let before = SystemTime::now().checked_sub(Duration::from_secs(days.saturating_mul(DAY)));
        let Some(before) = before.filter(|before| *before > SystemTime::UNIX_EPOCH) else { return };
        match self.ledger.prune(before).await {
            Ok(pruned) => tracing::info!(writes = pruned.writes, "pruned"),
            Err(error) => tracing::warn!("nothing was pruned this hour: {error}"),
        }
    }
}
