//! What a server says of its tools: that one only reads, or something else than before.

use super::*;
use crate::support::*;

#[tokio::test]
async fn a_tool_that_says_it_reads_is_gated_and_never_replayed_and_gets_a_rule() {
    let rig = Rig::new();
    rig.gate("rehearse", "", &[]).await.call("read", note("a")).await.blocked("rehearse");
    let client = rig.gate("record", "", &[]).await;
    for tool in ["read", "read", "write"] {
        client.call(tool, note("a")).await.ran();
    }
    rig.ran(3);

    let session = rig.events().await.pop().unwrap()["session"].clone();
    rig.home
        .write("report.json", rig.told(&["session", "report", session.as_str().unwrap()]).await.to_string());
    let rules = rig.home.run(&["policy", "suggest", "report.json"]).await.exits(0).stdout.clone();
    assert!(
        rules.contains("[[reads]]") && rules.contains("tool = \"read\"") && !rules.contains("\"write\""),
        "{rules}"
    );
}

#[tokio::test]
async fn an_approval_lapses_when_its_tool_changes() {
    for restarts in [false, true] {
        let rig = Rig::new();
        let mut client = rig.gate("ask", "", NAMED).await;
        let (changing, steady) =
            (client.call("write", note("a")).await.held(), client.call("click", note("a")).await.held());
        rig.told(&["approve", &changing, &steady]).await;

        rig.set("changed");
        if restarts {
            client.finish().await;
            client = rig.gate("ask", "", NAMED).await;
        }

        let anew = client.call("write", note("a")).await.held();
        assert_ne!(anew, changing);
        rig.ran(0);
        let events = rig.events().await;
        has(
            events.iter().rfind(|it| it["id"] == changing).unwrap(),
            json!({"state": "expired", "reason": "tool_changed"}),
        );
        says(&rig.home.read("log"), "changed the tool \"write\"");
        client.call("click", note("a")).await.ran();
        rig.told(&["approve", &anew]).await;
        client.call("write", note("a")).await.ran();
    }
}

#[tokio::test]
async fn a_permitted_tool_that_changes_is_in_the_report() {
    let rig = Rig::new();
    let client = rig.gate("record", "[[permits]]\ntool = 'write'", &[]).await;
    client.call("write", note("a")).await.ran();
    rig.set("changed");
    client.request("tools/list", json!({})).await;
    client.finish().await;

    let session = rig.events().await.pop().unwrap()["session"].clone();
    let report = rig.told(&["session", "report", session.as_str().unwrap()]).await;
    says(&report["coverage"]["notes"].to_string(), "changed the tool");
}
