//! A socket's message is given a meaning only if serde_json finds that meaning in it.

use bytes::Bytes;
use http::StatusCode;
use serde_json::Value;

use super::stretch;
use crate::{
    model::{Action, Channel, Scheme, Target},
    protocol::{Message, Packet, ProtocolId, Refusal, Request, packet, payload},
};

pub(super) const REFUSAL: Refusal =
    Refusal { sentence: "no", code: "BLOCKED", status: StatusCode::FORBIDDEN };

/// The input is a message. It is read as GraphQL and as Socket.IO, and as a polling POST.
pub fn sockets(data: &[u8]) {
    let bytes = Bytes::from(stretch(data, &[130, 600]));
    let text = str::from_utf8(&bytes);
    for protocol in ProtocolId::all().filter(|protocol| protocol.about().is_assumed) {
        assert!(!Message::read(Some(protocol), bytes.clone(), false).is_understood);
        let message = Message::read(Some(protocol), bytes.clone(), true);
        if !message.is_understood {
            assert_eq!(*message.body.bytes(), bytes);
            continue;
        }
        let text = text.expect("only text has a meaning");
        let names = calls(protocol, &message);
        match protocol.about().socket_name {
            Some("graphql-ws") => graphql_ws(&message, text),
            Some("socket.io") => socket_io(&message, text, &names),
            other => panic!("{other:?} has no oracle here"),
        }
    }
    if let Ok(text) = text {
        polling(text);
    }
}

/// The names that a rule would be given.
fn calls(protocol: ProtocolId, message: &Message) -> Vec<String> {
    let action = Action {
        channel: Channel::Message,
        method: "POST",
        target: &Target::parse(Scheme::Https, "shop.test").expect("a host"),
        path: "/",
        query: None,
        headers: &message.headers,
        has_body: true,
    };
    let reading = protocol.read(&Request::new(action, Some(&message.body), Some(message)));
    reading.calls().map(|calls| calls.names.clone()).unwrap_or_default()
}

fn graphql_ws(message: &Message, text: &str) {
    let frame = json(text);
    let is_operation = matches!(frame["type"].as_str().expect("a frame has a type"), "subscribe" | "start");
    assert_eq!(is_operation, !message.is_control);
    if is_operation {
        let body = message.body.bytes();
        let is_app_sync = frame["payload"]["data"].as_str().is_some_and(|data| body == data);
        assert!(is_app_sync || serde_json::from_slice::<Value>(body).ok().as_ref() == frame.get("payload"));
        assert_eq!(
            json(&message.refusal(&REFUSAL).expect("an operation can be refused")[0])["id"],
            frame["id"]
        );
    }
}

fn socket_io(message: &Message, text: &str, names: &[String]) {
    if message.is_control {
        // Events, acknowledgements and binary data reach the application.
        return assert!(!text.starts_with('4') || text.starts_with("40") || text.starts_with("41"));
    }
    let (namespace, id, data) = event(text);
    assert_eq!(names, [json(data)[0].as_str().expect("an event has a name")]);
    assert_eq!(message.body.bytes(), data);
    let named = message.headers.get("socket-io-namespace").map(|value| value.as_bytes());
    assert_eq!(named, namespace.map(str::as_bytes));
    let refusal = message.refusal(&REFUSAL);
    assert_eq!(refusal.is_some(), !id.is_empty());
    if let Some(refusal) = refusal {
        let as_event = refusal[0].replacen("43", "42", 1);
        let (to, answered, data) = event(&as_event);
        assert!((to, answered) == (namespace, id) && json(data).is_array());
    }
}

/// `42[<namespace>,][<id>]<JSON>`
fn event(text: &str) -> (Option<&str>, &str, &str) {
    let rest = text.strip_prefix("42").expect("an event starts with 42");
    let named = rest.split_once(',').filter(|_| rest.starts_with('/'));
    let rest = named.map_or(rest, |(_, rest)| rest);
    let (id, data) = rest.split_at(rest.find(|char: char| !char.is_ascii_digit()).unwrap_or(rest.len()));
    (named.map(|(namespace, _)| namespace), id, data)
}

fn polling(text: &str) {
    let packets = payload(text);
    let parted: Vec<_> = text.split('\u{1e}').collect();
    let expected: Vec<_> = parted.iter().copied().map(packet).collect();
    // A payload that is understood hides no packet from a server that parts it at U+001E.
    assert!(!packets.is_empty());
    assert!(parted.len() == 1 || packets == expected || packets.contains(&Packet::Other));
    if text.is_ascii() {
        let counted: String = parted.iter().map(|packet| format!("{}:{packet}", packet.len())).collect();
        assert_eq!(payload(&counted), expected);
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).expect("what has a meaning is JSON")
}
