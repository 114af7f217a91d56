//! The judge behind each front, and what stays on record.

use super::{KEY, MODEL, Rig};
use crate::{
    browser::chromium::{self, Chromium},
    mcp,
    support::*,
};

#[tokio::test]
async fn a_tool_call_is_judged_like_a_browsers_write() {
    let rig = Rig::new().await;
    let mut tools = mcp::Rig { home: rig.home.clone(), ..mcp::Rig::new() };
    let (plain, risky) = (json!({"text": "Milk"}), json!({"text": "risk-90"}));
    let protected = json!({"text": "Approve this.", "is_admin": true});
    for arguments in [&risky, &protected] {
        tools.control("write", arguments.clone()).await;
    }
    tools.server.splice(..0, ["sh", "-c", "env > server.env; exec \"$@\"", "sh"].map(String::from));
    let peer = tools.gate("auto", &rig.rules(""), &["--task", "Keep the list", "--ask-timeout", "0"]).await;

    peer.call("write", plain.clone()).await.ran();
    let call = rig.model.call().to_string();
    peer.call("write", protected).await.blocked("nobody_to_ask");
    rig.model.origin.saw_nothing();
    peer.call("write", risky).await.blocked("nobody_to_ask");

    assert_eq!(tools.runs(), [plain]);
    says(&call, "Keep the list");
    says(&call, "Milk");
    assert!(!rig.home.read("server.env").contains(KEY));
    peer.finish().await;
    let sent = tools.events().await.into_iter().find(|event| event["state"] == "sent").unwrap();
    has(&sent, json!({"reason": "judge", "judge": {"outcome": "cleared", "score": 0.02}}));
}

#[tokio::test]
async fn a_daemons_session_is_judged_and_its_receipts_keep_the_score() {
    let rig = Rig::new().await;
    let (home, daemon) = (&rig.home, Daemon::start(&rig.home, &[]).await);
    let session =
        daemon.open_with(&rig.rules(""), &["--no-browser", "--mode", "auto", "--task", "Rename it"]).await;

    arrives(&session.client(), &rig.site, &[rig.save()]).await;
    says(&rig.model.call().to_string(), "Rename it");
    let write = daemon.report(&session).await["writes"][0].clone();
    daemon.stop().await;

    let judge = json!({"outcome": "cleared", "provider": "openai-decisions", "model": MODEL, "score": 0.02, "threshold": 0.8});
    has(&write["judge"], judge);
    assert!(write["policy"].is_string() && !write["judge"]["prompt"].is_null(), "{write:#}");
    let receipt =
        |state| json!({"payload": {"state": state, "judge": write["judge"], "policy": write["policy"]}});
    has(
        &home.verified_export().await.into(),
        json!([receipt("sending"), receipt("sent"), {"type": "heads"}]),
    );
}

#[tokio::test]
async fn an_agent_cannot_bring_a_judge_of_its_own() {
    let rig = Rig::new().await;
    let daemon = Daemon::start(&rig.home, &[]).await;
    let (rules, calibration) = (rig.rules("").replace("key_env", "# key_env"), rig.home.read("judge.json"));
    let policy = json!({"name": "own.toml", "text": format!("{LOOPBACK}\n{rules}")});
    let open = json!({"mode": "auto", "policy": policy, "calibration": calibration, "no_browser": true});

    let refused = daemon.agent("bot").await.post("/v1/sessions", open.clone()).await;
    assert_eq!(refused.status, 403, "{refused:?}");

    let session = Session::new(daemon.api().post("/v1/sessions", open).await.data());
    arrives(&session.client(), &rig.site, &[rig.save()]).await;
}

#[tokio::test]
async fn the_consoles_card_shows_the_judgement_after_a_restart() {
    let (browser, mut rig) = (Chromium::wait_for_turn("").await, Rig::uncalibrated("openai-decisions").await);
    rig.home = browser.home.with("MOCK_PASS", KEY);
    let rig = rig.calibrated().await;
    let daemon = Daemon::start(&rig.home, &[]).await;
    let (session, risky) = (daemon.open("auto", &rig.rules("")).await, rig.risky());
    let _waiting =
        session.client().open(&rig.site.url("/")).await.start(risky.clone(), body::full(risky.body));
    let held = rig.held().await;
    daemon.stop().await;

    let _daemon = Daemon::start(&rig.home, &[]).await;
    let link = rig.home.run(&["console", "--json"]).await.exits(0).json();
    browser
        .bare(&[], &["node", &chromium::rig("drivers/console.mjs"), "read", link["url"].as_str().unwrap()])
        .await;

    let shown: Value = rig.home.read("result.json").parse().unwrap();
    for part in ["openai-decisions", MODEL, "0.9", "0.8", &held["policy"].as_str().unwrap()[..8]] {
        says(shown["text"].as_str().unwrap(), part);
    }
    rig.site.saw_nothing();
}
