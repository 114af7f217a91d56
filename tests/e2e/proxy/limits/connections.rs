//! How many connections the clients of one session may hold, and for how long.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::Trial;
use crate::support::{body::Meter, *};

const MOST: usize = 20;

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so_and_sends_nothing() {
    let ((origin, save), plain) = (shop().await, Origin::new(Wire::Plain).await);
    let (home, url) = (Home::new().with("WRITEGATE_MAX_CONNECTIONS", &MOST.to_string()), origin.url("/"));
    let (trial, in_clear) = (Trial::at(&home, "record", "").await, post(plain.url("/save")).form("a=1"));
    control(&plain, &in_clear).await;
    let is_refusal = |reply: Reply| {
        assert_eq!(reply.status, 503);
        says(reply.text(), "max_connections");
    };
    trial
        .run(async |client| {
            let mut held = join_all((0..MOST).map(|_| client.open(&url))).await;

            join_all((0..400).map(|_| client.send(&in_clear))).await.into_iter().for_each(is_refusal);
            for via in [Via::H1, Via::H2] {
                let mut connection = client.via(via).open(&url).await;
                let upload = connection.stream(&post(&url), Meter::default().body(8)).await.unwrap();
                is_refusal(Reply::read(upload).await);
                // The client's next request must come on a new connection, for which there may be room.
                let is_closed = || match &connection {
                    Connection::H1 { sender, .. } => sender.is_closed(),
                    Connection::H2(sender) => sender.is_closed(),
                };
                until("the gate to hang up", || is_closed().then_some(())).await;
            }
            origin.saw_nothing();
            plain.saw_nothing();

            for connection in &mut held {
                connection.send(&save).await.ok();
            }
            held.pop();
            while client.send(&save).await.status == 503 {}
        })
        .await;
    assert_eq!(origin.lines().len(), MOST + 1);
    trial.notes("max_connections").await;
}

#[tokio::test]
async fn a_tls_handshake_that_stalls_is_closed_and_not_before_its_time() {
    let (origin, trial) = (Origin::new(Wire::H2).await, Trial::new("record", "").await);
    trial
        .run(async |client| {
            let (start, mut tunnel) = (Instant::now(), client.tunnel(&origin.url("/")).await);

            tunnel.send(b"\x16\x03\x01").await;

            assert_eq!(tunnel.rest().await, b"");
            assert!(start.elapsed() >= Duration::from_secs(30));
        })
        .await;
}
