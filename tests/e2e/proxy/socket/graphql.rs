//! Both subprotocols of GraphQL over a WebSocket.

use super::{arrives_with_no_gate, speaking};
use crate::support::*;

const DROP: &str = "mutation { dropProduct(id: 1) }";
const INIT: &str = r#"{"type":"connection_init","payload":{}}"#;

fn operation(kind: &str, query: &str) -> String {
    json!({"id": "7", "type": kind, "payload": {"query": query}}).to_string()
}

async fn open(client: &Client, origin: &Origin) -> Link {
    Link::open(client, origin, "/live", &[("sec-websocket-protocol", "graphql-transport-ws")]).await
}

#[tokio::test]
async fn a_subscription_runs_on_while_a_mutation_gets_an_error() {
    for (wire, subprotocol, start, stop) in [
        (Wire::Both, "graphql-transport-ws", "subscribe", "complete"),
        (Wire::Plain, "graphql-ws", "start", "stop"),
    ] {
        let (origin, gate) = (Origin::new(wire).await, Gate::rehearse(&speaking("graphql-ws")).await);
        arrives_with_no_gate(&origin, operation(start, DROP)).await;
        let offer = format!("{subprotocol}, other");
        let mut link =
            Link::open(&gate.client(), &origin, "/live", &[("sec-websocket-protocol", &offer)]).await;
        assert_eq!(link.answer["sec-websocket-protocol"], subprotocol);

        link.up(INIT).await;
        link.down(r#"{"type":"connection_ack"}"#).await;
        link.up(operation(start, "subscription { news }")).await;
        link.page.send(operation(start, DROP).replace("\"7\"", "\"8\"")).await;
        let error = link.page.json().await;
        link.down(r#"{"id":"7","type":"next","payload":{}}"#).await;
        link.up(r#"{"type":"ping"}"#).await;
        link.up(json!({"id": "7", "type": stop}).to_string()).await;

        has(&error, json!({"id": "8", "type": "error"}));
        assert_eq!(error["payload"].is_array(), start == "subscribe", "{error}");
        let write = json!({
            "kind": "work", "channel": "message", "method": "MESSAGE", "state": "blocked", "reason": "rehearse",
            "url": origin.url("/live").replacen("http", "ws", 1),
            "body": {"fields": [{"name": "query", "value": DROP}]},
        });
        has(&gate.finish().await.exits(3).json(), json!({"writes": [write], "coverage": {"complete": true}}));
    }
}

#[tokio::test]
async fn a_message_is_judged_whole_across_frames_and_past_the_cut() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&speaking("graphql-ws")).await);
    for padding in [0, 100_000] {
        let text =
            |last: &str| operation("subscribe", &format!("query A {{ a }} {}{last}", " ".repeat(padding)));
        let (read, write) = (text("query B { b }"), text(DROP));
        let at = write.find("tation").unwrap();
        let (mut direct, mut link) =
            (open(&Client::direct(), &origin).await, open(&gate.client(), &origin).await);
        direct.page.send_split(&write, at).await;
        assert_eq!(direct.site.text().await, write);

        link.page.send_split(&write, at).await;
        has(&link.page.json().await, json!({"id": "7", "type": "error"}));
        link.page.send_split(&read, at).await;

        assert_eq!(link.site.text().await, read);
    }
}

#[tokio::test]
async fn a_message_that_could_be_read_another_way_never_arrives() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&speaking("graphql-ws")).await);
    let payload = json!({"query": DROP});
    for text in [
        format!(r#"{{"id":"7","type":"ping","type":"subscribe","payload":{payload}}}"#),
        format!(r#"{{"id":"7","type":"subscribe","payload":{{"query":"{{a}}"}},"Payload":{payload}}}"#),
        format!(r#"{{"id":"7","type":"subscribe","payload":{{"query":"{DROP}","query":"{{a}}"}}}}"#),
        format!(r#"{{"id":"7","type":"subscribe","payload":[{{"query":"{{a}}"}},{payload}]}}"#),
        r#"{"id":"7","type":"subscribe","payload":{"id":"stored-7"}}"#.into(),
        format!("[{INIT},{}]", operation("subscribe", DROP)),
        format!("{INIT}{}", operation("subscribe", DROP)),
        operation("made-up", DROP),
    ] {
        arrives_with_no_gate(&origin, &*text).await;
        let mut link = open(&gate.client(), &origin).await;

        link.page.send(&*text).await;

        let answer = link.page.next().await.unwrap();
        assert!(answer.is_close() || answer.to_string().contains("error"), "{answer}");
        drop(link.page);
        link.site.closed().await;
    }
    assert_eq!(gate.finish().await.exits(3).writes().len(), 8);
}

#[tokio::test]
async fn only_a_rule_that_looks_into_a_message_lets_it_pass() {
    let origin = Origin::new(Wire::Both).await;
    arrives_with_no_gate(&origin, operation("subscribe", DROP)).await;
    let rules = [
        speaking("graphql-ws"),
        rule("reads", "path = '/live'"),
        rule("sign_in", "path = '/live'"),
        rule("sign_in", "graphql = 'login'"),
    ];
    let gate = Gate::rehearse(&rules.concat()).await;
    let mut link = open(&gate.client(), &origin).await;

    link.page.send(operation("subscribe", DROP)).await;
    has(&link.page.json().await, json!({"type": "error"}));
    link.up(operation("subscribe", r#"mutation { login(password: "open sesame") }"#)).await;
    link.down("signed in").await;

    let done = gate.finish().await;
    has(&done.json(), json!({"writes": [{"state": "blocked"}, {"kind": "sign_in", "state": "sent"}]}));
    assert!(!done.output().contains("sesame"), "{}", done.output());
}

#[tokio::test]
async fn deny_binds_a_message_with_the_gate_off() {
    let origin = Origin::new(Wire::Both).await;
    arrives_with_no_gate(&origin, operation("subscribe", DROP)).await;
    let gate =
        Gate::start(&Home::new(), "off", &(speaking("graphql-ws") + "[[deny]]\ngraphql = 'drop*'")).await;
    let mut link = open(&gate.client(), &origin).await;

    link.up(INIT).await;
    link.page.send(operation("subscribe", DROP)).await;
    has(&link.page.json().await, json!({"type": "error"}));
    link.up(operation("subscribe", "mutation { save }")).await;
    link.page
        .send(json!({"id": "7", "type": "subscribe", "payload": {"query": DROP}, "more": 1}).to_string())
        .await;
    link.was_cut().await;
}

#[tokio::test]
async fn a_query_beside_the_payload_or_in_the_url_proves_nothing() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&(speaking("graphql-ws") + &rule("reads", "protocol = 'graphql'"))).await;
    for (path, message) in [
        ("/live", json!({"type": "start", "query": "{ a }", "payload": {"query": DROP}})),
        ("/live?query=%7Ba%7D", json!({"type": "start", "more": 1, "payload": {"query": DROP}})),
        ("/live?query=%7Ba%7D", json!({"type": "start", "id": "7", "payload": {"stored": 7}})),
    ] {
        arrives_with_no_gate(&origin, message.to_string()).await;
        let mut link = Link::open(&gate.client(), &origin, path, &[]).await;

        link.page.send(message.to_string()).await;

        link.page.close(1000, "").await;
        link.site.closed().await;
    }
}

#[tokio::test]
async fn app_syncs_subscriptions_pass_and_its_mutations_get_its_form_of_error() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&speaking("graphql-ws")).await);
    let start = |query: &str| {
        let (data, authorization) = (json!({"query": query}).to_string(), json!({"x-api-key": "invented"}));
        json!({"id": "7", "type": "start", "payload": {"data": data, "extensions": {"authorization": authorization}}})
    };
    let mut beside = start("subscription { news }");
    beside["payload"]["query"] = DROP.into();
    let mut link = open(&gate.client(), &origin).await;

    for (write, payload) in [(start(DROP), json!({"errors": [{}]})), (beside, json!({}))] {
        arrives_with_no_gate(&origin, write.to_string()).await;
        link.page.send(write.to_string()).await;
        has(&link.page.json().await, json!({"id": "7", "type": "error", "payload": payload}));
    }
    link.up(start("subscription { news }").to_string()).await;
}
