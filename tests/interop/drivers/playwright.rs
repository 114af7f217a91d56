//! Suites that know nothing of the gate, and each way in which Playwright gets a browser.

use super::{Project, finish};
use crate::{
    chromium::rig,
    support::{has, json, says},
};

const NODE: &[&str] = &["npx", "playwright", "test", "unchanged"];
const PYTHON: &[&str] = &["pytest", "-n", "2", "test_unchanged.py"];
const WRITES: [&str; 6] =
    ["/new-context", "/page-request", "/persistent-request", "/refund", "/refund", "/request-fixture"];

fn sorted(mut paths: Vec<String>) -> Vec<String> {
    paths.sort();
    paths
}

/// The paths of the report's writes, which must all be blocked and have a source.
fn blocked(project: &Project) -> Vec<String> {
    let report = project.report();
    has(&report, json!({"coverage": {"complete": true}, "operations": [{"exit_code": 0}]}));
    let paths = report["writes"].as_array().unwrap().iter().map(|write| {
        let path = write["url"].as_str().unwrap().replace(&project.shop.url(""), "");
        let source = if path == "/refund" { "page" } else { "driver" };
        has(write, json!({"state": "blocked", "source": {"type": source}}));
        path
    });
    assert_eq!(project.take_writes(), [""; 0]);
    sorted(paths.collect())
}

async fn sends_nothing(suite: &[&str]) {
    let project = Project::with_suites().await;
    finish(project.ungated(suite)).await.exits(0);
    assert_eq!(sorted(project.take_writes()), WRITES, "with no gate");

    let mut gated = project.rehearsed(&[], suite);
    gated.env("OWN_BROWSER", rig("stand_in/ungated-chrome"));
    finish(gated).await.exits(3);
    assert_eq!(blocked(&project), WRITES);
}

#[tokio::test]
async fn an_unchanged_suite_in_node_sends_nothing() {
    sends_nothing(NODE).await;
}

#[tokio::test]
async fn an_unchanged_suite_in_python_sends_nothing() {
    sends_nothing(PYTHON).await;
}

#[tokio::test]
async fn a_suite_that_cant_be_gated_fails_before_its_first_test() {
    let project = Project::with_suites().await;
    for (name, value, remedy) in [
        ("BROWSERS", "chromium webkit", "--project=chromium"),
        ("PW_TEST_CONNECT_WS_ENDPOINT", "ws://127.0.0.1:9/", "Let Playwright launch Chromium itself"),
        ("SELENIUM_REMOTE_URL", "http://127.0.0.1:9/", "Unset SELENIUM_REMOTE_URL"),
    ] {
        let mut run = project.rehearsed(&[], NODE);
        run.env(name, value);
        says(&finish(run).await.exits(1).stderr, remedy);
        assert!(project.shop.take().is_empty(), "a test ran with {name}");
    }
}

#[tokio::test]
async fn an_old_version_its_own_server_and_replaced_options_are_gated() {
    let project = Project::with_suites().await;
    for script in [
        "node connections.mjs playwright-core-1.45 launch",
        "node connections.mjs playwright-core own-server",
        "NODE_OPTIONS=--max-old-space-size=500 node connections.mjs playwright-core launch",
    ] {
        let script = format!("export OWN_BROWSER={}; {script}", rig("stand_in/ungated-chrome"));
        finish(project.ungated(&["sh", "-c", &script])).await.exits(0);
        assert_eq!(project.take_writes(), ["/refund", "/page-request"], "with no gate");
        finish(project.rehearsed(&[], &["sh", "-c", &script])).await.exits(3);
        assert_eq!(blocked(&project), ["/page-request", "/refund"], "{script}");
    }
}

#[tokio::test]
async fn it_connects_to_the_gates_browser_and_to_no_other() {
    let project = Project::with_suites().await;
    let script = ["node", "connections.mjs", "playwright-core"];
    finish(project.command(&[&["writegate", "run", "--keep-going", "--"][..], &script, &["cdp"]].concat()))
        .await
        .exits(3);
    assert_eq!(blocked(&project), ["/page-request", "/refund"]);

    let other = project.turn.by_hand(&[]).await;
    for (way, remedy) in [
        (&["cdp", &other.cdp_url][..], "is not behind the gate"),
        (&["server", "ws://127.0.0.1:9/"], "another Playwright server"),
        (&["firefox"], "in Chromium alone"),
    ] {
        says(&finish(project.rehearsed(&[], &[&script, way].concat())).await.exits(1).stderr, remedy);
        assert!(project.shop.take().is_empty());
    }
    other.close().await;
}

#[tokio::test]
async fn a_driver_that_got_round_the_preload_leaves_the_coverage_incomplete() {
    let project = Project::with_suites().await;
    let node = "$(PATH=${PATH#*:} command -v node)";
    for (command, note) in [
        ("connections.mjs playwright-core launch", "a browser was started outside the gate"),
        ("node_modules/.bin/playwright test unchanged -g fixture", "without the gate's preload"),
    ] {
        // The read shows that the note is not the one for a run that no request crossed.
        let script = format!(
            "curl -s -x $WRITEGATE_PROXY --cacert $WRITEGATE_CA $SHOP; NODE_OPTIONS= {node} {command}"
        );
        let run = ["writegate", "run", "--no-browser", "--require-coverage", "--do", &script];
        finish(project.ungated(&run)).await.exits(1);
        assert!(!project.take_writes().is_empty());
        says(&project.report()["coverage"]["notes"].to_string(), note);
    }
}
