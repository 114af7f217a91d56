//! What only the first two revisions have.

use super::*;
use crate::support::*;

const DENY: &str = "[[deny]]\ntool = 'click'";

fn call(client: &Peer, tool: &str) -> Value {
    client.message("tools/call", json!({"name": tool, "arguments": note(tool)}))
}

#[tokio::test]
async fn each_call_of_a_batch_is_gated_by_itself() {
    let rig = Rig::new();
    let gate = rig.listen("record", DENY, &[]).await;
    let over_http = Peer::over_http(Era::Legacy, gate.request_of("ann").await);
    for mut client in [rig.spawn(Era::Legacy, "record", DENY, &[]), over_http] {
        client.initialize("2025-03-26").await;
        let batch = json!([call(&client, "write"), {"jsonrpc": "2.0", "method": "notifications/none"}, call(&client, "click")]);

        client.send(&batch).await;

        let answer_to = async |at: usize| {
            let find = |it: &Value| {
                it.as_array()
                    .cloned()
                    .unwrap_or(vec![it.clone()])
                    .into_iter()
                    .find(|it| it["id"] == batch[at]["id"])
            };
            Answer(find(&client.hears(|it| find(it).is_some()).await).unwrap()["result"].clone())
        };
        answer_to(0).await.ran();
        answer_to(2).await.blocked("deny_rule");
    }
    assert_eq!(rig.runs(), [note("write"), note("write")]);
}

#[tokio::test]
async fn a_client_with_one_stream_is_gated() {
    let rig = Rig::new();
    let gate = rig.listen("record", DENY, &[]).await;
    let base = gate.request_of("ann").await;
    let mut stream = Client::direct().open(&gate.url).await;
    let mut events =
        stream.stream(&Request { method: "GET".into(), ..base.clone() }, body::full("")).await.unwrap();
    let mut next = async || {
        let frame = within("an event", http_body_util::BodyExt::frame(&mut events)).await.unwrap().unwrap();
        String::from_utf8(frame.into_data().unwrap().into())
            .unwrap()
            .split_once("data: ")
            .unwrap()
            .1
            .trim()
            .to_owned()
    };
    let endpoint = Request { headers: base.headers.clone(), ..post(gate.url.replace("/mcp", &next().await)) };
    let client = Peer::over_http(Era::Legacy, endpoint.clone());
    let mut ask = async |message| {
        assert_eq!(Client::direct().send(&endpoint.clone().json(message)).await.status, 202);
        next().await.parse::<Value>().unwrap()["result"].clone()
    };

    let hello = client.message("initialize", json!({"protocolVersion": "2024-11-05"}));
    has(&ask(hello).await, json!({"protocolVersion": "2024-11-05"}));
    let first = Answer(ask(call(&client, "write")).await).ran();
    Answer(ask(call(&client, "write")).await).replays(&first);
    Answer(ask(call(&client, "click")).await).blocked("deny_rule");
    rig.ran(1);
}
