//! What one message from a client means, in the protocol that a policy gives its socket.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{socket_io, socket_io::Packet};
use crate::body::strict::{LIMIT, SealedBody};

/// Loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SocketKind {
    Unguarded,
    /// Both `graphql-transport-ws` and the older `graphql-ws`.
    GraphqlWs,
    SocketIo,
    Listen,
}

#[derive(Debug, PartialEq)]
pub enum Meaning {
    /// It keeps the socket going, or ends a subscription.
    Control,
    /// A GraphQL operation. The body is its payload.
    Operation {
        id: Value,
        is_legacy: bool,
    },
    /// A Socket.IO event. The body is its array.
    Event {
        name: String,
        ack: Option<String>,
    },
    Opaque,
}

pub struct Message {
    pub protocol: Option<SocketKind>,
    pub meaning: Meaning,
    /// What the body would come with if it were a request's.
    pub headers: HeaderMap,
    pub body: SealedBody,
}

impl Message {
    pub fn read(protocol: Option<SocketKind>, bytes: Bytes, is_text: bool) -> Self {
        let mut headers = HeaderMap::new();
        let text = str::from_utf8(&bytes).ok().filter(|text| is_text && text.len() <= LIMIT);
        let understood = text.and_then(|text| match protocol? {
            SocketKind::GraphqlWs => graphql(text),
            SocketKind::SocketIo => match socket_io::packet(text) {
                Packet::Control => Some((Meaning::Control, "")),
                Packet::Event(event) => {
                    if !event.namespace.is_empty() {
                        headers.insert(
                            "socket-io-namespace",
                            event.namespace.trim_end_matches(',').parse().ok()?,
                        );
                    }
                    let ack = (!event.ack.is_empty()).then(|| format!("{}{}", event.namespace, event.ack));
                    Some((Meaning::Event { name: event.name, ack }, event.data))
                }
                Packet::Other => None,
            },
            SocketKind::Unguarded | SocketKind::Listen => None,
        });
        let (meaning, body) = understood.map_or((Meaning::Opaque, bytes.clone()), |(meaning, body)| {
            (meaning, bytes.slice_ref(body.as_bytes()))
        });
        let content_type = if is_text { "text/plain" } else { "application/octet-stream" };
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { protocol, meaning, body: SealedBody::new(&headers, body), headers }
    }

    /// The protocol's own way of telling the client that this was not done, if it has one.
    pub fn refusal(&self, sentence: &str, code: &str) -> Option<String> {
        let error = json!({"message": sentence, "extensions": {"code": code}});
        match &self.meaning {
            Meaning::Operation { id, is_legacy } => {
                Some(json!({"id": id, "type": "error", "payload": if *is_legacy { error } else { json!([error]) }}).to_string())
            }
            Meaning::Event { ack: Some(ack), .. } => Some(format!("43{ack}{}", json!([{"error": sentence, "message": sentence}]))),
            _ => None,
        }
    }
}

fn graphql(text: &str) -> Option<(Meaning, &str)> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Frame<'a> {
        #[serde(rename = "type")]
        kind: String,
        #[serde(default)]
        id: Value,
        #[serde(borrow)]
        payload: Option<&'a RawValue>,
    }
    crate::body::strict::json::parse(text.as_bytes()).filter(Value::is_object)?;
    let Frame { kind, id, payload } = serde_json::from_str(text).ok()?;
    match kind.as_str() {
        "connection_init" | "connection_terminate" | "ping" | "pong" | "complete" | "stop" => {
            Some((Meaning::Control, ""))
        }
        "subscribe" | "start" => {
            Some((Meaning::Operation { id, is_legacy: kind == "start" }, payload?.get()))
        }
        _ => None,
    }
}
