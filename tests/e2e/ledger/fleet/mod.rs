//! PostgreSQL as the ledger, with a real server. A host is a home of its own.

mod conformance;
mod connection;
mod copy;
mod locks;
mod loss;
mod outage;
mod sharing;

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{mcp::Rig, support::*};

/// Options under which tool calls are the same in every gate.
const NAMED: &[&str] = &["--session", "chat", "--server", "notes"];

fn rig(home: Home) -> Rig {
    Rig { home, ..Rig::new() }
}

async fn hosts<const N: usize>(database: &Postgres) -> [Daemon; N] {
    let homes = [(); N].map(|()| database.home());
    let started = futures_util::future::join_all(homes.iter().map(|home| Daemon::start(home, &[]))).await;
    started.try_into().ok().unwrap()
}

/// What a command that succeeds prints.
pub async fn told(home: &Home, command: &[&str]) -> Value {
    home.run(&[command, &["--json"]].concat()).await.exits(0).json()
}

/// Like `until`, for a probe that waits.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    })
    .await
}

/// Each write in the ledger as it is now, oldest first.
async fn writes(api: &Api) -> Vec<Value> {
    let mut latest: Vec<Value> = Vec::new();
    for event in json_lines(api.get("/v1/events?after=0").await.text()) {
        match latest.iter_mut().find(|write| write["id"] == event["id"]) {
            Some(write) => *write = event,
            None => latest.push(event),
        }
    }
    latest
}

/// Waits for a write like this one to be in this state, and gives its id.
pub async fn comes_to(api: &Api, write: &Request, state: &str) -> String {
    let is_it = |it: &Value| it["url"] == write.url.to_string() && it["state"] == state;
    let found = eventually(state, async || writes(api).await.into_iter().rfind(is_it)).await;
    found["id"].as_str().unwrap().into()
}

/// A client that waits for its answer.
pub struct Waiting(JoinHandle<hyper::Result<Reply>>);

impl Waiting {
    pub async fn new(client: &Client, write: &Request) -> Self {
        Self(client.open(&write.url.to_string()).await.start(write.clone(), body::full(write.body.clone())))
    }

    pub async fn answer(self) -> Reply {
        within("an answer", self.0).await.unwrap().unwrap()
    }
}

/// Sends a write that is held, and gives its id.
pub async fn hold(api: &Api, client: &Client, write: &Request) -> (String, Waiting) {
    let waiting = Waiting::new(client, write).await;
    (comes_to(api, write, "held").await, waiting)
}

/// The receipts of an export that verifies.
pub async fn receipts(home: &Home) -> Vec<Value> {
    let mut lines = home.verified_export().await;
    lines.pop();
    lines
}

fn states(receipts: &[Value]) -> Vec<&str> {
    receipts.iter().map(|receipt| receipt["payload"]["state"].as_str().unwrap_or("pruned")).collect()
}
