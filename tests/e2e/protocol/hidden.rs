//! Calls that stand where a first look would not find them.

use crate::{
    gate::repeats::{file, multipart, text, typed},
    support::*,
};

#[tokio::test]
async fn an_event_in_jsonp_polling_is_a_write() {
    let origin = Origin::new(Wire::Both).await;
    let poll = |more: &str| post(origin.url(&format!("/socket.io/?EIO=4&transport=polling&sid=abc{more}")));
    let body = "40/x&d=42%5B%22delete_all%22%5D";
    let mut writes = Vec::from(["&j=0", "&j=", "&%6A=1", "&j[]=0"].map(|j| poll(j).body("text/plain", body)));
    writes.push(poll("&j=0").form(body));
    for section in ["reads", "sockets"] {
        let gate = Gate::rehearse(&rule(section, "path = '/socket.io/'\nprotocol = 'socket.io'")).await;

        arrives(&gate.client(), &origin, &[poll("").body("text/plain", "40")]).await;
        blocked(&gate.client(), &origin, "rehearse", &writes).await;

        assert_eq!(gate.finish().await.exits(3).writes().len(), writes.len());
    }
}

#[tokio::test]
async fn events_that_are_sent_at_once_with_no_acks_are_all_reported() {
    let (origin, path) = (Origin::new(Wire::Both).await, "/socket.io/?EIO=4&transport=websocket");
    let names = ["first", "second", "third"];
    let events = names.map(|name| format!(r#"42["{name}"]"#));
    let mut direct = Link::open(&Client::direct(), &origin, path, &[]).await;
    for event in &events {
        direct.up(event.as_str()).await;
    }
    let gate = Gate::rehearse(&rule("sockets", "path = '/socket.io/'\nprotocol = 'socket.io'")).await;
    let mut link = Link::open(&gate.client(), &origin, path, &[]).await;
    link.up("40").await;

    for event in &events {
        link.page.send(event.as_str()).await;
    }

    link.was_cut().await;
    let writes = gate.finish().await.exits(3).writes();
    assert_eq!(writes.len(), 3, "{writes:#?}");
    for (write, name) in writes.iter().zip(names) {
        assert_eq!(write["state"], "blocked");
        says(&write["body"].to_string(), name);
    }
}

#[tokio::test]
async fn a_query_in_the_url_does_not_cover_the_operations_in_the_body() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse("use = ['graphql']").await);
    let (url, mutation) = (origin.url("/graphql?query=%7Ba%7D"), r#"{"query":"mutation { drop }"}"#);
    let parts = [
        file("operations", mutation),
        file("query", "mutation { drop }"),
        text("operations", mutation),
        typed("operations", "application/json", mutation),
        text("operations", r#"{"query":"mutation { drop }",}"#),
        text("operations", &format!("\u{feff}{mutation}")),
    ];

    arrives(
        &gate.client(),
        &origin,
        &[get(&url), post(origin.url("/graphql")).json(json!({"query": "{a}"}))],
    )
    .await;
    let writes = parts.map(|part| multipart(post(&url), "edge", &[part, text("map", "{}")]));
    blocked(&gate.client(), &origin, "rehearse", &writes).await;
}
