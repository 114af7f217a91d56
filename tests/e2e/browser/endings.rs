//! The report misses no write at the end of a run, and invents none.

use nix::sys::signal::Signal;

use super::{
    chromium::{self, finish},
    rig::{Rig, command, joined},
};
use crate::support::{has, json, says, until};

#[track_caller]
fn reports_only(rig: &Rig, name: &str) {
    has(
        &rig.report(),
        json!({"writes": [{"state": "blocked", "method": "POST", "url": rig.url("A", name)}]}),
    );
}

#[tokio::test]
async fn a_write_after_the_operation_ends_is_reported() {
    let rig = Rig::start().await;
    rig.control(&["late"]).await;

    rig.rehearse(&[], &["late"]).await.exits(3);
    reports_only(&rig, "late");
}

#[tokio::test]
async fn a_write_from_a_page_that_unloads_with_the_run_is_reported() {
    let rig = Rig::start().await;
    rig.control(&["unload"]).await;

    rig.rehearse(&[], &["unload"]).await;
    reports_only(&rig, "unload");
}

#[tokio::test]
async fn a_write_just_before_ctrl_c_is_reported() {
    let rig = Rig::start().await;
    rig.control(&["interrupt"]).await;

    let mut run = rig.spawn(&[], &["interrupt", "stay"]);
    until("the write to start", || {
        assert!(run.child.try_wait().unwrap().is_none(), "the run ended early:\n{}", run.stderr());
        rig.has_told().then_some(())
    })
    .await;
    run.signal(Signal::SIGINT);
    rig.finish(run).await.exits(130);
    reports_only(&rig, "interrupt");
}

#[tokio::test]
async fn the_browsers_calls_home_do_not_clutter_an_idle_run() {
    let rig = Rig::start().await;
    // The site stands in for a proxy that refuses everything, to show that there are such calls.
    let proxy = format!("--browser-arg=--proxy-server={}", rig.site["origins"]["ip"].as_str().unwrap());
    rig.bare(&[&proxy, "--log", "site/arrivals.jsonl", "--expect", "connect"], &["idle"]).await;
    assert!(rig.take_arrivals().contains("connect"), "with no gate, the browser did not call home");

    let done = rig.rehearse(&[], &["idle"]).await;
    done.exits(0);
    let report = rig.report();
    has(&report, json!({"outcome": "succeeded", "writes": [], "coverage": {"complete": true}}));
    let shown = format!("{report:#}\n{}", done.output());
    assert!(!shown.contains("google.com") && !shown.contains("googleapis.com"), "{shown}");
}

#[tokio::test]
async fn a_script_with_a_browser_of_its_own_gets_no_all_clear() {
    let rig = Rig::start().await;
    // Without the preload, which would gate it.
    let node = which::which("node").unwrap().display().to_string();
    let own_browser = ["env".into(), "NODE_OPTIONS=".into(), node, chromium::rig("bare.mjs")];
    let script = [&own_browser[..], &rig.flags(), &["--".into()], &command(&["post", "A", "1"])].concat();

    let done = finish(rig.browser.start(&[], &joined(&script, &[]))).await;
    assert!(rig.take_arrivals().contains("post"), "the script did not go round the gate:\n{}", done.output());
    has(&rig.report(), json!({"writes": [], "coverage": {"complete": false}}));
    says(&done.output(), "WRITEGATE_CDP_URL");
    says(&done.output(), "a browser was started outside the gate");
}
