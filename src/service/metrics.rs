//! What this process has done, for Prometheus. No metric ever holds a URL.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use prometheus_client::{
    encoding::text,
    metrics::{counter, counter::ConstCounter, family::Family, gauge::ConstGauge},
    registry::Registry,
};

use crate::ledger::Stats;

/// The requests of the sessions that have ended. Each open session has its own counter, so that reads don't
/// contend for this one.
pub static PAST_REQUESTS: Counter = Counter::new();
pub static RELOADS: Counter = Counter::new();
pub static FAILED_RELOADS: Counter = Counter::new();

pub struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Sums over the sessions that are open.
#[derive(Default)]
pub struct Open {
    pub sessions: u64,
    pub requests: u64,
    pub connections: u64,
    pub held: u64,
    pub sending: u64,
}

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled = Family<Vec<(&'static str, String)>, counter::Counter>;

/// In the OpenMetrics text format, which adds `_total` to the name of each counter.
pub fn render(open: &Open, ledger: &Stats) -> String {
    let (events, reloads) = (Labelled::default(), Labelled::default());
    for ((channel, state, reason), count) in &ledger.events {
        let labels = vec![
            ("channel", channel.to_string()),
            ("state", state.to_string()),
            ("reason", reason.to_string()),
        ];
        events.get_or_create(&labels).inc_by(*count);
    }
    for (result, count) in [("ok", &RELOADS), ("failed", &FAILED_RELOADS)] {
        reloads.get_or_create(&vec![("result", result.into())]).inc_by(count.get());
    }
    let mut registry = Registry::with_prefix("writegate");
    registry.register("write_events", "Changes of a write's state that this gate has committed", events);
    registry.register("policy_reloads", "Reloads of the host's policy", reloads);
    for (name, help, count) in [
        ("requests", "Requests that crossed its proxies", PAST_REQUESTS.get() + open.requests),
        ("ledger_commits", "Transactions that were committed", ledger.commits),
        ("ledger_failures", "Transactions that failed", ledger.failures),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    for (name, help, count) in [
        ("sessions", "Sessions that are open", open.sessions),
        ("connections", "Connections from clients", open.connections),
        ("writes_held", "Browser writes that wait for a person", open.held),
        ("writes_sending", "Writes that are cleared and not settled", open.sending),
    ] {
        registry.register(name, help, ConstGauge::new(count.cast_signed()));
    }
    let mut page = String::new();
    text::encode(&mut page, &registry).expect("a string takes any text");
    page
}
