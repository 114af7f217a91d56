//! Phoenix channels and LiveView, on a socket or by polling.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    About, Effect, Frame, Invent, Protocol, Reading, Refusal, Request,
    call::{self, Call},
};

pub struct Phoenix;

impl Protocol for Phoenix {
    fn about(&self) -> &'static About {
        &About { name: "phoenix", socket_name: Some("phoenix"), ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        if !request.is_post() || !self.recognises_head(request) {
            return Reading::Absent;
        }
        let calls = |text: &str| call::frame(text.split('\n').map(|line| Push::parse(line)?.call()));
        call::polled(request.utf8().and_then(calls))
    }

    fn recognises_head(&self, request: &Request) -> bool {
        let transport = if request.action.is_websocket() { "websocket" } else { "longpoll" };
        request.segments().next() == Some(transport) && request.parameter("vsn").is_some()
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        call::frame([Push::parse(text)?.call()].into_iter())
    }

    fn refusal(&self, message: &str, refusal: &Refusal) -> Option<Vec<String>> {
        reply_to(message, json!({"status": "error", "response": {"reason": refusal.sentence}}))
    }

    /// LiveView would apply a response to its page as a change, so it gets an empty one.
    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let Push { topic, event, payload, .. } = Push::parse(message)?;
        let is_a_call = !topic.starts_with("lv:") && !event.starts_with("phx_");
        let payload = serde_json::from_str(payload.get()).ok()?;
        let response = if is_a_call { invent.result(&event, &payload) } else { json!({}) };
        reply_to(message, json!({"status": "ok", "response": response}))
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let push = Push::parse(reply).filter(|push| push.event == "phx_reply");
        let result =
            |push: Push| Some((push.reference.to_string(), serde_json::from_str(push.payload.get()).ok()?));
        Vec::from_iter(push.and_then(result))
    }
}

fn reply_to(message: &str, payload: Value) -> Option<Vec<String>> {
    let Push { join_ref, reference, topic, .. } =
        Push::parse(message).filter(|push| !push.reference.is_null())?;
    let reply = match message.trim_start().starts_with('[') {
        true => json!([join_ref, reference, topic, "phx_reply", payload]),
        false => {
            json!({"join_ref": join_ref, "ref": reference, "topic": topic, "event": "phx_reply", "payload": payload})
        }
    };
    Some(vec![reply.to_string()])
}

/// A message. Version 2 sends it as an array in this order, and version 1 as an object.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Push<'a> {
    #[serde(default, skip_serializing)]
    join_ref: Value,
    #[serde(default, skip_serializing, rename = "ref")]
    reference: Value,
    topic: String,
    event: String,
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl<'a> Push<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        call::parse(text, |json| json.is_array() || json.is_object())
    }

    fn call(&self) -> Option<Call> {
        match (self.topic.as_str(), self.event.as_str()) {
            ("phoenix", "heartbeat") => Some(Call::Heartbeat),
            (_, "phx_join" | "phx_leave") => Some(Call::Control),
            // LiveView sends every click and form under this one event, with the handler's name inside.
            (topic, "event") if topic.starts_with("lv:") => {
                let payload: Value = serde_json::from_str(self.payload.get()).ok()?;
                Call::named(&format!("event:{}", payload["event"].as_str()?), Effect::Unknown, self)
            }
            (_, event) => Call::named(event, Effect::Unknown, self),
        }
    }
}
