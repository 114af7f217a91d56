//! Every way a page can write, and who is said to have written: `tests/rigs/channels/channels.mjs`.

use std::collections::BTreeSet;

use super::rig::Rig;
use crate::support::{Value, json};

/// Where the watcher falls short of the true sender: what the report may say instead.
fn second_best(name: &str) -> Option<&'static str> {
    match name {
        // A page's navigation of one of its frames is put down to that frame.
        "form-multipart"
        | "form-text-plain"
        | "form-request-submit"
        | "form-button-formmethod"
        | "override-navigation" => Some("frame"),
        // Sent by a page as it goes away.
        "beacon-pagehide"
        | "beacon-tab-close"
        | "beacon-visibilitychange"
        | "beacon-unload"
        | "keepalive-pagehide"
        | "fetch-later-tab-close" => Some("unknown"),
        // On a busy machine, a sandboxed frame can write before the watcher has heard from it.
        "fetch-sandboxed-frame" | "form-sandboxed-frame" => Some("unknown"),
        // Sent by nothing that is watched.
        "sw-background-fetch" | "override-audio-worklet" => Some("unknown"),
        _ => None,
    }
}

/// The channels that the driver fired.
fn fired(told: &Value) -> &[Value] {
    assert_eq!(told["errors"], json!({}), "a channel that was never fired proves nothing");
    told["channels"].as_array().unwrap()
}

fn name(channel: &Value) -> &str {
    channel["name"].as_str().unwrap()
}

/// Fires the channels that match `pattern` through a gate. Each must be reported as blocked, with its source.
/// Those in `as_page` may be put down to the page.
async fn rehearse(rig: &Rig, options: &[&str], pattern: &str, as_page: &[&str]) {
    rig.rehearse(options, &["channels", "home", pattern]).await.exits(3);
    let report = rig.report();
    let writes = report["writes"].as_array().unwrap();
    writes.iter().for_each(|write| assert_eq!(write["state"], "blocked", "{write:#}"));

    let mut wrong = Vec::new();
    // WebRTC has no URL to be reported by.
    for channel in fired(&rig.told()).iter().filter(|channel| !name(channel).starts_with("webrtc")) {
        let is_its = |write: &&Value| {
            let url = write["url"].as_str().unwrap().split('?').next().unwrap();
            match rig.site["ports"].get(name(channel)) {
                Some(port) => write["channel"] == "webtransport" && url.ends_with(&format!(":{port}/")),
                None => url.ends_with(&format!("/w/{}", name(channel))),
            }
        };
        let sources: Vec<_> = writes.iter().filter(is_its).map(|write| &write["source"]["type"]).collect();
        let fits = |source: &&Value| {
            (**source == "page" && as_page.contains(&name(channel)))
                || **source == channel["source"]
                || second_best(name(channel)).is_some_and(|other| **source == other)
        };
        // Chrome prerenders nothing for a tab that DevTools is attached to, so that page may never run.
        let is_missing = sources.is_empty() && name(channel) != "fetch-prerendered-page";
        if is_missing || !sources.iter().all(fits) {
            wrong.push(format!("{}: {}, not {}", name(channel), json!(sources), channel["source"]));
        }
    }
    assert!(wrong.is_empty(), "not in the report, or from the wrong source:\n{}", wrong.join("\n"));
}

async fn arrive_with_no_gate_and_not_with_one(rig: &Rig, pattern: &str, as_page: &[&str]) {
    let told = rig.bare(&[], &["channels", "site", pattern]).await;
    let all: BTreeSet<String> = fired(&told).iter().map(|channel| name(channel).into()).collect();
    let silent = &all - &rig.take_arrivals();
    assert!(!all.is_empty() && silent.is_empty(), "with no gate, these did not arrive: {silent:?}");

    rehearse(rig, &[], pattern, as_page).await;
}

#[tokio::test]
async fn every_channel_arrives_with_no_gate_and_none_with_one() {
    arrive_with_no_gate_and_not_with_one(&Rig::start().await, ".", &[]).await;
}

#[tokio::test]
async fn the_headless_shell_lets_no_channel_out_either() {
    let mut rig = Rig::start().await;
    rig.browser.home = rig.home().with("WRITEGATE_BROWSER", "chromium-headless-shell");
    // The shell lacks these three, so they send nothing even with no gate.
    let others = "^(?!(reporting-api|sw-background-fetch|sw-background-sync)$)";
    // It runs a frame in its page's process, and DevTools names no frame for a socket.
    arrive_with_no_gate_and_not_with_one(&rig, others, &["wss-cross-site-frame"]).await;
}

#[tokio::test]
async fn a_light_watch_lets_no_channel_out() {
    let rig = Rig::start().await;
    rig.rehearse(
        &["--watch", "light"],
        &["channels", "home", "^(fetch|form|worker|shared-worker|sw-first|wss)"],
    )
    .await
    .exits(3);
    let listed = rig.report()["writes"].to_string();
    for name in fired(&rig.told()).iter().map(name).filter(|name| *name != "fetch-prerendered-page") {
        assert!(listed.contains(&format!("/w/{name}")), "{name} is not in the report");
    }
}

#[tokio::test]
async fn network_events_alone_name_each_kind_of_worker() {
    let workers = "^(worker|worker-nested|shared-worker|sw-first-statement|sw-background-sync|wss-.*worker)$";
    rehearse(&Rig::start().await, &["--watch", "network"], workers, &[]).await;
}
