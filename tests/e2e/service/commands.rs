//! The `session` commands, on a daemon's session and on that of a `run`.

use super::{Hosted, curl, session};
use crate::support::*;

#[tokio::test]
async fn open_gives_all_that_a_driver_needs() {
    let daemon = Daemon::new().await;

    let open = daemon.open_with("", &["--no-browser"]).await;

    has(&open.opened, json!({"mode": "rehearse", "cdp_url": null, "browser_pid": null, "writes": []}));
    has(&open.opened, json!({"ca": daemon.home.path("home/certs/ca.pem")}));
    says(&open.opened["chrome_args"].to_string(), &open.proxy().to_string());
    let view = daemon.api().with(&open.token).get(&open.path("")).await.data();
    has(&view, json!({"id": open.id, "watchers": 0}));
    assert!(view["capabilities"].is_array() && view["token"].is_null(), "{view:#}");
}

#[tokio::test]
async fn list_report_and_close_follow_a_session_to_its_end() {
    for gate in Hosted::both().await {
        let (origin, save) = shop().await;
        let mut kept = gate.client.open(&origin.url("/")).await;
        kept.send(&save).await.refused(403, "rehearse");
        has(
            &gate.list().await,
            json!([{"id": gate.id, "mode": "rehearse", "holder": "guard", "state": "open"}]),
        );
        says(&gate.home.run(&["session", "list"]).await.exits(0).stdout, &gate.id);

        for verb in ["report", "close", "close", "report"] {
            let writes = json!([{"state": "blocked", "body": {"text": "title=New"}}]);
            let report = json!({"session": gate.id, "outcome": "partially_succeeded", "writes": writes});
            has(&gate.session(verb, &[]).await.exits(0).json(), report);
        }

        has(&gate.list().await, json!([{"state": "closed"}]));
        let late = within("an answer", kept.stream(&get(origin.url("/")), body::full(""))).await;
        assert!(late.is_err() || late.is_ok_and(|answer| answer.status() == 403));
        for (verb, rest) in
            [("do", &["--", "touch", "started"][..]), ("mark", &["a"]), ("gate", &["--person"])]
        {
            says(&gate.session(verb, rest).await.exits(1).stderr, &gate.id);
        }
        assert!(!gate.home.has("started"));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn do_reports_each_write_once_and_idle_ones_too() {
    for gate in Hosted::both().await {
        let (origin, save) = shop().await;
        gate.client.send(&save).await.refused(403, "rehearse");

        let first = gate.session("do", &["--", "sh", "-c", &curl(&origin.url("/own"))]).await;
        let second = gate.session("do", &["--", "echo", "said"]).await;

        has(
            &first.exits(3).json(),
            json!({"writes": [{"url": origin.url("/save")}, {"url": origin.url("/own")}]}),
        );
        has(&second.exits(0).json(), json!({"writes": []}));
        says(&second.stderr, "said");
        has(&gate.list().await, json!([{"state": "open"}]));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn do_gives_1_for_a_failed_command_and_3_outranks_it() {
    let ((origin, save), daemon) = (shop().await, Daemon::new().await);
    let open = daemon.open("rehearse", "").await;
    let run = async |command| session(&daemon.home, "do", &[&open.id, "--", command]).await;

    run("false").await.exits(1);
    open.send(&post(origin.url("/ping")).body("text/ping", "PING")).await;
    has(&run("true").await.exits(0).json(), json!({"writes": [{"kind": "noise"}]}));
    open.send(&save).await;
    run("false").await.exits(3);
}

#[tokio::test]
async fn a_command_that_cannot_start_loses_no_idle_write() {
    let ((_origin, save), daemon) = (shop().await, Daemon::new().await);
    let open = daemon.open("rehearse", "").await;
    open.send(&save).await;

    let missing = session(&daemon.home, "do", &[&open.id, "--", "./missing"]).await;
    let next = session(&daemon.home, "do", &[&open.id, "--", "true"]).await;

    assert_ne!(missing.code, Some(0));
    says(&missing.stderr, "./missing");
    assert_eq!([missing, next].iter().filter(|done| done.stdout.contains("/save")).count(), 1);
}

#[tokio::test]
async fn a_mark_names_the_writes_that_follow_it() {
    for gate in Hosted::both().await {
        let (origin, save) = shop().await;

        gate.session("mark", &["click Save"]).await.exits(0);
        gate.client.send(&save).await;
        let done = gate.session("do", &["--mark", "refund", "--", "sh", "-c", &curl(&origin.url("/"))]).await;

        has(&done.json(), json!({"writes": [{"mark": "click Save"}, {"mark": "refund"}]}));
        let long = gate.session("mark", &[&"x".repeat(201)]).await;
        assert_ne!(long.code, Some(0));
        says(&long.stderr, "200");
    }
}

#[tokio::test]
async fn an_unknown_session_is_named_in_the_error() {
    let [served, run] = Hosted::both().await;
    for home in [&served.home, &run.home, &Home::new()] {
        for command in [
            &["session", "report", "nobody"][..],
            &["session", "close", "nobody"],
            &["session", "mark", "nobody", "a"],
            &["session", "gate", "nobody", "--guard"],
            &["session", "do", "nobody", "--", "touch", "started"],
            &["events", "--session", "nobody"],
            &["events", "--session", "nobody", "--follow"],
        ] {
            says(&home.run(command).await.exits(1).stderr, "nobody");
        }
        assert!(!home.has("started"));
    }
}

#[tokio::test]
async fn an_id_stays_text_in_a_route() {
    let daemon = Daemon::new().await;
    let open = daemon.open("rehearse", "").await;

    for id in [format!("{}/close?", open.id), format!("{}#", open.id), "a b".into()] {
        says(&session(&daemon.home, "close", &[&id]).await.exits(1).stderr, &id);
    }

    has(&daemon.api().get(&open.path("")).await.data(), json!({"state": "open"}));
}

#[tokio::test]
async fn attach_says_why_when_no_browser_is_there() {
    let (_held, address) = closed_port();
    for gate in Hosted::both().await {
        let done = gate.session("attach", &["--cdp", &format!("http://{address}")]).await;

        says(&done.exits(1).stderr, "DevTools");
        has(&gate.list().await, json!([{"state": "open", "watchers": 0}]));
    }
}
