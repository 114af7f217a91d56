//! Socket.IO over a WebSocket.

use super::{arrives_with_no_gate, speaking};
use crate::support::*;

const PATH: &str = "/socket.io/?EIO=4&transport=websocket";

#[tokio::test]
async fn heartbeats_and_named_events_pass_and_an_ack_tells_of_a_refusal() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&(speaking("socket.io") + &rule("reads", "calls = 'list'"))).await;
    let mut link = Link::open(&gate.client(), &origin, PATH, &[]).await;

    for packet in ["2probe", "5", "40", r#"40/chat,{"room":1}"#, r#"42["list"]"#, r#"42/chat,1["list"]"#] {
        link.up(packet).await;
    }
    for (event, ack) in [(r#"4212["drop",1]"#, "4312"), (r#"42/chat,3["drop",1]"#, "43/chat,3")] {
        arrives_with_no_gate(&origin, event).await;
        link.page.send(event).await;
        let answer: Value = link.page.text().await.strip_prefix(ack).unwrap().parse().unwrap();
        assert!(!answer[0]["error"].is_null(), "{answer}");
    }
    link.down("2").await;
    link.up("3").await;
    link.up("41").await;

    let write = json!({"channel": "message", "state": "blocked", "body": {"text": r#"["drop",1]"#}});
    has(&gate.finish().await.exits(3).json(), json!({"writes": [write, write]}));
}

#[tokio::test]
async fn any_other_write_closes_the_socket() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&(speaking("socket.io") + &rule("reads", "calls = 'list'"))).await;
    for packet in [
        r#"42["drop"]"#,
        r#"451-["drop",{"_placeholder":true,"num":0}]"#,
        r#"431["an answer"]"#,
        "3\u{1e}42[\"drop\"]",
        "42[\"list\"]\u{1e}42[\"drop\"]",
        "drop",
    ] {
        arrives_with_no_gate(&origin, packet).await;
        let mut link = Link::open(&gate.client(), &origin, PATH, &[]).await;

        link.page.send_split(packet, 1).await;

        link.was_cut().await;
    }
}

#[tokio::test]
async fn an_event_that_is_noise_is_dropped_and_the_socket_stays_open() {
    let origin = Origin::new(Wire::Both).await;
    arrives_with_no_gate(&origin, r#"42["typing"]"#).await;
    let gate = Gate::rehearse(&(speaking("socket.io") + "[[noise]]\ncalls = 'typing'")).await;
    let mut link = Link::open(&gate.client(), &origin, PATH, &[]).await;

    link.page.send(r#"42["typing"]"#).await;
    link.up("3").await;

    has(&gate.finish().await.exits(0).json(), json!({"writes": [{"kind": "noise", "state": "blocked"}]}));
}
