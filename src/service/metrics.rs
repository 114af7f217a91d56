//! What this process has done, for Prometheus. No metric ever holds a URL.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::ledger::Stats;

/// Of the sessions that have gone. An open one has its own count, so that reads share none.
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

/// In Prometheus's text format.
pub fn render(open: &Open, ledger: &Stats) -> String {
    let label = |((channel, state, reason), count): (&(_, _, _), &u64)| {
        (format!(r#"{{channel="{channel}",state="{state}",reason="{reason}"}}"#), *count)
    };
    let mut events: Vec<_> = ledger.events.iter().map(label).collect();
    events.sort();
    let one = |value| vec![(String::new(), value)];
    let reloads = [("ok", &RELOADS), ("failed", &FAILED_RELOADS)]
        .map(|(result, it)| (format!(r#"{{result="{result}"}}"#), it.get()));
    let families = [
        ("write_events_total", "Changes of a write's state that this gate has committed.", events),
        ("requests_total", "Requests that crossed its proxies.", one(PAST_REQUESTS.get() + open.requests)),
        ("ledger_commits_total", "Transactions that were committed.", one(ledger.commits)),
        ("ledger_failures_total", "Transactions that failed.", one(ledger.failures)),
        ("policy_reloads_total", "Reloads of the host's policy.", reloads.into()),
        ("sessions", "Sessions that are open.", one(open.sessions)),
        ("connections", "Connections from clients.", one(open.connections)),
        ("writes_held", "Browser writes that wait for a person.", one(open.held)),
        ("writes_sending", "Writes that are cleared and not settled.", one(open.sending)),
    ];
    let mut text = String::new();
    for (name, help, samples) in families {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP writegate_{name} {help}\n# TYPE writegate_{name} {kind}\n");
        text.extend(samples.iter().map(|(labels, value)| format!("writegate_{name}{labels} {value}\n")));
    }
    text
}
