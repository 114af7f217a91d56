//! A run ends, whatever the site and the page do.

use crate::support::*;

/// Sends a write, and leaves its client waiting.
async fn start(gate: &Gate, request: &Request) -> tokio::task::JoinHandle<hyper::Result<Reply>> {
    gate.client()
        .open(&request.url.to_string())
        .await
        .start(request.clone(), body::full(request.body.clone()))
}

#[tokio::test]
async fn a_write_that_is_never_answered_is_unknown_and_the_run_says_what_it_waits_for() {
    let (origin, save) = shop().await;
    let (gate, _never) = (Gate::start(&Home::new(), "record", "").await, origin.stalls("/save"));
    let _client = start(&gate, &save).await;
    origin.sees("the write", |seen| seen.whole.is_some()).await;

    let done = gate.finish().await;

    has(&done.exits(3).json(), json!({"writes": [{"state": "unknown"}]}));
    says(&done.stderr, &format!(" s for the answer to POST {}", save.url));
    origin.only();
}

#[tokio::test]
async fn the_next_operation_starts_without_the_answer_which_may_still_come() {
    let (origin, save) = shop().await;
    let arguments = ["--mode", "record", "--json", "--do", WAIT, "--do", WAIT];
    let (mut gate, go) = (Gate::run(&Home::new(), "", &arguments).await, origin.stalls("/save"));
    let client = start(&gate, &save).await;
    origin.sees("the write", |seen| seen.whole.is_some()).await;

    gate.next().await;

    says(&gate.process.stderr(), &format!("no answer to POST {}", save.url));
    go.cancel();
    client.await.unwrap().unwrap().ok();
    has(&gate.finish().await.exits(0).json(), json!({"writes": [{"state": "sent"}]}));
}

#[tokio::test]
async fn polling_that_always_has_a_request_in_flight_is_not_waited_for() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
    origin.on("/poll", |request| async {
        body::drain(request.into_body()).await?;
        tokio::time::sleep(std::time::Duration::from_millis(700)).await;
        Ok(response(200, &[], body::full("ok")))
    });
    let poll = post(origin.url("/poll")).form("since=0");
    gate.send(&poll).await.ok();
    let client = gate.client().via(Via::H2);
    let polling = tokio::spawn(async move {
        loop {
            let connection = client.open(&poll.url.to_string()).await;
            drop(connection.start(poll.clone(), body::full(poll.body.clone())));
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    });
    until("some polls", || (origin.seen().len() > 3).then_some(())).await;

    let done = gate.finish().await;

    polling.abort();
    assert!(!done.stderr.contains("no answer to"), "{}", done.stderr);
    let sent = done.writes().into_iter().filter(|write| write["state"] == "sent");
    assert_eq!(sent.count(), origin.seen().len());
}

#[tokio::test]
async fn a_held_write_is_waited_for_after_the_last_operation() {
    let ((origin, save), home) = (shop().await, Home::new());
    let mut gate = Gate::start(&home, "ask", "").await;
    let client = start(&gate, &save).await;
    until("the hold", || gate.process.stderr().contains("writegate approve").then_some(())).await;

    gate.process.child.stdin.take();

    let words = format!(" s for a person to approve or deny POST {}", save.url);
    until("the words", || gate.process.stderr().contains(&words).then_some(())).await;
    origin.saw_nothing();
    home.run(&["approve", "--session", &gate.env["WRITEGATE_SESSION"]]).await.exits(0);
    client.await.unwrap().unwrap().ok();
    gate.finish().await.exits(0);
}
