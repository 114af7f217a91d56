//! `writegate serve`, its API and the commands that call it, with no browser.

mod access;
#[cfg(unix)]
mod approvers;
mod ci;
mod commands;
mod ending;
mod events;
mod history;
mod isolation;
mod loss;
#[cfg(unix)]
pub mod operating;
mod person;
pub mod run;
mod scopes;
mod serve;
mod several;
mod tokens;
pub mod webhook;

use crate::support::*;

/// `writegate session VERB --json REST`.
async fn session(home: &Home, verb: &str, rest: &[&str]) -> Done {
    home.run(&[&["session", verb, "--json"], rest].concat()).await
}

/// A shell command that posts to `url` through the session in its environment.
fn curl(url: &str) -> String {
    format!(r#"curl -sS -x "$WRITEGATE_PROXY" --cacert "$WRITEGATE_CA" -d a=1 {url}"#)
}

/// A rehearsal, in one of the two kinds of process that can hold it.
struct Hosted {
    process: Process,
    home: Home,
    id: String,
    client: Client,
}

impl Hosted {
    /// One in a daemon, and one in a `run` whose home has no daemon.
    async fn both() -> [Self; 2] {
        let (daemon, gate) = (Daemon::new().await, Gate::rehearse("").await);
        let open = daemon.open("rehearse", "").await;
        let (id, home) = (gate.env["WRITEGATE_SESSION"].clone(), gate.process.home.clone());
        [
            Self { client: open.client(), id: open.id, home: daemon.home, process: daemon.process },
            Self { client: gate.client(), id, home, process: gate.process },
        ]
    }

    /// `writegate session VERB --json ID REST`.
    async fn session(&self, verb: &str, rest: &[&str]) -> Done {
        session(&self.home, verb, &[&[&*self.id], rest].concat()).await
    }

    async fn list(&self) -> Value {
        session(&self.home, "list", &[]).await.exits(0).json()
    }
}
