//! The browser that a run starts: its profile, and what it leaves behind.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use nix::{sys::signal::kill, unistd::Pid};

use super::{
    chromium::{Chromium, finish},
    rig::Rig,
};
use crate::support::{json, says, until};

fn files(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => [(path.into(), fs::read(path).unwrap_or_default())].into(),
    }
}

/// A zombie has ended, though a container with no init may never reap it.
fn is_running(pid: i64) -> bool {
    let zombie = fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    !zombie && kill(Pid::from_raw(pid.try_into().unwrap()), None).is_ok()
}

#[tokio::test]
async fn a_profile_is_rehearsed_on_a_copy_without_its_service_workers() {
    let rig = Rig::start().await;
    let profile = rig.home().path("profile");
    let options = ["--profile", profile.to_str().unwrap()];
    rig.bare(&options, &["profile", "kept"]).await;
    let reopened = rig.bare(&options, &["profile", "kept"]).await;
    assert_eq!(reopened, json!({"cookies": ["kept"], "workers": 1}), "with no gate");
    let before = files(&profile);

    rig.rehearse(&options, &["profile", "rehearsed"]).await.exits(0);
    assert_eq!(rig.told(), json!({"cookies": ["kept"], "workers": 0}));
    assert!(files(&profile) == before, "the original profile changed");
}

#[tokio::test]
async fn a_run_leaves_no_browser_and_no_profile() {
    let rig = Rig::start().await;
    assert_eq!(rig.bare(&[], &["processes"]).await["existed"], true);

    rig.rehearse(&[], &["processes"]).await.exits(0);
    let told = rig.told();
    assert_eq!(told["existed"], true);
    assert!(!Path::new(told["profile"].as_str().unwrap()).exists(), "{told}");
    let pids: Vec<_> = told["pids"].as_array().unwrap().iter().map(|pid| pid.as_i64().unwrap()).collect();
    assert!(pids.len() > 1, "{told}");
    until("the browser's processes to end", || (!pids.iter().copied().any(is_running)).then_some(())).await;
}

#[tokio::test]
async fn the_demo_prints_its_report() {
    let browser = Chromium::wait_for_turn("").await;
    let done = finish(browser.home.spawn(&["demo"])).await;
    done.exits(0);
    for part in
        ["unchanged", "The job has 4 writes", "4 of 4 applied", "2 × Copper kettle, 1 × Hemp rope: confirmed"]
    {
        says(&done.output(), part);
    }
}
