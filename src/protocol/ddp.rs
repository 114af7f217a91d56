//! Meteor's DDP: on a bare socket, or in SockJS on a socket or by polling.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    About, Effect, Frame, Invent, Protocol, Reading, Refusal, Request,
    call::{self, Call},
    invent::by_key,
};

pub struct Ddp;

impl Protocol for Ddp {
    fn about(&self) -> &'static About {
        &About { name: "ddp", socket_name: Some("ddp"), ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        match sockjs_transport(request).filter(|_| request.is_post()) {
            Some("xhr" | "xhr_streaming") if !request.action.has_body => Reading::control(),
            Some("xhr_send") => call::polled(request.utf8().and_then(|text| self.frame(text))),
            _ => Reading::Absent,
        }
    }

    fn recognises_head(&self, request: &Request) -> bool {
        match request.action.is_websocket() {
            true => {
                sockjs_transport(request) == Some("websocket")
                    || request.action.path == "/websocket" && request.action.query.is_none()
            }
            false => matches!(sockjs_transport(request), Some("xhr" | "xhr_streaming" | "xhr_send")),
        }
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        call::frame(messages(text).iter().map(|message| call(message)))
    }

    fn reframe(&self, payload: &str) -> Option<String> {
        Some(json!(call::unframe(payload)?).to_string())
    }

    /// A client keeps what a method did to its own copy of the data until `updated` comes.
    fn refusal(&self, message: &str, refusal: &Refusal) -> Option<Vec<String>> {
        let error = json!({
            "isClientSafe": true, "errorType": "Meteor.Error", "error": refusal.code,
            "reason": refusal.sentence, "message": refusal.sentence,
        });
        reply_to(message, |message| match message["msg"].as_str() {
            Some("method") => method_ends(message, "error", error.clone()),
            Some("sub") => vec![json!({"msg": "nosub", "id": message["id"], "error": error})],
            _ => Vec::new(),
        })
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        reply_to(message, |message| match (message["msg"].as_str(), message["method"].as_str()) {
            (Some("method"), Some(name)) => {
                method_ends(message, "result", invent.result(name, &message["params"]))
            }
            (Some("sub"), _) => vec![json!({"msg": "ready", "subs": [message["id"]]})],
            _ => Vec::new(),
        })
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let messages = messages(reply.strip_prefix('a').unwrap_or(reply));
        let all = messages.iter().flat_map(|message| by_key(message, "id"));
        all.filter(|(_, message)| message["msg"] == "result").collect()
    }
}

/// The two messages that end a method call. Empty for a call with no id, which awaits no reply.
fn method_ends(method: &Value, key: &str, outcome: Value) -> Vec<Value> {
    let ends =
        |id| [json!({"msg": "result", "id": id, key: outcome}), json!({"msg": "updated", "methods": [id]})];
    method["id"].as_str().map(ends).into_iter().flatten().collect()
}

fn reply_to(text: &str, mut reply: impl FnMut(&Value) -> Vec<Value>) -> Option<Vec<String>> {
    let all: Vec<Value> =
        messages(text).iter().map(|it| serde_json::from_str(it).ok()).collect::<Option<_>>()?;
    let replies: Vec<_> = all.iter().flat_map(&mut reply).map(|reply| reply.to_string()).collect();
    let in_sockjs = text.trim_start().starts_with('[');
    (!replies.is_empty()).then(|| if in_sockjs { vec![format!("a{}", json!(replies))] } else { replies })
}

/// The last segment of `…/sockjs/SERVER/SESSION/TRANSPORT`.
fn sockjs_transport<'a>(request: &Request<'a>) -> Option<&'a str> {
    request
        .segments()
        .next()
        .filter(|_| request.segments().nth(3) == Some("sockjs") && request.has_plain_folders())
}

/// SockJS sends an array of messages, each as a string.
fn messages(text: &str) -> Vec<String> {
    serde_json::from_str(text).unwrap_or_else(|_| vec![text.to_owned()])
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Method<'a> {
    msg: String,
    method: String,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    params: Option<&'a RawValue>,
    #[serde(skip_serializing, rename = "id")]
    _id: Option<String>,
    /// The server derives the ids of new documents from this seed, so it is different in every call.
    #[serde(skip_serializing, rename = "randomSeed")]
    _seed: Option<Value>,
}

fn call(text: &str) -> Option<Call> {
    let message: Value = call::parse(text, Value::is_object)?;
    let (call, keys): (_, &[&str]) = match message["msg"].as_str()? {
        "ping" | "pong" => (Call::Heartbeat, &["id"]),
        "connect" => (Call::Control, &["version", "support", "session"]),
        "sub" => (Call::Control, &["id", "name", "params"]),
        "unsub" => (Call::Control, &["id"]),
        "method" => {
            let method: Method = serde_json::from_str(text).ok()?;
            return Call::named(&method.method, Effect::Unknown, &method);
        }
        _ => return None,
    };
    message.as_object()?.keys().all(|key| key == "msg" || keys.contains(&key.as_str())).then_some(call)
}
