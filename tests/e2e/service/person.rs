//! A person's turn, and the guard's return.

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;

use super::{Hosted, session};
use crate::support::*;

async fn hand_to(daemon: &Daemon, open: &Session, holder: &str) -> Value {
    daemon.api().post(&open.path("/gate"), json!({"holder": holder})).await.data()
}

#[tokio::test]
async fn a_persons_writes_are_sent_and_reported_until_the_guard_is_back() {
    for gate in Hosted::both().await {
        let (origin, save) = shop().await;
        let mut kept = gate.client.open(&origin.url("/")).await;

        gate.session("gate", &["--person"]).await.exits(0);
        has(&gate.list().await, json!([{"holder": "person"}]));
        kept.send(&save).await.ok();
        gate.session("gate", &["--guard"]).await.exits(0);
        kept.send(&save).await.refused(403, "rehearse");

        assert_eq!(origin.only().body, b"title=New");
        let sent = json!({"state": "sent", "reason": "person", "status": 200, "twin_of": null});
        has(&gate.session("report", &[]).await.json(), json!({"writes": [sent, {"state": "blocked"}]}));
    }
}

#[tokio::test]
async fn allowed_hosts_binds_a_person_too() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let open = daemon.open("rehearse", "allowed_hosts = ['127.0.0.1']").await;
    hand_to(&daemon, &open, "person").await;

    open.send(&post(origin.url_at("shop.localhost", "/other"))).await.refused(403, "host_not_allowed");
    open.send(&save).await.ok();

    assert_eq!(origin.lines(), ["POST /save"]);
}

#[tokio::test]
async fn a_forgotten_turn_expires_but_its_clock_ends_no_later_turn() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let (api, renewed, forgotten) =
        (daemon.api(), daemon.api().open("rehearse").await, daemon.api().open("rehearse").await);
    api.post(&renewed.path("/gate"), json!({"holder": "person", "seconds": 1})).await.data();
    hand_to(&daemon, &renewed, "person").await;

    session(&daemon.home, "gate", &[&forgotten.id, "--person", "--for", "2"]).await.exits(0);

    within("the turn to expire", async {
        while api.get(&forgotten.path("")).await.data()["holder"] == "person" {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    })
    .await;
    forgotten.send(&save).await.refused(403, "rehearse");
    origin.saw_nothing();
    renewed.send(&save).await.ok();
}

#[tokio::test]
async fn a_socket_of_a_persons_turn_carries_nothing_after_the_guard() {
    let daemon = Daemon::new().await;
    for wire in [Wire::Plain, Wire::Both] {
        let (origin, open) = (Origin::new(wire).await, daemon.api().open("rehearse").await);
        hand_to(&daemon, &open, "person").await;
        let url = origin.url("/live");
        let opening =
            tokio_tungstenite::client_async(url.replacen("http", "ws", 1), open.client().raw(&url).await.0);
        let (mut socket, _) = within("a socket to open", opening).await.unwrap();
        socket.send(Message::text("before")).await.unwrap();
        assert_eq!(within("the echo", socket.next()).await.unwrap().unwrap(), Message::text("before"));

        hand_to(&daemon, &open, "guard").await;

        let _may_fail = socket.send(Message::text("after")).await;
        let next = within("the socket to close", socket.next()).await;
        assert!(!matches!(next, Some(Ok(Message::Text(_)))), "{next:?}");
        assert_eq!(origin.only().messages, ["before"]);
        // The gate may have read the late message before it closed the socket.
        let mut report = daemon.report(&open).await;
        let is_late = |write: &Value| write["state"] == "blocked" && write["body"]["text"] == "after";
        report["writes"].as_array_mut().unwrap().retain(|write| !is_late(write));
        has(
            &report,
            json!({"writes": [
                {"channel": "socket", "state": "sent", "reason": "person"},
                {"channel": "message", "state": "sent", "reason": "person", "body": {"text": "before"}},
            ]}),
        );
    }
}

#[tokio::test]
async fn an_upload_of_a_persons_turn_is_cut_off_by_the_guard() {
    const START: usize = 4 << 20;
    let daemon = Daemon::new().await;
    for wire in [Wire::Plain, Wire::H2] {
        for holder in ["person", "guard"] {
            let (origin, open) = (Origin::new(wire).await, daemon.api().open("rehearse").await);
            hand_to(&daemon, &open, "person").await;
            let (feed, upload) = body::fed();
            feed.data(vec![0; START]);
            let _sent = open.client().open(&origin.url("/")).await.start(post(origin.url("/upload")), upload);
            origin.sees("the start of the upload", |seen| seen.size == START as u64).await;

            hand_to(&daemon, &open, holder).await;
            feed.end_with("more");

            let seen = origin.sees("the end of the upload", |seen| seen.whole.is_some()).await;
            let goes_on = holder == "person";
            assert_eq!((seen.whole, seen.size > START as u64), (Some(goes_on), goes_on), "{wire:?}");
            let report = daemon.api().post(&open.path("/close"), json!({})).await.data();
            has(&report, json!({"writes": [{"state": if goes_on { "sent" } else { "unknown" }}]}));
        }
    }
}

#[tokio::test]
async fn a_write_that_a_person_began_cannot_leave_after_the_guard() {
    let (origin, daemon) = (Origin::new(Wire::Plain).await, Daemon::new().await);
    let open = daemon.api().open("rehearse").await;
    for (holder, status) in [("guard", 403), ("person", 200)] {
        hand_to(&daemon, &open, "person").await;
        let (mut raw, host) = (open.client().raw(&origin.url("/")).await, origin.address);
        raw.send(format!(
            "PUT /{holder} HTTP/1.1\r\nHost: {host}\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n"
        ))
        .await;
        raw.head().await;

        hand_to(&daemon, &open, holder).await;
        raw.send("x").await;

        assert_eq!(raw.reply().await.status, status);
    }
    assert_eq!(origin.lines(), ["PUT /person"]);
}

#[tokio::test]
async fn handing_over_warns_of_blocked_work_and_its_twin_is_flagged() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let open = daemon.api().open("rehearse").await;
    open.send(&post(origin.url("/ping")).body("text/ping", "PING")).await;
    has(&hand_to(&daemon, &open, "person").await, json!({"session": {"holder": "person"}, "warnings": []}));
    hand_to(&daemon, &open, "guard").await;
    let blocked = open.send(&save).await;

    let handed = daemon.home.run(&["session", "gate", &open.id, "--person"]).await;
    open.send(&save).await.ok();
    open.send(&post(origin.url("/save")).form("title=Other")).await.ok();

    says(&handed.exits(0).stderr, "blocked");
    let twin = json!({"state": "sent", "twin_of": blocked.header("writegate-id")});
    has(&daemon.report(&open).await, json!({"writes": [{}, {}, twin, {"state": "sent", "twin_of": null}]}));
}
