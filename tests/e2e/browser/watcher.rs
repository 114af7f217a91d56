//! The watcher leaves no trace, holds nothing up, and notices a write that goes round the gate.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{chromium::finish, rig::Rig};
use crate::support::{Value, has, json, says, until};

/// Stands in for the browser, and starts it without the flag that sends every connection to the gate.
const WITHOUT_RESOLVER_RULES: &str = r#"#!/bin/sh
for flag do
  shift
  case $flag in
    --host-resolver-rules=*) set -- "$@" '--host-resolver-rules=MAP *.localhost 127.0.0.1,MAP * ~NOTFOUND,EXCLUDE 127.0.0.1' ;;
    *) set -- "$@" "$flag" ;;
  esac
done
exec "${REAL_BROWSER:-$(command -v chromium chromium-browser google-chrome | head -n 1)}" "$@"
"#;

#[tokio::test]
async fn its_header_never_reaches_the_origin() {
    // A recorded write, an unrecorded one and a socket each take their own way through the proxy.
    let rules = r#"sign_in = [{ host = "a.localhost", path = "/w/*" }]"#;
    let rig = Rig::with_rules(rules).await;

    for (mode, names) in
        [("rehearse", ["sw-install", "sw-activate"]), ("off", ["sw-message", "wss-service-worker"])]
    {
        let pattern = format!("^({})$", names.join("|"));
        finish(rig.spawn(&["--mode", mode], &["channels", "site", &pattern])).await.exits(0);
        let log = rig.take_log();
        assert!(names.iter().all(|name| log.iter().any(|it| it["name"] == *name)), "{mode}: {log:#?}");
        assert!(!json!(log).to_string().contains("writegate"), "{mode}: {log:#?}");
    }
}

#[tokio::test]
async fn a_workers_redirected_post_keeps_its_origin() {
    let rules = r#"sign_in = [
        { host = "*.localhost", path = "/w/redirect" }, { host = "127.0.0.1", path = "/w/redirect" }]"#;
    let rig = Rig::with_rules(rules).await;
    let arrived_with = |origin: &Value| has(&json!(rig.take_log()), json!([{"headers": {"origin": origin}}]));

    // By way of a third origin, `null` is right.
    for (first, origin) in [("A", &rig.site["origins"]["A"]), ("ipTls", &json!("null"))] {
        assert_eq!(rig.bare(&[], &["redirect", first]).await, 200);
        arrived_with(origin);

        finish(rig.spawn(&[], &["redirect", first])).await.exits(0);
        arrived_with(origin);
        assert_eq!(rig.told(), 200);
        let hop = json!({"state": "sent", "source": {"type": "service_worker"}});
        has(&rig.report(), json!({"writes": [hop, hop]}));
    }
}

#[tokio::test]
async fn a_huge_upload_from_a_service_worker_is_attributed_in_little_memory() {
    const SIZE: u64 = 30_000_000;
    let rig = Rig::start().await;
    let driver = ["upload", &SIZE.to_string()];
    rig.control(&driver).await;

    let mut run = rig.spawn(&[], &driver);
    until("the operation to start", || run.stderr().find("do[0]")).await;
    let idle = run.peak_memory();
    rig.until_told(&mut run).await;
    let growth = run.peak_memory() - idle;
    rig.finish(run).await.exits(3);
    assert_eq!(rig.told(), 403);
    let write = json!({"state": "blocked", "source": {"type": "service_worker"}, "body": {"size": SIZE}});
    has(&rig.report(), json!({"writes": [write], "coverage": {"complete": true}}));
    assert!(growth < 24, "the gate grew by {growth} MiB");
}

#[tokio::test]
async fn a_context_with_a_proxy_setting_of_its_own_reaches_nothing() {
    let rig = Rig::start().await;
    // The site stands in for the other proxy.
    for proxy in [rig.site["origins"]["ip"].as_str().unwrap(), "direct://"] {
        rig.bare(&[], &["context", proxy]).await;
        assert!(rig.take_arrivals().contains("context"), "with no gate, nothing arrived by {proxy}");

        let done = rig.rehearse(&[], &["context", proxy]).await;
        rig.told();
        assert_ne!(done.code, Some(4), "nothing went round the gate by {proxy}:\n{}", done.output());
    }
}

#[tokio::test]
async fn a_write_that_goes_round_the_gate_ends_the_session() {
    let mut rig = Rig::start().await;
    let wrapper = rig.home().path("browser");
    fs::write(&wrapper, WITHOUT_RESOLVER_RULES).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700)).unwrap();
    let real = std::env::var("WRITEGATE_BROWSER").unwrap_or_default();
    rig.browser.home =
        rig.home().with("REAL_BROWSER", &real).with("WRITEGATE_BROWSER", wrapper.to_str().unwrap());

    let done = finish(rig.spawn(&[], &["context", "direct://"])).await;
    assert!(rig.take_arrivals().contains("context"), "nothing went round the gate:\n{}", done.output());
    done.exits(4);
    let report = rig.report();
    has(&report, json!({"outcome": "write_gate_lost", "coverage": {"complete": false}}));
    let write = json!({"state": "unseen", "reason": "went_round", "url": rig.url("plain", "context")});
    has(&report["writes"][0], write);

    // A light watch does not hear of the write, but its canary finds the context.
    finish(rig.spawn(&["--watch", "light"], &["context", "direct://"])).await;
    says(&rig.report()["coverage"]["notes"].to_string(), "a browser context failed the canary");
}

#[tokio::test]
async fn a_write_that_ends_inside_the_browser_has_not_gone_round() {
    let rig = Rig::start().await;

    rig.rehearse(&[], &["answered"]).await.exits(0);
    assert_eq!(rig.told(), json!({"preflight": "failed", "worker": 201, "mocked": 202}));
    has(&rig.report(), json!({"outcome": "succeeded", "writes": [], "coverage": {"complete": true}}));
}

#[tokio::test]
async fn worklets_are_resumed() {
    let rig = Rig::start().await;

    rig.rehearse(&[], &["worklets"]).await.exits(0);
    assert_eq!(rig.told(), 0.5);
}
