//! What the gate keeps of a call.

use super::*;
use crate::support::*;

#[tokio::test]
async fn a_call_is_in_the_events_and_the_report() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", &["--session", "chat", "--server", "notes"]).await;
    gate.client(Era::Modern, "ann").await.call("write", note("Buy milk")).await.ran();

    let write = json!({
        "session": gate.session, "kind": "work", "channel": "tool", "state": "sent",
        "method": "CALL", "url": "mcp://notes/write",
        "body": {"complete": true, "fields": [{"name": "text", "value": "Buy milk"}]},
        "call": {"tool": "write", "caller": "ann", "session": "chat"},
    });
    has(&rig.events().await[1], write.clone());
    let report = rig.home.run(&["session", "report", &gate.session, "--json"]).await.json();
    has(&report, json!({"mode": "record", "outcome": "succeeded", "writes": [write]}));
    says(&rig.home.run(&["events"]).await.exits(0).stdout, "mcp://notes/write");
}

#[tokio::test]
async fn no_secret_argument_and_no_result_is_kept_in_plain_text() {
    let mut rig = Rig::new();
    rig.home = rig.home.with("NOTES_KEY", "key-of-the-notes");
    let rules = "secret_fields = ['pin']\nsecret_env = ['NOTES_KEY']\n[[ask]]\ntool = 'click'";
    let client = rig.gate("record", rules, &[]).await;
    let arguments = json!({"password": "hunter2-hunter2", "deep": {"pin": "pin-8675309"}, "text": "use key-of-the-notes"});
    let first = client.call("write", arguments.clone()).await.ran();
    client.call("write", arguments.clone()).await.replays(&first);
    client.call("click", arguments.clone()).await.held();
    client.call("fail", arguments.clone()).await.is("unknown", "tool_error");

    assert_eq!(rig.runs()[0], arguments);
    rig.receipts().await;
    let printed = ["export", "log"].map(|name| (name.into(), rig.home.read(name).into_bytes()));
    for (path, bytes) in rig.home.state().into_iter().chain(printed) {
        for secret in ["hunter2-hunter2", "pin-8675309", "key-of-the-notes", &first.text()] {
            assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "{secret} is in {path:?}");
        }
    }
}

#[tokio::test]
async fn a_secret_in_the_servers_command_is_not_kept() {
    let mut rig = Rig::new();
    rig.server.extend(["--token".into(), "hunter2-hunter2".into()]);
    rig.gate("record", "", &[]).await.call("write", note("a")).await.ran();
    for (path, bytes) in rig.home.state() {
        assert!(memchr::memmem::find(&bytes, b"hunter2-hunter2").is_none(), "it is in {path:?}");
    }
}

#[tokio::test]
async fn a_reads_rule_is_suggested_for_a_tool_that_its_server_calls_read_only() {
    let rig = Rig::new();
    let client = rig.gate("rehearse", "", &[]).await;
    client.request("tools/list", json!({})).await;
    client.call("read", note("a")).await.blocked("rehearse");
    client.call("write", note("a")).await.blocked("rehearse");
    client.finish().await;
    let session = rig.events().await[0]["session"].as_str().unwrap().to_owned();
    rig.home.write("report.json", rig.home.run(&["session", "report", &session, "--json"]).await.stdout);

    let suggested = rig.home.run(&["policy", "suggest", "report.json"]).await.exits(0).stdout.clone();

    says(&suggested, "[[reads]]");
    let client = rig.gate("rehearse", &suggested, &[]).await;
    client.call("read", note("a")).await.ran();
    client.call("write", note("a")).await.blocked("rehearse");
    rig.home.run(&["policy", "test", &rig.home.policy(""), "report.json"]).await.exits(0);
    rig.home.run(&["policy", "test", &rig.home.policy(&suggested), "report.json"]).await.exits(1);
}

#[tokio::test]
async fn the_server_inherits_the_environment_without_the_gates_token() {
    let mut rig = Rig::new();
    rig.gate("record", "", &[]).await.finish().await;
    rig.home = rig.home.with("WRITEGATE_TOKEN", &rig.home.approver_token()).with("NOTES", "here");
    let seen = rig.gate("record", "", &[]).await.call("environment", json!({})).await.ran();
    has(&seen.0["structuredContent"], json!({"NOTES": "here", "WRITEGATE_TOKEN": null}));
}
