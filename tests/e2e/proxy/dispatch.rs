//! A write that is let through leaves once, and the report says what became of it.

use std::sync::Arc;

use tokio::sync::Notify;

use super::PAIRINGS;
use crate::support::*;

fn sign_in(origin: &Origin) -> Request {
    post(origin.url("/session")).form("user=ann")
}

#[tokio::test]
async fn a_sign_in_is_sent_once_and_unchanged_in_every_pairing() {
    let gate = Gate::rehearse(SIGN_IN).await;
    for (via, wire) in PAIRINGS {
        let origin = Origin::new(wire).await;
        gate.client().via(via).send(&post(origin.url("/session?token=1")).form("password=p%41ss")).await.ok();

        let seen = origin.only();
        assert_eq!((&*seen.path, &*seen.body), ("/session?token=1", &b"password=p%41ss"[..]));
    }
    let sent = json!({"kind": "sign_in", "state": "sent", "status": 200});
    has(&gate.finish().await.exits(0).json(), json!({"writes": vec![sent; PAIRINGS.len()]}));
}

#[tokio::test]
async fn when_the_origin_hangs_up_it_is_not_sent_again_and_is_unknown() {
    for wire in [Wire::Plain, Wire::H1, Wire::H2] {
        let origin = Origin::new(wire).await;
        origin.hangs_up("/session");
        let mut direct = Client::direct().open(&origin.url("/")).await;
        assert!(direct.stream(&sign_in(&origin), body::full("user=ann")).await.is_err());
        origin.only();
        let gate = Gate::rehearse(SIGN_IN).await;
        // A pooled connection is where a client library would try again.
        gate.send(&get(origin.url("/"))).await.ok();

        gate.send(&sign_in(&origin)).await.failed("answer_lost");

        has(&gate.finish().await.json(), json!({"writes": [{"state": "unknown", "reason": "answer_lost"}]}));
        assert_eq!(origin.lines(), ["GET /", "POST /session"]);
    }
}

#[tokio::test]
async fn in_mode_off_a_get_that_writes_is_not_repeated_as_a_read_is() {
    let origin = Origin::new(Wire::Plain).await;
    let gate = Gate::start(&Home::new(), "off", "[[writes]]\npath = '/remove'").await;
    for (path, times) in [("/view", 2), ("/remove", 1)] {
        origin.hangs_up(path);
        let mut connection = gate.client().open(&origin.url("/")).await;
        connection.send(&get(origin.url("/"))).await.ok();
        origin.take();

        assert_eq!(connection.send(&get(origin.url(path))).await.status, 502);

        assert_eq!(origin.lines(), vec![format!("GET {path}"); times]);
    }
}

#[tokio::test]
async fn with_no_connection_it_is_known_not_to_have_left() {
    let ((_held, address), gate) = (closed_port(), Gate::rehearse(SIGN_IN).await);

    gate.send(&get(format!("https://{address}/"))).await.failed("origin_unreachable");
    gate.send(&post(format!("http://{address}/session")).form("a=1")).await.failed("origin_unreachable");

    has(
        &gate.finish().await.json(),
        json!({"writes": [{"state": "not_sent", "reason": "origin_unreachable"}]}),
    );
}

#[tokio::test]
async fn a_status_that_makes_chrome_send_again_is_changed_for_writes_alone() {
    for (theirs, ours) in [(408, 504), (421, 502)] {
        let origin = Origin::new(Wire::H1).await;
        origin.answers("/session", theirs, &[], "");
        assert_eq!(Client::direct().send(&sign_in(&origin)).await.status, theirs);
        origin.only();
        let gate = Gate::rehearse(SIGN_IN).await;

        assert_eq!(gate.send(&sign_in(&origin)).await.status, ours);
        assert_eq!(gate.send(&get(origin.url("/session"))).await.status, theirs);

        assert_eq!(origin.lines(), ["POST /session", "GET /session"]);
    }
}

#[tokio::test]
async fn each_hop_of_a_redirect_is_decided_afresh() {
    let origin = Origin::new(Wire::Both).await;
    origin.answers("/session", 307, &[("location", "/delete")], "");
    let hop = post(origin.url("/delete")).form("user=ann");
    control(&origin, &hop).await;
    let gate = Gate::rehearse(SIGN_IN).await;

    assert_eq!(gate.send(&sign_in(&origin)).await.status, 307);
    gate.send(&hop).await.refused(403, "rehearse");

    assert_eq!(origin.lines(), ["POST /session"]);
}

#[tokio::test]
async fn two_equal_writes_are_both_sent() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(SIGN_IN).await);
    for _ in 0..2 {
        gate.send(&sign_in(&origin)).await.ok();
    }
    assert_eq!(origin.lines(), ["POST /session"; 2]);
}

#[tokio::test]
async fn the_outcome_is_learnt_after_the_client_has_gone() {
    let (origin, go) = (Origin::new(Wire::Plain).await, Arc::new(Notify::new()));
    let wait = go.clone();
    origin.on("/session", move |request| {
        let wait = wait.clone();
        async move {
            body::drain(request.into_body()).await?;
            wait.notified().await;
            Ok(response(201, &[], body::full("")))
        }
    });
    let gate = Gate::rehearse(SIGN_IN).await;
    let mut raw = gate.client().raw(&origin.url("/")).await;
    raw.send(format!("POST /session HTTP/1.1\r\nHost: {}\r\nContent-Length: 1\r\n\r\nx", origin.address))
        .await;
    origin.sees("the sign-in", |seen| seen.whole.is_some()).await;

    drop(raw);
    gate.send(&get(origin.url("/"))).await.ok();
    go.notify_one();

    until("the outcome", || (gate.process.home.ledger_states() == ["sent"]).then_some(())).await;
    has(&gate.finish().await.json(), json!({"writes": [{"state": "sent", "status": 201}]}));
}
