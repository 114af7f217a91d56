//! Sockets, and tunnels that hold something other than HTTP.

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::{Message, client::IntoClientRequest};

use crate::support::*;

/// Opens a WebSocket and has one message echoed. The error is the status of a refusal.
async fn chat(client: &Client, origin: &Origin) -> Result<(), u16> {
    let url = origin.url("/live");
    let mut request = url.replacen("http", "ws", 1).into_client_request().unwrap();
    request.headers_mut().insert("sec-websocket-protocol", "chat.v2".parse().unwrap());
    let opening = tokio_tungstenite::client_async(request, client.raw(&url).await.0);
    let (mut socket, answer) = match within("a socket to open", opening).await {
        Err(tokio_tungstenite::tungstenite::Error::Http(answer)) => return Err(answer.status().as_u16()),
        opened => opened.unwrap(),
    };
    assert_eq!(answer.headers()["sec-websocket-protocol"], "chat.v2");
    socket.send(Message::text("delete all")).await.unwrap();
    assert_eq!(within("the echo", socket.next()).await.unwrap().unwrap(), Message::text("delete all"));
    Ok(())
}

#[tokio::test]
async fn with_the_gate_off_a_websocket_passes() {
    unchanged_by("off", async |client| {
        for wire in [Wire::Plain, Wire::H1, Wire::Both] {
            let origin = Origin::new(wire).await;
            chat(&client, &origin).await.unwrap();
            assert_eq!(origin.only().messages, ["delete all"]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_websocket_is_refused_and_reported_but_stops_nothing() {
    for wire in [Wire::Plain, Wire::Both] {
        let origin = Origin::new(wire).await;
        chat(&Client::direct(), &origin).await.unwrap();
        origin.only();
        let gate = Gate::rehearse("").await;

        assert_eq!(chat(&gate.client(), &origin).await, Err(403));

        let socket = json!({"channel": "socket", "state": "blocked", "reason": "socket_refused"});
        has(
            &gate.finish().await.exits(0).json(),
            json!({"writes": [socket], "coverage": {"complete": false}}),
        );
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn any_other_upgrade_is_refused_too() {
    for protocol in ["h2c, tcp", "WebSocket", "made-up/1"] {
        let origin = Origin::new(Wire::Plain).await;
        let upgrade =
            get(origin.url("/")).header("connection", "keep-alive, Upgrade").header("upgrade", protocol);
        control(&origin, &upgrade).await;
        let gate = Gate::rehearse("").await;

        gate.send(&upgrade).await.refused(403, "socket_refused");

        has(&gate.finish().await.json(), json!({"writes": [{"channel": "socket", "state": "blocked"}]}));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn an_origin_cannot_turn_a_read_into_a_socket() {
    let origin = Origin::new(Wire::Plain).await;
    origin.speaks("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: made-up\r\n\r\n");
    assert_eq!(Client::direct().send(&get(origin.url("/"))).await.status, 101);

    assert_eq!(Gate::rehearse("").await.send(&get(origin.url("/"))).await.status, 502);
}

#[tokio::test]
async fn bytes_that_are_not_http_are_closed_and_reported() {
    // How WebRTC starts over TCP: a length, then a STUN request.
    const STUN: &[u8] = b"\x00\x14\x00\x01\x00\x00\x21\x12\xa4\x42twelve-bytes";
    for (mode, wire) in [("rehearse", Wire::Plain), ("rehearse", Wire::H1), ("off", Wire::Plain)] {
        let origin = Origin::new(wire).await;
        let speak = async |client: Client| {
            let mut raw = client.raw(&origin.url("/")).await;
            raw.send(STUN).await;
            raw.rest().await;
        };
        speak(Client::direct()).await;
        assert_eq!(origin.connections(), 1);
        let gate = Gate::start(&Home::new(), mode, "").await;

        speak(gate.client()).await;

        let tunnel = json!({"channel": "tunnel", "state": "blocked", "reason": "not_http"});
        has(&gate.finish().await.exits(0).json(), json!({"writes": [tunnel]}));
        assert_eq!(origin.connections(), 1, "the gate dialled the origin");
    }
}
