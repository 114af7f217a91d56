//! Real clients visit odd sites with no gate and behind one. The rigs of `tests/rigs/fidelity` compare the two.

use std::time::Duration;

use tokio::{process::Command, time::timeout};

use crate::chromium::{Chromium, rig};

/// The rig takes a hundred ports from `port` on.
async fn passes(script: &str, arguments: &[&str], port: u16) {
    let _turn = Chromium::wait_for_turn("").await;
    let mut node = Command::new("node");
    node.arg(rig(&format!("fidelity/{script}"))).args(arguments).kill_on_drop(true);
    node.env("WRITEGATE_BIN", env!("CARGO_BIN_EXE_writegate")).env("CASES_PORT", port.to_string());
    let done = timeout(Duration::from_secs(900), node.output()).await.expect("the rig never ended").unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
}

#[tokio::test]
async fn a_site_that_works_in_chromium_works_behind_the_gate_and_no_other() {
    passes("run.mjs", &[], 24300).await;
}

#[tokio::test]
async fn a_site_sees_each_clients_own_handshake() {
    passes("handshake.mjs", &["chromium", "curl", "firefox"], 24400).await;
}
