//! A client's retries in a rehearsal are one commit point, and the report counts them.

use super::asking;
use crate::support::*;

/// How many points a report has as a plan.
async fn points(home: &Home, report: &Value) -> usize {
    home.write("plan.json", report.to_string());
    let done = asking(home, "", &["--commit", "plan.json"]).await.finish().await;
    done.json()["commit"]["points"].as_array().unwrap().len()
}

#[tokio::test]
async fn curls_retries_are_one_point() {
    let ((origin, save), home) = (shop().await, Home::new());
    let curl =
        format!("curl -sf --retry 2 --retry-all-errors --retry-delay 1 -d title=New {}; true", save.url);
    let policy = home.policy("");

    let done = home
        .run(&[
            "run",
            "--no-browser",
            "--keep-going",
            "--json",
            "--proxy-env",
            "--policy",
            &policy,
            "--do",
            &curl,
        ])
        .await;

    origin.saw_nothing();
    let retry = json!({"state": "blocked", "reason": "rehearse", "retry_of": done.writes()[0]["id"]});
    let summary = format!("would send POST {}; not sent; 2 retries", save.url);
    has(&done.exits(3).json(), json!({"writes": [{"retry_of": null}, retry, retry], "summary": summary}));
    assert_eq!(points(&home, &done.json()).await, 1);
}

#[tokio::test]
async fn another_key_another_mark_or_a_write_in_between_makes_a_new_point() {
    // With nobody to ask, mode ask blocks too.
    for mode in ["rehearse", "ask"] {
        let ((origin, save), home) = (shop().await, Home::new());
        let options =
            ["--mode", mode, "--ask-timeout", "0", "--keep-going", "--json", "--do", WAIT, "--do", WAIT];
        let mut gate = Gate::run(&home, "", &options).await;
        let keyed = |key| save.clone().header("idempotency-key", key);
        let (other, elsewhere) = (post(origin.url("/save")).form("title=Old"), post(origin.url("/log")));

        for write in [&keyed("1"), &keyed("1"), &keyed("2"), &save, &other, &save, &elsewhere, &save] {
            assert_eq!(gate.send(write).await.status, 403);
        }
        gate.next().await;
        gate.send(&save).await;

        let done = gate.finish().await;
        origin.saw_nothing();
        let writes = done.writes();
        let first_of = |write: &Value| writes.iter().position(|first| first["id"] == write["retry_of"]);
        let firsts: Vec<_> = writes.iter().map(first_of).collect();
        assert_eq!(firsts, [None, Some(0), None, None, None, None, None, Some(5), None]);
        says(done.json()["summary"].as_str().unwrap(), "6 more writes not sent; 2 retries");
        assert_eq!(points(&home, &done.json()).await, 7);
    }
}

#[tokio::test]
async fn a_write_that_arrived_before_the_refusal_is_no_retry() {
    let ((origin, save), home) = (shop().await, Home::new());
    let gate = Gate::start(&home, "rehearse", "").await;
    let mut early = gate.client().raw(&origin.url("/")).await;
    let kind = "Content-Type: application/x-www-form-urlencoded";
    let host = origin.address;
    early.send(format!("POST /save HTTP/1.1\r\nHost: {host}\r\n{kind}\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")).await;
    says(&early.head().await, "100 Continue");

    gate.send(&save).await.refused(403, "rehearse");
    early.send("title=New").await;
    early.reply().await.refused(403, "rehearse");

    let done = gate.finish().await;
    assert_eq!(done.writes()[0]["identity"]["exact"], done.writes()[1]["identity"]["exact"]);
    assert_eq!(points(&home, &done.json()).await, 2);
}
