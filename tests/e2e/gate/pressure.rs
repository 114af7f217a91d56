//! Bodies that are being read share one budget of memory, and go to disk beyond it.

use std::fs;

use sha2::{Digest, Sha256};

use crate::support::*;

/// How many files of the spool the process has open.
pub fn on_disk(process: &Process) -> usize {
    let open = fs::read_dir(format!("/proc/{}/fd", process.child.id().unwrap())).unwrap().flatten();
    let files = open.filter_map(|entry| fs::read_link(entry.path()).ok());
    files.filter(|file| file.starts_with(process.home.path("home/spool"))).count()
}

#[tokio::test]
async fn stalled_uploads_take_little_memory_and_are_still_decided_by_their_fields() {
    let origin = Origin::new(Wire::Plain).await;
    let start = format!("text={}", String::from_iter((0..125_000).map(|n| format!("{n:08}"))));
    let (read, write) = ("&action=list", "&action=drop");
    control(&origin, &post(origin.url("/rows")).form(format!("{start}{write}"))).await;
    let gate = Gate::rehearse(&rule("reads", "path = '/rows'\nfields = { action = 'list' }")).await;
    let (idle, length, mut stalled) = (gate.process.peak_memory(), start.len() + read.len(), Vec::new());
    let head = format!(
        "POST /rows HTTP/1.1\r\nHost: {}\r\nContent-Length: {length}\r\n\
         Content-Type: application/x-www-form-urlencoded\r\n\r\n",
        origin.address
    );

    for _ in 0..300 {
        let mut raw = gate.client().raw(&origin.url("/")).await;
        raw.send(&head).await;
        raw.send(&start).await;
        stalled.push(raw);
    }

    until("most bodies to be on disk", || (on_disk(&gate.process) >= 200).then_some(())).await;
    let growth = gate.process.peak_memory() - idle;
    assert!(growth < 160, "the gate grew by {growth} MiB");
    origin.saw_nothing();
    for pair in stalled.rchunks_mut(2).take(3) {
        pair[0].send(write).await;
        pair[0].reply().await.refused(403, "rehearse");
        pair[1].send(read).await;
        pair[1].reply().await.ok();
        assert_eq!(origin.only().sha256(), hex::encode(Sha256::digest(format!("{start}{read}"))));
    }
}
