//! Bodies flow as they come, and no faster than they are taken.

use std::{sync::Arc, time::Duration};

use http_body_util::BodyExt;
use sha2::{Digest, Sha256};
use tokio::sync::{Notify, mpsc};

use super::PAIRINGS;
use crate::support::{
    body::{MIB, Meter},
    *,
};

/// In MiB. Socket buffers and h2 windows on the way hold less than half of it.
const LARGE: u64 = 96;

/// Waits until the sender of a `LARGE` body stands still, which must be well short of its end.
/// A slow machine can only make this pass too early, never fail.
async fn stalls(meter: &Meter) {
    let (mut last, mut still) = (0, 0);
    until("the sender to stall", || {
        still = if last > 0 && meter.bytes() == last { still + 1 } else { 0 };
        last = meter.bytes();
        (still == 20).then_some(())
    })
    .await;
    assert!(last < LARGE * MIB / 2, "{} MiB were taken with no reader", last / MIB);
}

#[tokio::test]
async fn each_event_of_a_stream_arrives_before_the_next_is_sent() {
    unchanged_by("rehearse", async |client| {
        for (via, wire) in PAIRINGS {
            let (origin, (feeds, mut opened)) = (Origin::new(wire).await, mpsc::unbounded_channel());
            origin.on("/", move |_| {
                let (feed, body) = body::fed();
                feeds.send(feed).unwrap();
                async { Ok(response(200, &[("content-type", "text/event-stream")], body)) }
            });
            let mut connection = client.via(via).open(&origin.url("/")).await;
            let answer = within("a head", connection.stream(&get(origin.url("/")), body::full(""))).await;
            let (mut events, feed) = (answer.unwrap().into_body(), opened.recv().await.unwrap());

            for event in ["data: 1\n\n", "data: 2\n\n"] {
                feed.data(event);
                assert_eq!(body::next(&mut events, event.len()).await, event);
            }

            feed.break_off();
            assert!(body::drain(events).await.is_err(), "{via:?} to {wire:?}: a broken answer looked whole");
        }
    })
    .await;
}

#[tokio::test]
async fn a_slow_client_holds_the_origin_back() {
    unchanged_by("rehearse", async |client| {
        for (via, wire) in [(Via::H1, Wire::H2), (Via::H2, Wire::H1)] {
            let (origin, meter) = (Origin::new(wire).await, Meter::default());
            let source = meter.clone();
            origin.on("/", move |_| std::future::ready(Ok(response(200, &[], source.body(LARGE)))));
            let mut connection = client.via(via).open(&origin.url("/")).await;

            let answer = within("a head", connection.stream(&get(origin.url("/")), body::full(""))).await;

            stalls(&meter).await;
            assert_eq!(body::drain(answer.unwrap().into_body()).await.unwrap(), LARGE * MIB);
        }
    })
    .await;
}

/// The gate opens with the client's windows, which here are h2's first 64 KiB.
#[tokio::test]
async fn small_windows_are_widened_towards_the_site_while_the_client_reads_nothing() {
    let (origin, meter, gate) = (Origin::new(Wire::H2).await, Meter::default(), Gate::rehearse("").await);
    let (source, client, url) = (meter.clone(), gate.client().via(Via::H2), origin.url("/"));
    origin.on("/", move |_| std::future::ready(Ok(response(200, &[], source.body(LARGE)))));
    let request = http::Request::get(&url).body(()).unwrap();
    let tls = client.handshake(client.tunnel(&url).await, request.uri().host().unwrap()).await.unwrap();
    let (mut sender, connection) = h2::client::handshake(tls).await.unwrap();
    tokio::spawn(connection);

    let _unread = sender.send_request(request, true).unwrap();

    until("the site to send past the first window", || (meter.bytes() > 4 * MIB).then_some(())).await;
    stalls(&meter).await;
}

#[tokio::test]
async fn a_slow_origin_holds_the_client_back() {
    unchanged_by("off", async |client| {
        for (via, wire) in [(Via::H1, Wire::H2), (Via::H2, Wire::H1)] {
            let (origin, meter, go) = (Origin::new(wire).await, Meter::default(), Arc::new(Notify::new()));
            let wait = go.clone();
            origin.on("/", move |request| {
                let wait = wait.clone();
                async move {
                    wait.notified().await;
                    body::drain(request.into_body()).await.map(|_| response(200, &[], body::full("ok")))
                }
            });

            let upload =
                client.via(via).open(&origin.url("/")).await.start(post(origin.url("/")), meter.body(LARGE));

            stalls(&meter).await;
            go.notify_one();
            within("the upload", upload).await.unwrap().unwrap().ok();
            assert_eq!(origin.only().size, LARGE * MIB);
        }
    })
    .await;
}

#[tokio::test]
async fn an_upload_that_breaks_off_breaks_off_at_the_origin_too() {
    unchanged_by("off", async |client| {
        for (via, wire) in PAIRINGS {
            let (origin, (feed, body)) = (Origin::new(wire).await, body::fed());
            let _upload = client.via(via).open(&origin.url("/")).await.start(post(origin.url("/")), body);
            feed.data(vec![0; 2 * MIB as usize]);
            origin.sees("the start of the upload", |seen| seen.size > 0).await;

            feed.break_off();

            let seen = origin.sees("the upload to end", |seen| seen.whole.is_some()).await;
            assert_eq!(seen.whole, Some(false), "{via:?} to {wire:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn an_answer_that_comes_before_the_upload_ends_is_passed_on() {
    unchanged_by("off", async |client| {
        for (via, wire) in PAIRINGS {
            let (origin, (feed, body)) = (Origin::new(wire).await, body::fed());
            origin.on("/", |request| {
                tokio::spawn(body::drain(request.into_body()));
                async { Ok(response(413, &[], body::full("too much"))) }
            });
            feed.data(vec![0; 2 * MIB as usize]);

            let upload = client.via(via).open(&origin.url("/")).await.start(post(origin.url("/")), body);

            assert_eq!(within("the early answer", upload).await.unwrap().unwrap().status, 413);
        }
    })
    .await;
}

async fn blocks_a_gibibyte(via: Via) {
    let origin = Origin::new(Wire::Both).await;
    let request = post(origin.url("/upload")).header("content-type", "application/octet-stream");
    let upload = async |client: Client, mebibytes| {
        let connection = client.via(via).open(&origin.url("/")).await;
        let sent = connection.start(request.clone(), Meter::default().body(mebibytes));
        tokio::time::timeout(Duration::from_secs(600), sent).await.unwrap().unwrap().unwrap()
    };
    let sha256 = async |mebibytes| {
        let (mut body, mut digest) = (Meter::default().body(mebibytes), Sha256::new());
        while let Some(frame) = body.frame().await {
            digest.update(frame.unwrap().data_ref().unwrap());
        }
        hex::encode(digest.finalize())
    };
    upload(Client::direct(), 8).await.ok();
    assert_eq!(origin.only().sha256(), sha256(8).await);
    let gate = Gate::rehearse("").await;
    let idle = gate.process.peak_memory();

    upload(gate.client(), 1024).await.refused(403, "rehearse");

    origin.saw_nothing();
    let growth = gate.process.peak_memory() - idle;
    assert!(growth < 24, "the gate grew by {growth} MiB");
    let body = json!({"size": 1024 * MIB, "complete": true, "sha256": sha256(1024).await});
    has(&gate.finish().await.json(), json!({"writes": [{"state": "blocked", "body": body}]}));
}

#[tokio::test]
async fn a_blocked_gibibyte_is_measured_in_little_memory_over_http_1() {
    blocks_a_gibibyte(Via::H1).await;
}

#[tokio::test]
async fn a_blocked_gibibyte_is_measured_in_little_memory_over_h2() {
    blocks_a_gibibyte(Via::H2).await;
}
