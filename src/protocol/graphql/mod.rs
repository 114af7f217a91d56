//! GraphQL, over HTTP and on a socket. `reader` finds the operations in a request, and `selection` makes up
//! an answer to one.

mod descriptions;
mod reader;
mod selection;

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    About, CallKey, Frame, Invent, Protocol, Reading, Refusal, Request, Success, call,
    invent::{by_key, each, in_form_of},
};
use crate::body::strict::{Fields, json};

/// The parser's limit on recursion.
const MAX_NESTING: usize = 200;

pub struct Graphql;

impl Protocol for Graphql {
    fn about(&self) -> &'static About {
        &About {
            name: "graphql",
            socket_name: Some("graphql-ws"),
            key: CallKey::Graphql,
            is_assumed: true,
            tells_effects: true,
            needs_names: false,
        }
    }

    fn read(&self, request: &Request) -> Reading {
        reader::read(request)
    }

    fn may_be_in_query(&self, request: &Request) -> bool {
        request.query_mentions(&["query", "extensions", "operation", "doc", "hash"])
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.offers_subprotocol(|name| matches!(name, "graphql-ws" | "graphql-transport-ws"))
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        let SocketMessage { kind, payload, .. } = call::parse(text, Value::is_object)?;
        match kind.as_str() {
            "ping" | "pong" => Some(Frame::Heartbeat),
            "connection_init" | "connection_terminate" | "complete" | "stop" => Some(Frame::Control),
            "subscribe" | "start" => {
                let payload = payload?;
                let payload = app_sync_operation(payload).map_or(Cow::Borrowed(payload.get()), Cow::Owned);
                Some(Frame::Call { payload, header: None })
            }
            _ => None,
        }
    }

    fn reframe(&self, payload: &str) -> Option<String> {
        let is_payload = json::parse(payload.as_bytes())?.get("type").is_none();
        is_payload.then(|| format!(r#"{{"type":"subscribe","payload":{payload}}}"#))
    }

    fn refusal(&self, message: &str, Refusal { sentence, code, .. }: &Refusal) -> Option<Vec<String>> {
        let SocketMessage { kind, id, payload } = call::parse(message, Value::is_object)?;
        let error = json!({"message": sentence, "extensions": {"code": code}});
        let payload = match kind.as_str() {
            "start" if payload.and_then(app_sync_operation).is_some() => json!({"errors": [error]}),
            "start" => error,
            "subscribe" => json!([error]),
            _ => return None,
        };
        Some(vec![json!({"id": id, "type": "error", "payload": payload}).to_string()])
    }

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        self.read(request).calls()?;
        let in_pairs = |pairs: &Fields| {
            let mut entry: Value = pairs.iter().map(|(name, text)| (name, json_or_text(text))).collect();
            entry.get_mut("operations").map(Value::take).unwrap_or(entry)
        };
        let pairs = request.fields().filter(|_| request.action.has_body).unwrap_or(request.query());
        let asked = request.json().cloned().unwrap_or_else(|| in_pairs(pairs));
        let answers = each(&asked).iter().map(|entry| selection::answer(entry, invent));
        Some(Success::json(&in_form_of(&asked, answers.collect::<Option<_>>()?)?))
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let SocketMessage { kind, id, payload } = call::parse(message, Value::is_object)?;
        let payload = selection::answer(&serde_json::from_str(payload?.get()).ok()?, invent)?;
        let data =
            json!({"id": id, "type": if kind == "start" { "data" } else { "next" }, "payload": payload});
        Some(vec![data.to_string(), json!({"id": id, "type": "complete"}).to_string()])
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let result = |(id, mut reply): (String, Value)| match reply["type"].as_str()? {
            "next" | "data" => Some((id, reply["payload"].take())),
            "error" => Some((id, json!({"errors": reply["payload"]}))),
            _ => None,
        };
        by_key(reply, "id").into_iter().filter_map(result).collect()
    }

    /// Apollo's clients send the document's text when they get exactly this error, with no other key beside
    /// it.
    fn request_for_text(&self) -> Option<Value> {
        Some(
            json!({"errors": [{"message": "PersistedQueryNotFound", "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"}}]}),
        )
    }
}

/// A message of `graphql-transport-ws`, or of the older `graphql-ws`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SocketMessage<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    id: Value,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

/// AWS AppSync sends the operation as a string of JSON, beside the client's credential.
fn app_sync_operation(payload: &RawValue) -> Option<String> {
    let payload = json::parse(payload.get().as_bytes())?;
    let is_all =
        payload.as_object()?.len() == 2 && payload["extensions"].as_object()?.keys().eq(["authorization"]);
    payload["data"].as_str().filter(|_| is_all).map(str::to_owned)
}

/// A value from a query or a form: the JSON that it holds, or else its text as a string.
fn json_or_text(text: &str) -> Value {
    json::parse(text.as_bytes()).unwrap_or_else(|| text.into())
}
