//! What this process has done, as counters and as lines of its log. Neither ever holds a URL.

use std::{
    collections::HashMap,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::model::{Channel, Reason, State, Write};

type Labels = (Channel, State, Reason);

static EVENTS: LazyLock<Mutex<HashMap<Labels, u64>>> = LazyLock::new(Mutex::default);
static LEDGER_COMMITS: Counter = Counter::new();
pub static LEDGER_FAILURES: Counter = Counter::new();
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

/// A change of a write's state.
pub struct Event {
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

pub fn committed(events: Vec<Event>) {
    LEDGER_COMMITS.add(1);
    for Event { write, session, labels: labels @ (channel, state, reason) } in events {
        tracing::info!(id = write, session, %channel, %state, %reason, "write");
        *EVENTS.lock().entry(labels).or_default() += 1;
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
pub fn render(open: &Open) -> String {
    let label = |((channel, state, reason), count): (&Labels, &u64)| {
        (format!(r#"{{channel="{channel}",state="{state}",reason="{reason}"}}"#), *count)
    };
    let mut events: Vec<_> = EVENTS.lock().iter().map(label).collect();
    events.sort();
    let one = |value| vec![(String::new(), value)];
    let reloads = [("ok", &RELOADS), ("failed", &FAILED_RELOADS)]
        .map(|(result, it)| (format!(r#"{{result="{result}"}}"#), it.get()));
    let families = [
        ("write_events_total", "Changes of a write's state that this gate has committed.", events),
        ("requests_total", "Requests that crossed its proxies.", one(PAST_REQUESTS.get() + open.requests)),
        ("ledger_commits_total", "Transactions that were committed.", one(LEDGER_COMMITS.get())),
        ("ledger_failures_total", "Transactions that failed.", one(LEDGER_FAILURES.get())),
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
