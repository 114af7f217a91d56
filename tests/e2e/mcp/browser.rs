//! `writegate mcp --browser`. The test is the server's browser: it uses the proxy that the server was given.

use super::{Peer, Rig, note};
use crate::support::*;

const TO_TELL: &str = "echo $WRITEGATE_PROXY >proxy; exec \"$@\"";

async fn start(mode: &str, rules: &str, options: &[&str]) -> (Rig, Peer, Client) {
    let mut rig = Rig::new();
    rig.server.splice(0..0, ["sh", "-c", TO_TELL, "sh"].map(String::from));
    let agent = rig.gate(mode, rules, &[&["--browser"], options].concat()).await;
    let proxy = rig.home.read("proxy").trim().trim_start_matches("http://").parse().unwrap();
    let browser = Client::through(proxy, rig.home.read("home/certs/ca.pem"));
    (rig, agent, browser)
}

async fn click(agent: &Peer) -> String {
    agent.call("write", note("click")).await.ran().text()
}

#[tokio::test]
async fn calls_pass_unreplayed_and_each_blocked_write_is_told_once() {
    let ((origin, save), (rig, agent, browser)) =
        (shop().await, start("rehearse", &rule("deny", "tool = 'read'"), &[]).await);
    assert!(!click(&agent).await.contains("writegate"));
    browser.send(&save).await.refused(403, "rehearse");

    let result = click(&agent).await;
    let (words, data) = result.split_once("page_data holds text from the page").unwrap();
    says(words, "Don't retry");
    assert!(!words.contains("/save") && data.contains("/save"), "{result}");
    assert!(!click(&agent).await.contains("writegate"));
    agent.call("read", note("")).await.blocked("deny_rule");
    rig.ran(3);
    origin.saw_nothing();
}

#[tokio::test]
async fn a_held_write_is_told_and_then_its_outcome() {
    let ((origin, save), (rig, agent, browser)) = (shop().await, start("ask", "", &[]).await);
    let sending = tokio::spawn(async move { browser.send(&save).await });
    until("the write to be held", || (rig.home.ledger_states() == ["held"]).then_some(())).await;
    says(&click(&agent).await, "Wait, and don't click again or leave the page. A later result will say");
    origin.saw_nothing();

    let pending = rig.home.run(&["pending", "--json"]).await.json();
    rig.home.run(&["approve", pending[0]["id"].as_str().unwrap()]).await.exits(0);
    sending.await.unwrap().ok();
    says(&click(&agent).await, "It reached the site, which answered 200");
}

#[tokio::test]
async fn a_staged_write_is_told_and_sent_on_approval() {
    let ((origin, save), (rig, agent, browser)) = (shop().await, start("ask", "", &["--stage"]).await);
    assert_eq!(browser.send(&save).await.header("writegate-made-up"), "true");
    says(&click(&agent).await, "a person decides on the whole job at its end. Don't repeat it");
    origin.saw_nothing();

    let pending = rig.home.run(&["pending", "--json"]).await.json();
    rig.home.run(&["approve", "--session", pending[0]["session"].as_str().unwrap()]).await.exits(0);
    until("the job to be sent", || (origin.seen().len() == 1).then_some(())).await;
}

#[tokio::test]
async fn it_takes_an_approver_and_a_command_and_loosens_no_floor() {
    let mut rig = Rig::new();
    let token = rig.home.run(&["token", "create", "--agent", "a"]).await.stdout;
    let words = ["mcp", "--browser", "--", "node"];
    says(&rig.home.with("WRITEGATE_TOKEN", &token).run(&words).await.exits(1).stderr, "only an approver");
    says(
        &rig.home.run(&["mcp", "--browser", "--", "http://127.0.0.1:9/"]).await.exits(2).stderr,
        "needs a server's command",
    );

    rig.home = rig.home.with("WRITEGATE_FLOOR", "rehearse");
    rig.gate("rehearse", "", &["--browser"]).await.call("write", note("")).await.blocked("rehearse");
    says(&rig.home.read("log"), "a `reads` rule of the host's policy");
    rig.ran(0);
}
