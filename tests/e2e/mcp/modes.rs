//! Modes and rules decide a tool call as they do a browser's write.

use super::*;
use crate::support::*;

#[tokio::test]
async fn by_default_a_tool_is_a_write_whatever_its_hint_and_is_rehearsed() {
    let rig = Rig::new();
    rig.control("read", note("a")).await;
    let mut command = rig.home.command();
    command.args(["mcp", "--policy", &rig.home.policy(""), "--"]).args(&rig.server);
    let client = Peer::spawn(Era::Legacy, command.stderr(std::process::Stdio::null())).greeted().await;
    client.request("tools/list", json!({})).await;

    let answer = client.call("read", note("a")).await.blocked("rehearse");

    rig.ran(0);
    has(&rig.events().await.into(), json!([{"id": answer.id(), "state": "blocked"}]));
}

#[tokio::test]
async fn a_read_runs_each_time_unrecorded_unless_a_writes_rule_names_it() {
    let rig = Rig::new();
    let rules = "[[reads]]\ntool = ['re*', 'click']\n[[writes]]\ntool = 'click'\n";
    let client = rig.gate("rehearse", rules, &[]).await;
    client.call("read", note("a")).await.ran();
    client.call("read", note("a")).await.ran();
    client.call("click", note("a")).await.blocked("rehearse");
    rig.ran(2);
    assert_eq!(rig.home.ledger_states(), ["blocked"]);
}

#[tokio::test]
async fn the_error_of_a_read_passes_as_it_is() {
    let rig = Rig::new();
    let client = rig.gate("record", "[[reads]]\ntool = '*'", &[]).await;
    let failed = client.call("fail", json!({})).await;
    has(&failed.0, json!({"isError": true, "content": [note("the disk is full")], "_meta": null}));
    let rejected = client.request("tools/call", json!({"name": "reject"})).await;
    has(&rejected, json!({"error": {"code": -32603, "message": "the disk is full"}}));
}

#[tokio::test]
async fn off_only_passes_through() {
    let rig = Rig::new();
    let gate = rig.listen("off", "", &[]).await;
    let client = gate.client(Era::Modern, "ann").await;
    for _ in 0..2 {
        client.call("write", note("a")).await.ran();
        has(&client.call("fail", note("a")).await.0, json!({"isError": true, "_meta": null}));
    }
    has(&client.request("notes/erase", json!({})).await, json!({"result": {"erased": true}}));
    rig.ran(4);
    assert_eq!(rig.home.ledger_states(), [""; 0]);
}

#[tokio::test]
async fn a_deny_rule_holds_in_every_mode_and_for_reads() {
    let rig = Rig::new();
    rig.control("write", note("drop it")).await;
    let rules = format!("{READS}[[deny]]\ntool = ['write', 'read']\nfields = {{ text = 'drop*' }}");
    for mode in ["off", "record", "ask", "rehearse"] {
        let client = rig.gate(mode, &rules, &[]).await;
        client.call("write", note("drop it")).await.blocked("deny_rule");
        assert!(client.call("read", note("drop it")).await.blocked("deny_rule").mark()["id"].is_null());
        client.call("read", note("keep it")).await.ran();
    }
    assert_eq!(rig.runs(), vec![note("keep it"); 4]);
}

#[tokio::test]
async fn rules_hold_a_call_in_record_and_send_one_in_ask() {
    let rig = Rig::new();
    let rules = "[[ask]]\ntool = 'write'\n[[allow]]\ntool = 'click'\n";
    for mode in ["record", "ask"] {
        let client = rig.gate(mode, rules, &[]).await;
        client.call("write", note("asked")).await.held();
        client.call("click", note("allowed")).await.ran();
    }
    assert_eq!(rig.runs(), vec![note("allowed"); 2]);
}

#[tokio::test]
async fn the_floor_outranks_the_mode() {
    let mut rig = Rig::new();
    rig.control("write", note("a")).await;
    rig.home = rig.home.with("WRITEGATE_FLOOR", "rehearse");
    let client = rig.gate("off", READS, &[]).await;
    client.call("write", note("a")).await.blocked("rehearse");
    client.call("read", note("a")).await.blocked("rehearse");
    has(&client.request("notes/erase", json!({})).await, json!({"error": {"code": -32601}}));
    rig.ran(0);
}

#[tokio::test]
async fn a_rule_for_a_site_lets_no_tool_pass() {
    let rig = Rig::new();
    let rules = rule("reads", "") + &rule("sign_in", "path = '/**'");
    rig.gate("rehearse", &rules, &["--server", "127.0.0.1"])
        .await
        .call("write", note("a"))
        .await
        .blocked("rehearse");
    rig.ran(0);
}

#[tokio::test]
async fn a_write_that_cannot_be_recorded_is_not_run() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    let full = "CREATE TRIGGER full BEFORE INSERT ON writes BEGIN SELECT RAISE(FAIL, 'full'); END";
    rig.home.ledger().execute_batch(full).unwrap();
    client.call("write", note("a")).await.blocked("ledger_unavailable");
    rig.ran(0);
    rig.home.ledger().execute_batch("DROP TRIGGER full").unwrap();
    client.call("write", note("a")).await.ran();
}

#[tokio::test]
async fn a_simulated_call_gets_a_result_that_fits_its_schema_and_can_be_read_back() {
    let rig = Rig::new();
    rig.control("click", note("a")).await;
    let client = rig.gate("rehearse", "[[reads]]\ntool = 'read'", &["--simulate"]).await;
    client.request("tools/list", json!({"cursor": "rest"})).await;

    let made = client.call("ticket", note("a")).await.0;

    let id = made["structuredContent"]["ticket_id"].as_str().unwrap();
    assert_eq!(made["structuredContent"], json!({"ticket_id": id, "text": "a", "state": "open"}));
    has(&made, json!({"isError": false, "_meta": {"writegate": {"simulated": true}}}));
    says(
        client.call("read", json!({"id": id})).await.0["content"][0]["text"].as_str().unwrap(),
        r#""text":"a""#,
    );
    rig.ran(0);
    has(&rig.events().await.into(), json!([{"state": "blocked", "simulated": true}]));
}
