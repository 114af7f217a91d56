//! `listen` and `unguarded`, and what holds for a socket of any protocol.

use tokio_tungstenite::tungstenite::Message;

use super::{arrives_with_no_gate, speaking};
use crate::support::*;

const PROTOCOLS: [&str; 4] = ["graphql-ws", "socket.io", "listen", "unguarded"];

#[tokio::test]
async fn under_listen_the_page_only_receives() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&speaking("listen")).await);
    for message in [Message::text("drop all"), Message::binary(vec![0, 255])] {
        arrives_with_no_gate(&origin, message.clone()).await;
        let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;

        link.down("news").await;
        link.down(vec![7; 3 << 20]).await;
        link.page.send(message).await;

        link.was_cut().await;
    }
    let text = json!({"channel": "message", "state": "blocked", "body": {"text": "drop all"}});
    has(&gate.finish().await.exits(3).json(), json!({"writes": [text, {"body": {"size": 2}}]}));
}

#[tokio::test]
async fn a_message_too_long_to_read_is_refused_and_reported() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::rehearse(&speaking("listen")).await);
    let long = "x".repeat(2 << 20);
    arrives_with_no_gate(&origin, &*long).await;
    let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;

    link.page.send(long).await;

    link.was_cut().await;
    has(
        &gate.finish().await.exits(3).json(),
        json!({"writes": [{"channel": "message", "state": "blocked"}]}),
    );
}

#[tokio::test]
async fn no_reads_rule_lets_a_listener_speak() {
    let origin = Origin::new(Wire::Both).await;
    arrives_with_no_gate(&origin, r#"{"command":"subscribe"}"#).await;
    let rules = speaking("listen") + &rule("reads", "fields = { command = 'subscribe' }");
    let gate = Gate::rehearse(&rules).await;
    let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;

    link.page.send(r#"{"command":"subscribe"}"#).await;

    link.was_cut().await;
}

#[tokio::test]
async fn under_unguarded_all_passes_and_coverage_says_so() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&rule("sockets", "path = '/live'\nprotocol = 'unguarded'")).await;
    let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;

    link.up("drop all").await;
    link.down(vec![0, 255]).await;
    assert_eq!(Link::try_open(&gate.client(), &origin, "/other", &[]).await.err(), Some(403));

    let coverage = &gate.finish().await.exits(0).json()["coverage"];
    has(coverage, json!({"complete": false}));
    says(&coverage["notes"].to_string(), "/live");
    says(&coverage["notes"].to_string(), "/other");
}

#[tokio::test]
async fn subprotocols_pings_and_close_codes_are_passed_on() {
    let origin = Origin::new(Wire::Both).await;
    for protocol in PROTOCOLS {
        let gate = Gate::rehearse(&speaking(protocol)).await;
        let offer = [("sec-websocket-protocol", "v2.chat, v1.chat"), ("cookie", "who=ann")];
        let mut link = Link::open(&gate.client(), &origin, "/live", &offer).await;
        assert!(offer.iter().all(|&(name, value)| link.offer[name] == value), "{:?}", link.offer);
        assert_eq!(link.answer["sec-websocket-protocol"], "v2.chat");

        link.site.send(Message::Ping("alive?".into())).await;
        link.down("news").await;
        assert_eq!(link.site.frame().await, Some(Message::Pong("alive?".into())), "{protocol}");
        link.site.close(4401, "signed out").await;
        assert_eq!(link.page.closed().await, Some((4401, "signed out".into())), "{protocol}");

        let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
        link.page.close(4000, "").await;
        assert_eq!(link.site.closed().await, Some((4000, String::new())), "{protocol}");
    }
}

#[tokio::test]
async fn compression_is_offered_only_where_no_message_is_read() {
    let origin = Origin::new(Wire::Plain).await;
    for protocol in PROTOCOLS {
        let gate = Gate::rehearse(&speaking(protocol)).await;
        let offer = [("sec-websocket-extensions", "permessage-deflate")];

        let link = Link::open(&gate.client(), &origin, "/live", &offer).await;

        assert_eq!(link.offer.contains_key(offer[0].0), protocol == "unguarded", "{protocol}");
    }
}

#[tokio::test]
async fn a_sockets_rule_opens_nothing_but_a_websocket_that_no_rule_denies() {
    let origin = Origin::new(Wire::Plain).await;
    let gate = Gate::rehearse(&(speaking("listen") + "[[deny]]\npath = '/admin'")).await;
    let upgrade =
        |to: &str, path: &str| get(origin.url(path)).header("connection", "upgrade").header("upgrade", to);

    blocked(&gate.client(), &origin, "socket_refused", &[upgrade("made-up", "/live")]).await;
    blocked(&gate.client(), &origin, "deny_rule", &[upgrade("websocket", "/admin")]).await;
    blocked(&gate.client(), &origin, "rehearse", &[post(origin.url("/live"))]).await;
}

#[tokio::test]
async fn a_socket_outlives_a_persons_turn_and_their_messages_are_recorded() {
    let (origin, daemon) = (Origin::new(Wire::Both).await, Daemon::new().await);
    let open = daemon.open("rehearse", &speaking("listen")).await;
    let hand_to =
        async |holder: &str| daemon.api().post(&open.path("/gate"), json!({"holder": holder})).await.data();
    let mut link = Link::open(&open.client(), &origin, "/live", &[]).await;

    hand_to("person").await;
    link.up("by a person").await;
    hand_to("guard").await;
    link.down("news").await;
    link.page.send("by a script").await;

    link.was_cut().await;
    let sent = json!({"channel": "message", "state": "sent", "reason": "person"});
    has(&daemon.report(&open).await, json!({"writes": [sent, {"state": "blocked"}]}));
}
