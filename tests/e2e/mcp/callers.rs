//! Who calls, and in which session.

use super::*;
use crate::support::*;

fn in_session(name: &str) -> Value {
    json!({"agent-session-id": name})
}

/// The `call` of the latest write.
async fn last_call(rig: &Rig) -> Value {
    rig.events().await.pop().unwrap()["call"].clone()
}

#[tokio::test]
async fn over_http_only_an_agents_token_is_let_in() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", NAMED).await;
    let (good, revoked) = (gate.token("ann").await, gate.token("bob").await);
    rig.told(&["token", "revoke", "--agent", "bob"]).await;
    let client = Peer::over_http(Era::Modern, post(&gate.url));
    let call = client.message("tools/call", json!({"name": "write", "arguments": note("a")}));
    let bare = client.envelope(&call).json(call);
    let with = |token: &str| bare.clone().header("authorization", format!("Bearer {token}"));

    let strangers = [with(""), with(&format!("{good}0")), with(&revoked), with(&rig.home.approver_token())];
    for request in strangers.iter().chain([&bare, &get(&gate.url), &request("DELETE", &gate.url)]) {
        assert_eq!(Client::direct().send(request).await.status, 401, "{request:?}");
    }

    rig.ran(0);
    assert_eq!(Client::direct().send(&with(&good)).await.status, 200);
    rig.ran(1);
    has(&last_call(&rig).await, json!({"caller": "ann", "session": "chat"}));
}

#[tokio::test]
async fn the_gate_listens_on_loopback_alone() {
    // The port is taken, so that nothing would be exposed even without the check.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("0.0.0.0:{}", taken.local_addr().unwrap().port());
    let done = Rig::new().process("record", "", &["--listen", &address]).ends().await;
    says(&done.exits(2).stderr, "loopback");
}

#[tokio::test]
async fn a_write_with_no_session_identity_is_refused() {
    let rig = Rig::new();
    let gate = rig.listen("record", READS, &[]).await;
    let client = gate.client(Era::Modern, "ann").await;
    says(&client.call("write", note("a")).await.blocked("no_session").text(), "agent-session-id");
    client.call_with("write", note("a"), in_session("")).await.blocked("no_session");
    let invented =
        Peer::over_http(Era::Modern, gate.request_of("ann").await.header("mcp-session-id", "invented"));
    invented.call("write", note("a")).await.blocked("no_session");
    rig.ran(0);
    client.call("read", note("a")).await.ran();
    client.call_with("write", note("a"), in_session("one")).await.ran();
}

#[tokio::test]
async fn over_http_the_identity_is_the_agents_then_the_protocols_then_the_options() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", NAMED).await;
    let ann = gate.request_of("ann").await;
    let connect = async |era, base: &Request| Peer::over_http(era, base.clone()).greeted().await;

    connect(Era::Modern, &ann).await.call("write", note("a")).await.ran();
    has(&last_call(&rig).await, json!({"session": "chat"}));

    let legacy = connect(Era::Legacy, &ann).await;
    let first = legacy.call("write", note("a")).await.ran();
    legacy.call("write", note("a")).await.replays(&first);
    connect(Era::Legacy, &ann).await.call("write", note("a")).await.ran();

    let first = legacy.call_with("write", note("a"), in_session("one")).await.ran();
    has(&last_call(&rig).await, json!({"session": "one"}));
    for era in Era::BOTH {
        let by_header = connect(era, &ann.clone().header("agent-session-id", "one")).await;
        by_header.call("write", note("a")).await.replays(&first);
    }
    rig.ran(4);
}

#[tokio::test]
async fn over_stdio_the_identity_is_the_agents_then_the_options_then_the_connection() {
    let rig = Rig::new();
    for _ in 0..2 {
        let client = rig.gate("record", "", &[]).await;
        let first = client.call("write", note("a")).await.ran();
        client.call("write", note("a")).await.replays(&first);
    }
    has(&last_call(&rig).await, json!({"caller": "local"}));

    let client = rig.gate("record", "", &["--session", "chat", "--caller", "goose"]).await;
    client.call("write", note("a")).await.ran();
    has(&last_call(&rig).await, json!({"caller": "goose", "session": "chat"}));
    client.call_with("write", note("a"), in_session("one")).await.ran();
    has(&last_call(&rig).await, json!({"session": "one"}));
    rig.ran(4);
}

#[tokio::test]
async fn a_caller_never_gets_the_result_of_another() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", NAMED).await;
    let first = gate.client(Era::Modern, "ann").await.call("write", note("a")).await.ran();
    gate.client(Era::Modern, "bob").await.call("write", note("a")).await.ran();
    gate.client(Era::Modern, "ann").await.call("write", note("a")).await.replays(&first);
    rig.ran(2);
}

#[tokio::test]
async fn a_protocol_session_is_for_the_caller_that_opened_it() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", &[]).await;
    let ann = gate.client(Era::Legacy, "ann").await;
    let call = ann.message("tools/call", json!({"name": "write", "arguments": note("a")}));
    let mut mixed = ann.envelope(&call).json(call);
    mixed.headers.extend(gate.request_of("bob").await.headers);

    assert_eq!(Client::direct().send(&mixed).await.status, 404);

    rig.ran(0);
    ann.call("write", note("a")).await.ran();
}
