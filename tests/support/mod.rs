//! An origin, a client and a gate process, all on loopback.

#![allow(dead_code, unused_imports, reason = "a tool box: not every build uses every tool")]

pub mod body;
mod client;
mod daemon;
mod gate;
mod home;
mod message;
mod origin;
#[cfg(unix)]
mod postgres;
mod raw;
mod socket;
mod system;
pub mod tls;
mod verdicts;

use std::time::Duration;

pub use client::{Client, Connection, Via};
pub use daemon::{Api, Daemon, Session};
pub use gate::{Gate, SIGN_IN};
pub use home::{Done, Home, LOOPBACK, Process};
pub use message::{Reply, Request, get, post, request};
pub use origin::{Origin, Seen, Wire, closed_port, response};
#[cfg(unix)]
pub use postgres::{CLIENT, PASSWORD, Postgres};
pub use raw::Raw;
pub use serde_json::{Value, json};
pub use socket::{Link, Socket};
pub use system::{Signal, WAIT};
pub use verdicts::{arrives, blocked, rule};

/// Only a failing test waits this long, so it can be generous.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `probe` finds something.
pub async fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match probe() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    })
    .await
}

/// The control for a blocked request: with no gate, it arrives. Leaves the origin's log empty.
pub async fn control(origin: &Origin, request: &Request) {
    Client::direct().send(request).await;
    let seen = origin.take();
    assert_eq!(seen.len(), 1, "with no gate, {} did not arrive once", request.url);
    assert_eq!(seen[0].method, request.method);
}

/// An origin, and a write that arrives there with no gate.
pub async fn shop() -> (Origin, Request) {
    let origin = Origin::new(Wire::Both).await;
    let save = post(origin.url("/save")).form("title=New");
    control(&origin, &save).await;
    (origin, save)
}

/// Runs an exchange with no gate, then through one in `mode`, which must make no difference.
pub async fn unchanged_by(mode: &str, exchange: impl AsyncFn(Client)) {
    exchange(Client::direct()).await;
    let gate = Gate::start(&Home::new(), mode, "").await;
    exchange(gate.client()).await;
    let done = gate.finish().await;
    done.exits(0);
    assert_eq!(done.writes(), [] as [Value; 0]);
}

/// Asserts that `actual` has all that `expected` has. An object may have more keys; an array no more items.
#[track_caller]
pub fn has(actual: &Value, expected: Value) {
    fn holds(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(keys)) => keys.iter().all(|(key, it)| holds(&actual[key], it)),
            (Value::Array(ours), Value::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| holds(a, b))
            }
            _ => actual == expected,
        }
    }
    assert!(holds(actual, &expected), "expected {expected:#}\nin {actual:#}");
}

/// A value for each whole line that is not blank.
pub fn json_lines(text: &str) -> Vec<Value> {
    let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n') && *line != "\n");
    lines.map(|line| line.parse().unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[track_caller]
pub fn says(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
