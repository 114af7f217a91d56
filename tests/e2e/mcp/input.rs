//! Input that is not what it should be reaches no server, and the gate goes on.

use super::*;
use crate::support::*;

/// Messages that hold a call to `write`, or look as if they did, and are no proper request.
fn malformed(client: &Peer) -> Vec<Value> {
    let call = |params| client.message("tools/call", params);
    let good = call(json!({"name": "write", "arguments": note("bad")}));
    let mut notification = good.clone();
    notification.as_object_mut().unwrap().remove("id");
    vec![
        notification,
        call(json!({"name": "write", "arguments": ["bad"]})),
        call(json!({"name": "write", "arguments": "bad"})),
        call(json!({"name": ["write"], "arguments": note("bad")})),
        call(json!({"arguments": note("bad")})),
        client.message("Tools/Call", good["params"].clone()),
        json!([good]),
    ]
}

#[tokio::test]
async fn garbage_on_stdin_is_passed_over() {
    // Even in mode `off`, none of it may go round a deny rule.
    for mode in ["record", "off"] {
        let rig = Rig::new();
        let client = rig.gate(mode, "[[deny]]\ntool = 'write'", &[]).await;
        for line in [&b""[..], b"hello", b"\xff\xfe", b"{\"jsonrpc\":", b"42", b"{}", &[b'['; 10_000]] {
            client.line(line).await;
        }
        for message in malformed(&client) {
            client.line(message.to_string()).await;
        }
        client.call("click", note("good")).await.ran();
        client.finish().await;
        assert_eq!(rig.runs(), [note("good")]);
    }
}

#[tokio::test]
async fn half_a_character_passes_as_the_replacement_character() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    assert_eq!(client.call("cut", note("saved 😀")).await.ran().text(), "saved \u{fffd}");
    client.call_spelled("write", r#"{"text": "saved \ud83d"}"#).await.ran();
    assert_eq!(rig.runs()[1], note("saved \u{fffd}"));
    rig.settles(&["sent", "sent"]).await;
}

#[tokio::test]
async fn a_line_that_is_not_json_hangs_nothing() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    for line in [r#"{"result":{"n":NaN},"id":ID}"#, r#"log {"id":ID,"result":{}}"#, r#"{"result":{"conte"#] {
        client.call("garble", json!({"line": line})).await.is("unknown", "answer_lost");
    }
    client
        .line(r#"{"method":"tools/call","params":{"name":"write","arguments":{"n":NaN}},"id":"odd"}"#)
        .await;
    has(&client.hears(|it| it["id"] == "odd").await, json!({"error": {"code": -32700}}));
    rig.ran(3);
}

#[tokio::test]
async fn a_member_in_another_case_does_not_reach_the_server() {
    let rig = Rig::new();
    let call =
        json!({"name": "read", "Name": "write", "ARGUMENTS": note("bad"), "inputResponses": {"sure": {}}});
    rig.gate("rehearse", READS, &[]).await.request("tools/call", call).await;
    assert_eq!(rig.heard("tools/call")[0]["params"], json!({"name": "read", "arguments": {}}));
}

#[tokio::test]
async fn garbage_over_http_is_refused() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", NAMED).await;
    for era in Era::BOTH {
        let client = gate.client(era, "ann").await;
        let envelope = client.envelope(&json!({"method": "tools/call", "params": {"name": "write"}}));
        for body in malformed(&client).iter().map(Value::to_string).chain(["".into(), "hello".into()]) {
            let reply = Client::direct().send(&envelope.clone().body("application/json", body)).await;
            assert!(reply.status < 500 && !reply.text().contains("\"result\""), "{reply:?}");
        }
        client.call("write", note("good")).await.ran();
    }
    assert!(!rig.home.read("heard").contains("bad"));
}

#[tokio::test]
async fn a_header_that_names_a_read_does_not_make_one() {
    let rig = Rig::new();
    let gate = rig.listen("rehearse", READS, NAMED).await;
    let client = gate.client(Era::Modern, "ann").await;
    let call = |tool| client.message("tools/call", json!({"name": tool}));
    Client::direct().send(&client.envelope(&call("read")).json(call("write"))).await;
    rig.ran(0);
    Client::direct().send(&client.envelope(&call("read")).json(call("read"))).await;
    rig.ran(1);
}

#[tokio::test]
async fn an_unknown_method_is_refused() {
    let rig = Rig::new();
    let client = rig.gate("record", "", &[]).await;
    client.notify("notes/erase", json!({})).await;
    has(&client.request("notes/erase", json!({})).await, json!({"error": {"code": -32601}}));
    client.request("tools/list", json!({})).await;
    assert_eq!(rig.heard("notes/erase"), [] as [Value; 0]);
    has(&rig.direct().await.request("notes/erase", json!({})).await, json!({"result": {"erased": true}}));
}

#[tokio::test]
async fn an_odd_name_is_decided_and_recorded_as_it_is() {
    let rig = Rig::new();
    let client = rig.gate("rehearse", READS, &[]).await;
    let names = ["", "Read", "read ", "x/../read", "read?x", "read#x", "re%61d", "read\n", "\u{1b}[2J"];
    for name in names {
        client.call(name, json!({})).await.blocked("rehearse");
    }
    rig.ran(0);
    has(&rig.events().await.into(), names.map(|name| json!({"call": {"tool": name}})).into());
    assert!(!rig.home.run(&["events"]).await.exits(0).stdout.contains('\u{1b}'));
}

#[tokio::test]
async fn arguments_too_large_for_rules_to_see_match_a_deny_rule_on_fields() {
    let rig = Rig::new();
    let client = rig.gate("record", "[[deny]]\ntool = 'write'\nfields = { force = 'true' }", &[]).await;
    let large = note(&"x".repeat(1 << 20));
    client.call("write", large.clone()).await.blocked("deny_rule");
    client.call("write", note("small")).await.ran();
    client.call("click", large.clone()).await.ran();
    assert!(rig.runs() == [note("small"), large]);
}

#[tokio::test]
async fn a_request_over_16_mib_is_not_run() {
    let rig = Rig::new();
    let huge = |client: &Peer| {
        let call = client.message("tools/call", json!({"name": "write", "arguments": note("HERE")}));
        call.to_string().replace("HERE", &"x".repeat(16 << 20))
    };
    let client = rig.gate("record", "", &[]).await;
    client.line(huge(&client)).await;
    client.call("write", note("a")).await.ran();
    client.finish().await;

    let gate = rig.listen("record", "", NAMED).await;
    let client = gate.client(Era::Legacy, "ann").await;
    let request = client.envelope(&Value::Null).body("application/json", huge(&client));
    let mut connection = Client::direct().open(&gate.url).await;
    // The gate may hang up while the body is still being sent.
    if let Ok(response) =
        within("an answer", connection.stream(&request, body::full(request.body.clone()))).await
    {
        assert_eq!(response.status(), 413);
    }
    client.call("write", note("b")).await.ran();
    assert!(rig.runs() == [note("a"), note("b")]);
}

#[tokio::test]
async fn bad_usage_starts_nothing() {
    let remote = Rig::new().at_url(&[]).await;
    for arguments in [&["mcp"][..], &["mcp", "--"], &["mcp", "--", &remote.server[0], "more"]] {
        remote.home.run(arguments).await.exits(2);
    }
    let rig = Rig::new();
    rig.process("record", "[[writes]]\ntool = 'a'\nreplay = 'no'", &[]).finish().await.exits(2);
    assert!(!rig.home.has("heard"));
}
