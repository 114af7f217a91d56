//! tRPC. Over HTTP the path names the procedures, and a POST may be a query or a mutation. On a
//! socket each call says which it is.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    About, Answer, Caller, Effect, Frame, Protocol, Reading, Refusal, Request,
    call::{self, Call},
};

/// A longer batch gets one error for all of its calls, which clients also take.
const MAX_ERRORS: usize = 100;

pub struct Trpc;

impl Protocol for Trpc {
    fn about(&self) -> &'static About {
        &About { name: "trpc", socket_name: Some("trpc"), ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        if self.recognises_head(request) { Reading::named(procedures(request)) } else { Reading::Absent }
    }

    fn recognises_head(&self, request: &Request) -> bool {
        let says_so = |segment: &str| segment.split(['-', '_']).any(|word| word.eq_ignore_ascii_case("trpc"));
        if request.action.is_websocket() {
            return request.segments().any(says_so) || request.parameter("connectionParams") == Some("1");
        }
        request.is_post()
            && (request.segments().skip(1).any(says_so)
                || request.action.headers.contains_key("trpc-accept")
                || is_batch(request) && request.media_type() == "application/json")
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        if matches!(text, "PING" | "PONG") {
            return Some(Frame::Heartbeat);
        }
        call::frame(messages(text)?.iter().map(SocketMessage::call))
    }

    fn refusal(&self, message: &str, refusal: &Refusal) -> Option<Vec<String>> {
        let calls = messages(message)?.into_iter().filter(|message| message.params.is_some());
        let reply = |id| json!({"id": id, "error": error(refusal)}).to_string();
        calls.map(|call| call.id.map(reply)).collect()
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        // The client of a streamed batch expects a single error.
        let is_streamed = ["trpc-accept", "accept"]
            .iter()
            .any(|name| request.action.header(name) == Some("application/jsonl"));
        self.recognises_head(request).then(|| {
            let count = procedures(request).map(|names| names.len());
            Box::new(Batch(count.filter(|&count| is_batch(request) && !is_streamed && count <= MAX_ERRORS)))
                as _
        })
    }
}

fn is_batch(request: &Request) -> bool {
    request.parameter("batch") == Some("1")
}

/// Some servers part all of the path at its commas, so one in an earlier segment may name another call.
fn procedures(request: &Request) -> Option<Vec<String>> {
    let last = percent_decode_str(request.segments().next()?).decode_utf8().ok()?;
    let is_plain = |name: &str| {
        !name.trim_matches('.').is_empty()
            && name.chars().all(|symbol| symbol.is_alphanumeric() || "._-$".contains(symbol))
    };
    (request.has_plain_folders() && last.split(',').all(is_plain))
        .then(|| last.split(',').map(str::to_owned).collect())
}

/// How many errors the client awaits in an array. `None` if it awaits a bare one.
struct Batch(Option<usize>);

impl Caller for Batch {
    fn refusal(&self, refusal: &Refusal) -> Answer {
        match self.0 {
            None => Answer::keys(refusal.status, [("error", error(refusal))]),
            Some(count) => {
                let errors = Value::from(vec![json!({"error": error(refusal)}); count]);
                Answer::bytes(refusal.status, "application/json", errors.to_string())
            }
        }
    }
}

/// A client with the superjson transformer looks for the error under `json`.
fn error(refusal: &Refusal) -> Value {
    let (number, name) = if refusal.is_forbidden() { (-32003, "FORBIDDEN") } else { (-32603, "BAD_GATEWAY") };
    let data = json!({"code": name, "httpStatus": refusal.status.as_u16()});
    let mut error = json!({"message": refusal.sentence, "code": number, "data": data});
    error["json"] = error.clone();
    error
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct SocketMessage<'a> {
    #[serde(skip_serializing)]
    id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jsonrpc: Option<String>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    /// The credential that comes with `connectionParams`.
    #[serde(skip_serializing)]
    data: Option<Value>,
}

fn messages(text: &str) -> Option<Vec<SocketMessage<'_>>> {
    call::unframe(text)?.into_iter().map(|message| serde_json::from_str(message).ok()).collect()
}

impl SocketMessage<'_> {
    fn call(&self) -> Option<Call> {
        let effect = match (self.method.as_str(), self.params, &self.data) {
            ("connectionParams", None, _) | ("subscription.stop", None, None) => return Some(Call::Control),
            ("query" | "subscription", _, None) => Effect::Read,
            ("mutation", _, None) => Effect::Write,
            _ => return None,
        };
        let params: Value = serde_json::from_str(self.params?.get()).ok()?;
        Call::named(params["path"].as_str()?, effect, self)
    }
}
