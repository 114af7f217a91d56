//! A held body waits on disk, under a quota, and leaves nothing behind.

use std::fs;

use super::{Held, asking, told, upload};
use crate::support::{
    body::{MIB, Meter},
    *,
};

async fn hold(gate: &Gate, origin: &Origin, mebibytes: u64) -> Held {
    Held::with_body(&gate.process.home, &gate.client(), &upload(origin), Meter::default().body(mebibytes))
        .await
}

/// How many files of the spool the gate has open.
fn spooled(gate: &Gate) -> usize {
    let open = fs::read_dir(format!("/proc/{}/fd", gate.process.child.id().unwrap())).unwrap().flatten();
    let files = open.filter_map(|entry| fs::read_link(entry.path()).ok());
    files.filter(|file| file.starts_with(gate.process.home.path("home/spool"))).count()
}

async fn empties(gate: &Gate) {
    until("the spool to empty", || (spooled(gate) == 0).then_some(())).await;
}

#[tokio::test]
async fn a_held_gibibyte_is_approved_and_arrives_intact_in_little_memory() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let direct = Client::direct().open(&origin.url("/")).await;
    direct.start(upload(&origin), Meter::default().body(1024)).await.unwrap().unwrap().ok();
    let sha256 = origin.only().sha256();
    let gate = asking(&home, "", &[]).await;
    let idle = gate.process.peak_memory();

    let held = hold(&gate, &origin, 1024).await;

    has(&told(&home, &["pending"]).await, json!([{"body": {"size": 1024 * MIB, "sha256": sha256}}]));
    origin.saw_nothing();
    held.rule("approve").await.ok();
    assert_eq!(origin.only().sha256(), sha256);
    let growth = gate.process.peak_memory() - idle;
    assert!(growth < 32, "the gate grew by {growth} MiB");
    empties(&gate).await;
    gate.finish().await.exits(0);
}

#[tokio::test]
async fn the_quota_counts_all_that_waits_and_is_given_back_however_a_hold_ends() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new().with("WRITEGATE_SPOOL_MIB", "5"));
    let gate = asking(&home, "", &[]).await;
    let first = hold(&gate, &origin, 3).await;
    assert_eq!(spooled(&gate), 1);

    let second = gate.client().open(&origin.url("/")).await.start(upload(&origin), Meter::default().body(3));

    let refusal = within("the refusal", second).await.unwrap().unwrap();
    refusal.refused(403, "spool_unavailable");
    says(refusal.text(), "WRITEGATE_SPOOL_MIB");
    first.rule("deny").await.refused(403, "denied");
    empties(&gate).await;
    hold(&gate, &origin, 4).await.abandon().await;
    empties(&gate).await;
    origin.saw_nothing();
    for _ in 0..2 {
        hold(&gate, &origin, 5).await.rule("approve").await.ok();
        assert_eq!(origin.only().size, 5 * MIB);
        empties(&gate).await;
    }
}

#[tokio::test]
async fn a_killed_gate_leaves_no_body_behind() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = asking(&home, "", &[]).await;
    let held = hold(&gate, &origin, 8).await;
    assert_eq!(spooled(&gate), 1);

    gate.process.signal(Signal::SIGKILL);
    gate.finish().await;

    assert_eq!(fs::read_dir(home.path("home/spool")).unwrap().count(), 0);
    has(&told(&home, &["pending"]).await, json!([{"id": held.id, "state": "abandoned"}]));
    origin.saw_nothing();
}
