//! JSON-RPC calls and Socket.IO polling, read by the names that they call.

use crate::support::*;

fn call(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": []})
}

#[tokio::test]
async fn json_rpc_is_a_read_only_if_every_call_is_named() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&rule("reads", "protocol = 'json-rpc'\ncalls = ['get*', 'ping']")).await;
    let rpc = |body: Value| post(origin.url("/rpc")).json(body);
    let raw = |body: &str| post(origin.url("/rpc")).body("application/json", body);

    arrives(&gate.client(), &origin, &[rpc(call("getUser")), rpc(json!([call("ping"), call("getAll")]))])
        .await;
    let writes = [
        rpc(call("drop")),
        rpc(call("Ping")),
        rpc(json!([call("ping"), call("drop")])),
        rpc(json!([call("ping"), {"jsonrpc": "2.0", "method": "drop"}])),
        rpc(json!([call("ping"), [call("drop")]])),
        rpc(json!([call("ping"), {"id": 2}])),
        rpc(json!([])),
        rpc(json!({"jsonrpc": "2.0", "method": ["ping", "drop"]})),
        raw(r#"{"jsonrpc": "2.0", "method": "ping", "method": "drop"}"#),
        raw(r#"{"jsonrpc": "2.0", "method": "ping", "METHOD": "drop"}"#),
        raw(&format!("{}\n{}", call("ping"), call("drop"))),
        post(origin.url("/rpc?method=drop")).json(call("ping")),
    ];
    blocked(&gate.client(), &origin, "rehearse", &writes).await;
}

#[tokio::test]
async fn a_denied_call_is_found_anywhere_in_a_batch() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::start(&Home::new(), "off", "[[deny]]\ncalls = 'drop*'").await;
    let rpc = |body: Value| post(origin.url("/rpc")).json(body);

    arrives(&gate.client(), &origin, &[rpc(call("save")), get(origin.url("/"))]).await;
    let denied = [rpc(call("dropAll")), rpc(json!([call("save"), call("dropAll")]))];
    blocked(&gate.client(), &origin, "deny_rule", &denied).await;
}

#[tokio::test]
async fn socket_io_polling_passes_control_packets_and_named_events() {
    let origin = Origin::new(Wire::Both).await;
    let url = origin.url("/socket.io/?EIO=4&transport=polling&sid=abc");
    let polls = |packets: &[&str]| -> Vec<Request> {
        packets.iter().map(|&packets| post(&url).body("text/plain;charset=UTF-8", packets)).collect()
    };
    let control = polls(&["3", "40", r#"40/chat,{"room":1}"#, "41", "3\u{1e}40"]);
    let named = polls(&[r#"42["list"]"#, r#"42/chat,7["list",{"page":2}]"#, "3\u{1e}42[\"list\"]"]);
    let writes = polls(&[
        r#"42["drop"]"#,
        "3\u{1e}42[\"drop\"]",
        "42[\"list\"]\u{1e}42[\"drop\"]",
        r#"42["list"]42["drop"]"#,
        r#"451-["drop",{"_placeholder":true,"num":0}]"#,
        r#"431["an answer"]"#,
        r#"1:310:42["drop"]"#,
        "bAQID",
    ]);

    for section in ["reads", "sockets"] {
        let gate = Gate::rehearse(&rule(section, "path = '/socket.io/'\nprotocol = 'socket.io'")).await;
        arrives(&gate.client(), &origin, &control).await;
        blocked(&gate.client(), &origin, "rehearse", &[&named[..], &writes].concat()).await;
    }
    let gate = Gate::rehearse(&rule("reads", "protocol = 'socket.io'\ncalls = 'list'")).await;
    arrives(&gate.client(), &origin, &[control, named].concat()).await;
    blocked(&gate.client(), &origin, "rehearse", &writes).await;
}
