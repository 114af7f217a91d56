//! How many writes may wait for a person, and how much of their bodies.

use futures_util::future::join_all;

use super::Trial;
use crate::support::{body::Meter, *};

async fn are_held(home: &Home, count: usize) {
    let held = || home.ledger_states().iter().filter(|state| *state == "held").count();
    until("the holds", || (held() == count).then_some(())).await;
}

#[tokio::test]
async fn a_hundred_writes_wait_and_all_further_ones_are_refused() {
    let ((origin, save), trial) = (shop().await, Trial::new("ask", "").await);
    trial
        .run(async |client| {
            let Connection::H2(shared) = client.open(&origin.url("/")).await else { panic!("not h2") };
            let start = |_| Connection::H2(shared.clone()).start(save.clone(), body::full("a=1"));
            let held: Vec<_> = (0..100).map(start).collect();
            are_held(&trial.daemon.home, 100).await;

            for refusal in join_all((100..500).map(start)).await {
                refusal.unwrap().unwrap().refused(403, "too_many_holds");
            }
            assert!(held.iter().all(|client| !client.is_finished()));
        })
        .await;
    origin.saw_nothing();
}

#[tokio::test]
async fn a_body_far_past_the_spools_quota_is_refused_and_one_that_fills_it_waits() {
    let (origin, home) = (Origin::new(Wire::Plain).await, Home::new().with("WRITEGATE_SPOOL_MIB", "5"));
    let (trial, url) = (Trial::at(&home, "ask", "").await, origin.url("/upload"));
    let upload = post(&url).header("content-type", "application/octet-stream");
    control(&origin, &upload).await;
    trial
        .run(async |client| {
            let start =
                async |size| client.open(&url).await.start(upload.clone(), Meter::default().body(size));

            start(256).await.await.unwrap().unwrap().refused(403, "spool_unavailable");

            let _waiting = start(5).await;
            are_held(&home, 1).await;
        })
        .await;
    origin.saw_nothing();
}
