//! What is not a write passes through, from either era to either era.

use super::*;
use crate::support::*;

const ALL_READ: &str = "[[reads]]\ntool = '*'\n";

/// Runs an exchange over stdio and HTTP, in each era of client, before one server.
async fn each_client(server: impl AsyncFn() -> Rig, exchange: impl AsyncFn(&Rig, &Peer)) {
    for era in Era::BOTH {
        println!("a {era:?} client over stdio");
        let rig = server().await;
        exchange(&rig, &rig.spawn(era, "rehearse", ALL_READ, &[]).greeted().await).await;
        println!("a {era:?} client over HTTP");
        let rig = server().await;
        let gate = rig.listen("rehearse", ALL_READ, &[]).await;
        exchange(&rig, &gate.client(era, "ann").await).await;
        assert_eq!(rig.home.ledger_states(), [""; 0]);
    }
}

async fn everything(rig: &Rig, client: &Peer) {
    lists_resources_and_prompts(client).await;
    progress_and_cancellation(rig, client).await;
    change_notices(client).await;
}

async fn lists_resources_and_prompts(client: &Peer) {
    let result = async |method, params| client.request(method, params).await["result"].clone();
    let read = json!({"name": "read", "description": "The tool read", "annotations": {"readOnlyHint": true}});
    has(
        &result("tools/list", json!({})).await,
        json!({"tools": [read, {"name": "write"}], "nextCursor": "rest"}),
    );
    has(&result("tools/list", json!({"cursor": "rest"})).await["tools"][0], json!({"name": "click"}));
    has(&result("resources/list", json!({})).await, json!({"resources": [{"uri": "note://one"}]}));
    has(
        &result("resources/templates/list", json!({})).await,
        json!({"resourceTemplates": [{"name": "note"}]}),
    );
    has(
        &result("resources/read", json!({"uri": "note://one"})).await,
        json!({"contents": [note("Buy milk")]}),
    );
    let missing = client.request("resources/read", json!({"uri": "note://two"})).await;
    has(&missing, json!({"error": {"message": "no such note"}}));
    has(&result("prompts/list", json!({})).await, json!({"prompts": [{"name": "greet"}]}));
    let prompt = result("prompts/get", json!({"name": "greet", "arguments": {"who": "Zoë"}})).await;
    has(&prompt, json!({"messages": [{"content": note("Greet Zoë")}]}));
    let partial =
        json!({"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "who", "value": "A"}});
    has(&result("completion/complete", partial).await, json!({"completion": {"values": ["Ann"]}}));
    let answer = client.call("read", note("a")).await.ran();
    has(&answer.0, json!({"structuredContent": {"input": note("a")}, "_meta": null}));
    if client.era == Era::Modern {
        has(&answer.0, json!({"resultType": "complete"}));
        let listed = result("tools/list", json!({})).await;
        assert!(listed["ttlMs"].is_u64() && listed["cacheScope"].is_string(), "{listed:#}");
    }
}

async fn progress_and_cancellation(rig: &Rig, client: &Peer) {
    let slow = |name| json!({"name": "slow", "arguments": {"note": name}, "_meta": {"progressToken": name}});
    let (kept, dropped) =
        (client.ask("tools/call", slow("kept")).await, client.ask("tools/call", slow("dropped")).await);
    for name in ["kept", "dropped"] {
        let progress = client.hears(|it| it["params"]["progressToken"] == name).await;
        has(&progress, json!({"method": "notifications/progress", "params": {"message": name}}));
    }

    client.cancel(dropped).await;

    let notice = until("a cancellation", || rig.heard("notifications/cancelled").pop()).await;
    let call = rig.heard("tools/call").into_iter().find(|it| it["id"] == notice["params"]["requestId"]);
    has(&call.unwrap(), json!({"params": {"arguments": {"note": "dropped"}}}));
    rig.set("go");
    client.answer(kept.id).await.ran();
}

async fn change_notices(client: &Peer) {
    client.subscribe("note://one").await;
    for change in
        ["tools/list_changed", "prompts/list_changed", "resources/list_changed", "resources/updated"]
    {
        // A stream for notices opens in the background, so the first ones may come before it.
        let method = format!("notifications/{change}");
        within(&method, async {
            while !client.heard().iter().any(|it| it["method"] == method) {
                client.call("announce", json!({})).await.ran();
            }
        })
        .await;
    }
}

#[tokio::test]
async fn all_but_writes_passes_to_a_legacy_server() {
    each_client(async || Rig::speaking(Era::Legacy), everything).await;
}

#[tokio::test]
async fn all_but_writes_passes_to_a_modern_server() {
    each_client(async || Rig::speaking(Era::Modern), everything).await;
}

#[tokio::test]
async fn all_but_writes_passes_to_a_legacy_server_at_a_url() {
    each_client(async || Rig::speaking(Era::Legacy).at_url(&[]).await, everything).await;
}

#[tokio::test]
async fn all_but_writes_passes_to_a_modern_server_at_a_url() {
    each_client(async || Rig::speaking(Era::Modern).at_url(&[]).await, everything).await;
}

#[tokio::test]
async fn each_revision_is_spoken_and_the_server_describes_itself() {
    let rig = Rig::speaking(Era::Modern);
    let about = json!({"instructions": "Mind the notes.", "capabilities": {"tools": {"listChanged": true}}});
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = rig.spawn(Era::Legacy, "record", "", &[]);
        let greeting = client.initialize(version).await;
        has(&greeting, json!({"protocolVersion": version}));
        has(&greeting, about.clone());
        client.call("write", note(version)).await.ran();
    }
    let found = rig.spawn(Era::Modern, "record", "", &[]).request("server/discover", json!({})).await;
    has(&found["result"], about);
    says(&found["result"]["supportedVersions"].to_string(), "2026-07-28");
}

#[tokio::test]
async fn two_callers_with_one_progress_token_each_get_their_own_progress() {
    let rig = Rig::new();
    let gate = rig.listen("record", "", NAMED).await;
    let mut clients = Vec::new();
    for name in ["ann", "bob"] {
        let client = gate.client(Era::Modern, name).await;
        let slow = json!({"name": "slow", "arguments": {"note": name}, "_meta": {"progressToken": 1}});
        let asked = client.ask("tools/call", slow).await;
        client.hears(|it| it["params"]["progressToken"] == 1).await;
        clients.push((name, client, asked));
    }
    rig.set("go");
    for (name, client, asked) in clients {
        client.answer(asked.id).await.ran();
        has(&client.heard().into(), json!([{"params": {"message": name}}, {"id": asked.id}]));
    }
}

#[tokio::test]
async fn meta_reaches_the_server() {
    let rig = Rig::new();
    rig.gate("record", "", &[]).await.call_with("write", note("a"), json!({"trace": "t-1"})).await.ran();
    has(&rig.heard("tools/call")[0], json!({"params": {"_meta": {"trace": "t-1"}}}));
}

#[tokio::test]
async fn all_but_writes_passes_to_a_server_with_one_stream() {
    each_client(async || Rig::new().at_url(&["--sse"]).await, everything).await;
}

#[tokio::test]
async fn a_server_that_has_ended_is_started_again() {
    let rig = Rig::new();
    let client = rig.gate("rehearse", ALL_READ, &[]).await;
    client.subscribe("note://one").await;
    let lost = client.request("tools/call", json!({"name": "crash"})).await;
    assert!(lost["error"].is_object() || lost["result"]["isError"] == true, "{lost:#}");
    client.call("read", note("a")).await.ran();
    assert_eq!(rig.heard("initialize").len(), 2);
}

#[tokio::test]
async fn the_gate_exits_0_at_the_end_of_stdin_or_a_signal() {
    let rig = Rig::new();
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGINT)] {
        let client = rig.gate("rehearse", "", &[]).await;
        client.call("write", note("a")).await.blocked("rehearse");
        assert_eq!(client.end(signal).await.code(), Some(0), "{signal:?}");
    }
    rig.process("rehearse", "", &[]).finish().await.exits(0);
    let gate = rig.listen("rehearse", "", &[]).await;
    let client = gate.client(Era::Legacy, "ann").await;
    client.subscribe("note://one").await;
    gate.process.signal(Signal::SIGTERM);
    gate.process.ends().await.exits(0);
}
