//! ASP.NET Core SignalR with its JSON hub protocol, on a socket or by polling.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    About, Effect, Frame, Invent, Protocol, Reading, Refusal, Request,
    call::{self, Call},
    invent::by_key,
};

/// Each record ends with this.
const END: char = '\u{1e}';

const INVOCATION: u8 = 1;
const COMPLETION: u8 = 3;
const STREAM_INVOCATION: u8 = 4;
const CANCEL: u8 = 5;
const PING: u8 = 6;
const CLOSE: u8 = 7;
const ACK: u8 = 8;

pub struct SignalR;

impl Protocol for SignalR {
    fn about(&self) -> &'static About {
        &About { name: "signalr", socket_name: Some("signalr"), ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        match request.action.method {
            "POST" | "DELETE" if !self.recognises_head(request) => Reading::Absent,
            "POST" if request.action.has_body && !is_negotiation(request) => {
                call::polled(request.utf8().and_then(|text| self.frame(text)))
            }
            "POST" if is_negotiation(request) && !request.action.has_body => Reading::control(),
            // This is how a client that polls says goodbye.
            "DELETE" if !request.action.has_body && !is_negotiation(request) => Reading::control(),
            "POST" | "DELETE" => Reading::UNCLEAR,
            _ => Reading::Absent,
        }
    }

    fn recognises_head(&self, request: &Request) -> bool {
        let Some(id) = request.parameter("id") else { return request.is_post() && is_negotiation(request) };
        if request.action.is_websocket() {
            // A connection's token is 16 bytes in base64url.
            let is_token = id.len() == 22
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            let path = request.action.path.to_ascii_lowercase();
            return is_token || path.contains("signalr") || path.ends_with("hub") || path.contains("/hubs/");
        }
        // `POST /notes?id=7` is common, so the client must say what it is.
        let agents = ["x-signalr-user-agent", "user-agent"].map(|name| request.action.header(name));
        agents.into_iter().flatten().any(|agent| agent.starts_with("Microsoft SignalR/"))
            || request.is_post() && is_negotiation(request)
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        call::frame(records(text)?.map(|record| record?.call()))
    }

    fn reframe(&self, payload: &str) -> Option<String> {
        Some(call::unframe(payload)?.iter().map(|record| format!("{record}{END}")).collect())
    }

    /// A call that was made with `send` awaits nothing, and can't be answered.
    fn refusal(&self, message: &str, refusal: &Refusal) -> Option<Vec<String>> {
        let reply = |id| {
            format!("{}{END}", json!({"type": COMPLETION, "invocationId": id, "error": refusal.sentence}))
        };
        let calls = records(message)?.flatten().filter(|record| record.target.is_some());
        calls.map(|call| call.invocation_id.map(reply)).collect()
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let reply = |call: Record| {
            let arguments = serde_json::from_str(call.arguments?.get()).ok()?;
            let result = invent.result(&call.target?, &arguments);
            let mut completion = json!({"type": COMPLETION, "invocationId": call.invocation_id?});
            if call.kind == Some(INVOCATION) {
                completion["result"] = result;
            }
            Some(format!("{completion}{END}"))
        };
        Some(records(message)?.flatten().filter_map(reply).collect())
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let records = reply.split(END).flat_map(|record| by_key(record, "invocationId"));
        records.filter(|(_, record)| record["type"] == COMPLETION).collect()
    }
}

fn is_negotiation(request: &Request) -> bool {
    request.segments().next() == Some("negotiate") && request.parameter("negotiateVersion").is_some()
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Record<'a> {
    #[serde(rename = "type")]
    kind: Option<u8>,
    target: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    headers: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_ids: Option<Vec<String>>,
    #[serde(skip_serializing)]
    invocation_id: Option<String>,
    /// Only the handshake has this.
    #[serde(skip_serializing)]
    protocol: Option<String>,
    #[serde(skip_serializing, rename = "version")]
    _version: Option<u8>,
    #[serde(skip_serializing, rename = "sequenceId")]
    _acknowledged: Option<u64>,
}

/// A server joins a record that has no end to the next message, so such a message is not understood.
fn records(text: &str) -> Option<impl Iterator<Item = Option<Record<'_>>>> {
    Some(text.strip_suffix(END)?.split(END).map(|record| call::parse(record, Value::is_object)))
}

impl Record<'_> {
    /// A client that resumes a connection sends again all that the server has not counted. After a
    /// refusal their counts differ, so the record that asks to resume is not understood.
    fn call(&self) -> Option<Call> {
        match (self.kind, &self.target, self.arguments, self.protocol.as_deref()) {
            (None, None, None, Some("json")) | (Some(CANCEL | CLOSE | ACK), None, None, None) => {
                Some(Call::Control)
            }
            (Some(PING), None, None, None) => Some(Call::Heartbeat),
            (Some(INVOCATION | STREAM_INVOCATION), Some(target), _, None) => {
                Call::named(target, Effect::Unknown, self)
            }
            _ => None,
        }
    }
}
