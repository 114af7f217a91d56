//! Each limit of docs/limits.md#bounds, just below and far above, while another session goes on working.

mod bodies;
mod connections;
mod heads;
mod holds;
mod messages;

use std::time::Duration;

use crate::support::*;

/// The most that a gate may hold in any of these tests, in MiB.
const MEMORY: u64 = 160;

/// A daemon, with the session that is put to the test.
struct Trial {
    daemon: Daemon,
    open: Session,
}

impl Trial {
    async fn new(mode: &str, rules: &str) -> Self {
        Self::at(&Home::new(), mode, rules).await
    }

    async fn at(home: &Home, mode: &str, rules: &str) -> Self {
        let daemon = Daemon::start(home, &[]).await;
        Self { open: daemon.open(mode, rules).await, daemon }
    }

    /// Runs `test` under the caps. A second session writes throughout, and each write arrives once.
    async fn run(&self, test: impl AsyncFnOnce(Client)) {
        let (site, other) = (Origin::new(Wire::Plain).await, self.daemon.api().open("record").await);
        let done = tokio_util::sync::CancellationToken::new();
        let neighbour = async {
            loop {
                let is_last = done.is_cancelled();
                arrives(&other.client(), &site, &[post(site.url("/save")).form("a=1")]).await;
                if is_last {
                    break;
                }
                done.run_until_cancelled(tokio::time::sleep(Duration::from_millis(100))).await;
            }
        };
        let trial = async {
            within("the trial", Box::pin(test(self.open.client()))).await;
            done.cancel();
        };
        tokio::join!(neighbour, trial);
        stayed_small(&self.daemon.process);
    }

    async fn report(&self) -> Value {
        self.daemon.report(&self.open).await
    }

    /// Asserts that the report owns up to requests that it does not list.
    async fn notes(&self, part: &str) {
        let noted = async || {
            Some(self.report().await).filter(|it| it["coverage"]["notes"].to_string().contains(part))
        };
        has(&crate::ledger::fleet::eventually(part, noted).await, json!({"coverage": {"complete": false}}));
    }
}

fn stayed_small(gate: &Process) {
    let peak = gate.peak_memory();
    println!("the gate held {peak} MiB");
    assert!(peak < MEMORY);
}

/// Sends this many MiB of one byte.
async fn flood(raw: &mut Raw, byte: u8, mebibytes: u64) {
    let chunk = vec![byte; 1 << 20];
    for _ in 0..mebibytes {
        raw.send(&chunk).await;
    }
}
