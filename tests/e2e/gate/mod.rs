//! Modes that send: record, ask and commit points.

mod ask;
mod crash;
mod disk;
#[cfg(unix)]
pub mod judge;
mod mixed;
mod order;
mod plan;
mod pressure;
#[allow(clippy::module_inception, reason = "the mode of that name")]
mod record;
#[cfg(unix)]
mod reload;
pub mod repeats;
mod retry;
mod spool;
mod timeouts;
mod tries;

use tokio::task::JoinHandle;

use crate::support::{body::Body, *};

/// The ids of the ledger's writes in one state, oldest first.
fn in_state(home: &Home, state: &str) -> Vec<String> {
    let ledger = home.ledger();
    let mut query = ledger.prepare("SELECT id FROM writes WHERE state = ? ORDER BY rowid").unwrap();
    query.query_map([state], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

async fn becomes(home: &Home, id: &str, state: &str) {
    until(&format!("a write to be {state}"), || in_state(home, state).contains(&id.into()).then_some(()))
        .await;
}

/// What a command that succeeds prints.
async fn told(home: &Home, command: &[&str]) -> Value {
    home.run(&[command, &["--json"]].concat()).await.exits(0).json()
}

/// A run like that of `Gate::start`, in mode ask, with more options.
pub async fn asking(home: &Home, rules: &str, options: &[&str]) -> Gate {
    Gate::run(home, rules, &[&["--mode", "ask", "--keep-going", "--json", "--do", WAIT], options].concat())
        .await
}

fn upload(origin: &Origin) -> Request {
    post(origin.url("/upload")).header("content-type", "application/octet-stream")
}

/// A write that waits for a person, and its client.
struct Held {
    id: String,
    home: Home,
    client: JoinHandle<hyper::Result<Reply>>,
}

impl Held {
    async fn new(home: &Home, client: &Client, request: &Request) -> Self {
        Self::with_body(home, client, request, body::full(request.body.clone())).await
    }

    async fn with_body(home: &Home, client: &Client, request: &Request, body: Body) -> Self {
        let before = in_state(home, "held");
        let client = client.open(&request.url.to_string()).await.start(request.clone(), body);
        let id = until("a write to be held", || {
            assert!(!client.is_finished(), "{} was answered without a question", request.url);
            in_state(home, "held").into_iter().find(|id| !before.contains(id))
        })
        .await;
        Self { id, home: home.clone(), client }
    }

    async fn answer(self) -> Reply {
        within("the answer to a held write", self.client).await.unwrap().unwrap()
    }

    /// Approves or denies it from the command line, and gives what its client gets.
    async fn rule(self, ruling: &str) -> Reply {
        told(&self.home, &[ruling, &self.id]).await;
        self.answer().await
    }

    /// The client stops waiting.
    async fn abandon(self) -> String {
        self.client.abort();
        becomes(&self.home, &self.id, "abandoned").await;
        self.id
    }
}
