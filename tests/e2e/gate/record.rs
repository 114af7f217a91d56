//! In record a write is journaled, leaves once, and is settled.

use super::{becomes, in_state, told, upload};
use crate::support::{
    body::{MIB, Meter},
    *,
};

async fn record() -> (Home, Gate) {
    let home = Home::new();
    let gate = Gate::start(&home, "record", "").await;
    (home, gate)
}

/// Sends a write whose answer is lost, and gives its id.
async fn lose(gate: &Gate, request: &Request) -> String {
    let reply = gate.send(request).await;
    reply.refused(502, "answer_lost");
    assert_eq!(reply.json()["state"], "unknown");
    reply.header("writegate-id").into()
}

#[tokio::test]
async fn the_intent_is_in_the_ledger_when_the_head_arrives() {
    let ((origin, save), (home, gate)) = (shop().await, record().await);
    origin.on("/save", move |request| {
        let states = home.ledger_states().join(" ");
        async { body::drain(request.into_body()).await.map(|_| response(201, &[], body::full(states))) }
    });

    assert_eq!(gate.send(&save).await.text(), "sending");

    assert_eq!(origin.only().body, save.body);
    let fields = json!([{"name": "title", "value": "New"}]);
    let write = json!({"state": "sent", "status": 201, "reason": "record", "by": "approver", "body": {"fields": fields}});
    has(&gate.finish().await.exits(0).json(), json!({"outcome": "succeeded", "writes": [write]}));
}

#[tokio::test]
async fn a_large_upload_streams_and_its_outcome_has_its_digest() {
    for via in [Via::H1, Via::H2] {
        let (origin, (home, gate)) = (Origin::new(Wire::Both).await, record().await);
        let (feed, body) = body::fed();
        let sent = gate.client().via(via).open(&origin.url("/")).await.start(upload(&origin), body);

        feed.data(vec![1; 4 * MIB as usize]);
        origin.sees("the start, before the end is sent", |seen| seen.size == 4 * MIB).await;
        assert_eq!(home.ledger_states(), ["sending"]);
        feed.end_with("the end");

        within("the answer", sent).await.unwrap().unwrap().ok();
        let body = json!({"size": 4 * MIB + 7, "complete": true, "sha256": origin.only().sha256()});
        has(&gate.finish().await.exits(0).json(), json!({"writes": [{"state": "sent", "body": body}]}));
    }
}

#[tokio::test]
async fn two_equal_writes_are_both_sent() {
    let ((origin, save), (_, gate)) = (shop().await, record().await);

    let (first, second) = tokio::join!(gate.send(&save), gate.send(&save));

    for reply in [first, second, gate.send(&save).await] {
        reply.ok();
    }
    assert_eq!(origin.lines(), ["POST /save"; 3]);
}

#[tokio::test]
async fn a_write_that_never_left_may_be_made_again() {
    let ((_held, address), (home, gate)) = (closed_port(), record().await);
    let save = post(format!("http://{address}/save")).form("a=1");

    for _ in 0..2 {
        gate.send(&save).await.failed("origin_unreachable");
    }

    assert_eq!(told(&home, &["pending", "--unknown"]).await, json!([]));
    has(
        &gate.finish().await.exits(3).json(),
        json!({"writes": [{"state": "not_sent"}, {"state": "not_sent"}]}),
    );
}

#[tokio::test]
async fn the_twin_of_an_unknown_write_is_refused_until_that_is_resolved() {
    for (wire, applied) in [(Wire::Plain, true), (Wire::H1, false), (Wire::H2, true)] {
        let (origin, (home, gate)) = (Origin::new(wire).await, record().await);
        let pay = |body: &str| post(origin.url("/pay")).form(body);
        origin.hangs_up("/pay");
        let lost = lose(&gate, &pay("sum=5&csrf_token=a")).await;
        origin.answers("/pay", 200, &[], "ok");

        gate.send(&pay("sum=5&csrf_token=b")).await.refused(403, "twin_of_unknown");

        origin.only();
        arrives(&gate.client(), &origin, &[pay("sum=6&csrf_token=a")]).await;
        let report = gate.finish().await.exits(3).json();
        has(&report["writes"], json!([{"state": "unknown"}, {"twin_of": lost}, {"state": "sent"}]));
        says(report["summary"].as_str().unwrap(), "outcome unknown");

        let later = Gate::start(&home, "record", "").await;
        blocked(&later.client(), &origin, "twin_of_unknown", &[pay("sum=5&csrf_token=a")]).await;
        has(&told(&home, &["pending", "--unknown"]).await, json!([{"id": lost}]));
        home.run(&["approve", &lost]).await.exits(1);
        let resolve = ["resolve", &lost, if applied { "--applied" } else { "--not-applied" }];
        has(&told(&home, &resolve).await, json!({"state": "resolved", "applied": applied}));
        home.run(&resolve).await.exits(1);
        arrives(&later.client(), &origin, &[pay("sum=5&csrf_token=a")]).await;
    }
}

#[tokio::test]
async fn no_byte_of_a_large_twin_leaves() {
    let (origin, (_, gate)) = (Origin::new(Wire::Both).await, record().await);
    let send = async |mebibytes| {
        let connection = gate.client().open(&origin.url("/")).await;
        let sent = connection.start(upload(&origin), Meter::default().body(mebibytes));
        within("the answer", sent).await.unwrap().unwrap()
    };
    origin.hangs_up("/upload");
    send(8).await.failed("answer_lost");
    origin.answers("/upload", 200, &[], "ok");

    send(8).await.refused(403, "twin_of_unknown");

    assert_eq!(origin.only().size, 8 * MIB);
    send(9).await.ok();
    assert_eq!(origin.only().size, 9 * MIB);
}

#[tokio::test]
async fn an_upload_that_broke_off_is_unknown_and_its_retry_is_refused() {
    let (origin, (home, gate)) = (Origin::new(Wire::H1).await, record().await);
    let (feed, body) = body::fed();
    let _sent = gate.client().open(&origin.url("/")).await.start(upload(&origin), body);
    feed.data(vec![1; 2 * MIB as usize]);
    origin.sees("the start", |seen| seen.size > 0).await;
    let id = in_state(&home, "sending").remove(0);

    feed.break_off();

    becomes(&home, &id, "unknown").await;
    origin.sees("the upload to break off", |seen| seen.whole == Some(false)).await;
    origin.only();
    blocked(
        &gate.client(),
        &origin,
        "twin_of_unknown",
        &[Request { body: vec![1; 3 * MIB as usize].into(), ..upload(&origin) }],
    )
    .await;
    arrives(&gate.client(), &origin, &[post(origin.url("/upload")).form("a=1")]).await;
}

#[tokio::test]
async fn a_socket_is_recorded_message_by_message() {
    let (origin, (_, gate)) = (Origin::new(Wire::Both).await, record().await);
    let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;

    link.up("save").await;
    link.down("saved").await;
    link.up("save").await;

    drop(link);
    let message =
        json!({"channel": "message", "state": "sent", "reason": "record", "body": {"text": "save"}});
    let writes = json!([{"channel": "socket", "state": "sent", "status": 101}, message, message]);
    has(&gate.finish().await.exits(0).json()["writes"], writes);
}
