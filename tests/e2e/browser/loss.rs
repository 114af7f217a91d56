//! A browser that loses its gate, and a gate that loses its browser.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::rig::{Rig, command, joined};
use crate::support::{Daemon, Value, has, json, until};

/// A zombie has no command line.
fn is_running(pid: &Value) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty())
}

#[tokio::test]
async fn a_killed_daemon_takes_its_browser_along_and_lets_no_write_out() {
    let rig = Rig::start().await;
    rig.control(&["post", "plain", "1"]).await;

    let daemon = Daemon::start(rig.home(), &[]).await;
    let session = daemon.open_with("", &["--headless"]).await;
    let driver = command(&["processes"]);
    rig.home()
        .run(&[&["session", "do", &session.id, "--"], &joined(&driver, &[])[..]].concat())
        .await
        .exits(0);
    let told = rig.told();
    let (pids, profile) = (told["pids"].as_array().unwrap(), Path::new(told["profile"].as_str().unwrap()));
    assert!(pids.iter().filter(|pid| is_running(pid)).count() > 1 && profile.exists(), "{told}");

    let mut tab = rig.browser.tab(session.opened["cdp_url"].as_str().unwrap()).await;
    tab.eval("setInterval(() => fetch('/w/post', {method: 'POST'}), 20)").await;
    assert_eq!(tab.send("POST", "/w/post").await, "rehearse");
    has(&daemon.report(&session).await["writes"][0], json!({"state": "blocked"}));
    daemon.process.signal(Signal::SIGKILL);
    let killed = Instant::now();
    until("the browser to end", || (!pids.iter().any(is_running)).then_some(())).await;
    assert!(killed.elapsed() < Duration::from_secs(2), "the browser lived for {:?}", killed.elapsed());
    assert_eq!(rig.take_arrivals(), [].into());
    daemon.process.ends().await;

    let next = Daemon::start(rig.home(), &[]).await;
    until("the next daemon to remove the profile", || (!profile.exists()).then_some(())).await;
    next.stop().await.exits(0);
    let report = rig.home().run(&["session", "report", &session.id, "--json"]).await.exits(4).json();
    has(&report, json!({"outcome": "write_gate_lost"}));
    has(&report["writes"][0], json!({"url": rig.url("plain", "post"), "state": "blocked"}));
}

#[tokio::test]
async fn a_killed_browser_ends_its_run_as_lost() {
    let rig = Rig::start().await;
    let run = rig.spawn(&[], &["interrupt", "stay"]);
    until("the operation to start", || rig.has_told().then_some(())).await;

    let sessions = rig.home().run(&["session", "list", "--json"]).await.exits(0).json();
    let browser = sessions[0]["browser_pid"].as_i64().unwrap();
    kill(Pid::from_raw(browser.try_into().unwrap()), Signal::SIGKILL).unwrap();
    let killed = Instant::now();
    rig.finish(run).await.exits(4);
    assert!(killed.elapsed() < Duration::from_secs(45), "the run waited out its operation");
    has(&rig.report(), json!({"outcome": "write_gate_lost"}));
}
