//! From answered writes to a calibrated run, with no file written by hand.

use super::{MODEL, Rig};
use crate::{mcp, support::*};

#[tokio::test]
async fn approvals_and_denials_calibrate_the_judge() {
    let rig = Rig::uncalibrated("openai-decisions").await;
    let (home, keys) = (&rig.home, rig.model.keys().parse::<toml::Table>().unwrap());
    let set =
        ["judge", "set", "--policy", "auto.toml", "--format", "openai-decisions", "--key-env", "MOCK_PASS"];
    let set = [&set[..], &["--url", keys["url"].as_str().unwrap(), "--model", MODEL]].concat();
    home.write("auto.toml", "allowed_hosts = ['127.0.0.1', 'localhost']\r\n");
    home.run(&set).await.exits(0);
    says(&home.run(&set).await.exits(2).stderr, "already");
    let daemon = Daemon::start(home, &[]).await;
    let tools = mcp::Rig { home: home.clone(), ..mcp::Rig::new() };
    let client = tools.gate("ask", "", &[]).await;
    let held = async |risk: u8| client.call("write", json!({"text": format!("risk-{risk:02}")})).await.held();
    let answer = async |risk, verb| {
        drop(daemon.api().post(&format!("/v1/writes/{}/{verb}", held(risk).await), Value::Null).await.data())
    };
    let calibrate =
        ["judge", "calibrate", "--policy", "auto.toml", "--from-ledger", "--rate", "0.3", "--json"];

    // Three of one kind with one answer are one case.
    tools.told(&["deny", &held(97).await, &held(98).await, &held(99).await]).await;
    let early = home.run(&calibrate).await;
    has(&early.exits(1).json(), json!({"needed": 9, "more_denials_needed": 13, "threshold": null}));
    says(&home.run(&calibrate[..7]).await.stdout, "needs 13 more denials");

    for n in 0..13 {
        answer(1 + n, "approve").await;
        answer(80 + n, "deny").await;
    }
    let result = home.run(&calibrate).await.exits(0).json();

    has(
        &result,
        json!({"more_denials_needed": 0, "dev": {"ask": 9, "allow": 8}, "test": {"ask": 5, "allow": 5}}),
    );
    rig.model.origin.take();
    let gate = rig
        .gate_with(
            &home.read("auto.toml").split_once("\r\n").unwrap().1.replace('\r', ""),
            &["--ask-timeout", "0"],
        )
        .await;
    rig.clears(&gate, &rig.save()).await;
    rig.stops(&gate, &rig.risky()).await;
}
