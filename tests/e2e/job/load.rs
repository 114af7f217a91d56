//! Jobs that are killed, and a long one.

use std::time::Duration;

use futures_util::future::join_all;
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use super::*;

/// Kills a gate in each round, a moment after a chosen number of its writes has arrived.
async fn kill_while_applying(seed: u8, rounds: usize) -> usize {
    let (origin, home) = (order_site(Wire::Plain).await, Home::new());
    let (mut random, mut logs) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), Vec::new());
    for _ in 0..rounds {
        let gate = Gate::run(&home, "", &STAGE).await;
        // The write that an earlier round left unknown would be refused.
        for unknown in approver(&gate).get("/v1/unknown").await.data().as_array().unwrap() {
            let route = format!("/v1/writes/{}/resolve", unknown["id"].as_str().unwrap());
            approver(&gate).post(&route, json!({"applied": true})).await.data();
        }
        order_job(&gate.client(), &origin).await.unwrap();
        let session = gate.env["WRITEGATE_SESSION"].clone();
        approver(&gate).post(&format!("/v1/sessions/{session}/approve"), Value::Null).await.data();
        let (count, pause) =
            (random.next_u32() as usize % 5, Duration::from_micros(random.next_u64() % 12_000));
        within("the writes", async {
            while origin.seen().len() < count {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        })
        .await;
        tokio::time::sleep(pause).await;
        gate.process.signal(Signal::SIGKILL);
        gate.finish().await;
        tokio::time::sleep(Duration::from_millis(30)).await;
        logs.push((session, arrived(&origin)));
    }
    let (daemon, mut cut_short) = (Daemon::start(&home, &[]).await, 0);
    for (session, log) in logs {
        assert!(
            log.len() <= 5 && log.iter().zip(ORDER).all(|(line, whole)| whole.starts_with(line)),
            "{log:?}"
        );
        let report = daemon.api().get(&format!("/v1/sessions/{session}/report")).await.data();
        let states = each(report["writes"].as_array().unwrap(), "state");
        let states = Vec::from_iter(states.as_array().unwrap().iter().map(|state| state.as_str().unwrap()));
        let sent = states.iter().take_while(|state| **state == "sent").count();
        let left = sent + usize::from(matches!(states.get(sent), Some(&("unknown" | "resolved"))));
        assert!((sent..=left).contains(&log.len()), "{states:?} for {log:?}");
        assert_eq!(states[left..], vec!["not_sent"; 5 - left]);
        cut_short += usize::from(sent < 5);
    }
    origin.saw_nothing();
    home.verified_export().await;
    cut_short
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn in_200_kills_no_write_goes_twice_or_out_of_order_and_the_record_is_true() {
    let cut_short: usize = join_all((0..4).map(|seed| kill_while_applying(seed, 50))).await.iter().sum();
    assert!(cut_short >= 100, "only {cut_short} kills came during an apply");
}

#[tokio::test]
async fn a_job_of_1000_writes_waits_on_disk_and_is_applied_in_order() {
    let (origin, daemon) = (order_site(Wire::Plain).await, Daemon::new().await);
    let session = daemon.open_with("", &["--no-browser", "--mode", "ask", "--stage"]).await;
    let (client, before) = (session.client(), daemon.process.peak_memory());
    let order = client.send(&post(origin.url("/api/orders"))).await.json()["id"].take();
    for number in 1..1000 {
        let line = post(origin.url(&format!("/api/orders/{order}/lines?n={number}")));
        let size = if number % 10 == 0 { 1 << 20 } else { 4000 };
        assert_eq!(client.send(&line.body("application/octet-stream", vec![0xff; size])).await.status, 201);
    }
    origin.saw_nothing();

    daemon.api().post(&session.path("/approve"), Value::Null).await.data();
    for count in (100..=1000).step_by(100) {
        until("the writes", || (origin.lines().len() >= count).then_some(())).await;
    }

    let report = daemon.api().post(&session.path("/close"), json!({})).await.data();
    has(&report, json!({"outcome": "succeeded"}));
    let lines = (1..1000).map(|number| format!("POST /api/orders/41/lines?n={number}"));
    assert_eq!(origin.lines()[1..], Vec::from_iter(lines));
    let growth = daemon.process.peak_memory() - before;
    assert!(growth < 80, "it grew by {growth} MiB for 103 MiB of bodies");
}
