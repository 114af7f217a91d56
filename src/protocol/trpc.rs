//! tRPC. Over HTTP the path names the procedures, and a POST may be a query or a mutation. On a
//! socket each call says which it is.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    About, Answer, Caller, Effect, Frame, Invent, Protocol, Reading, Refusal, Request, Success,
    call::{self, Call},
    invent::by_key,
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
        let is_streamed = is_streamed(request);
        self.recognises_head(request).then(|| {
            let count = procedures(request).map(|names| names.len());
            Box::new(Batch(count.filter(|&count| is_batch(request) && !is_streamed && count <= MAX_ERRORS)))
                as _
        })
    }

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        let in_query = request.parameter("input").filter(|_| request.action.method == "GET");
        let in_query = in_query.and_then(|input| serde_json::from_str(input).ok());
        let names = procedures(request).filter(|_| in_query.is_some() || self.recognises_head(request))?;
        let input = in_query.as_ref().or(request.json()).unwrap_or(&Value::Null);
        if !is_batch(request) {
            return Some(Success::json(&json!({"result": {"data": result(names.first()?, input, invent)}})));
        }
        let data = |(at, name): (usize, &String)| result(name, &input[at.to_string()], invent);
        let data: Vec<_> = names.iter().enumerate().map(data).collect();
        if !is_streamed(request) {
            return Some(Success::json(&data.iter().map(|data| json!({"result": {"data": data}})).collect()));
        }
        // A stream may give all its values in its first line. The transformer then wraps that whole line.
        let whole = |(at, data): (usize, &Value)| {
            (at.to_string(), json!([[{"result": {"data": transformed(data).unwrap_or(data)}}]]))
        };
        let head: Value = data.iter().enumerate().map(whole).collect();
        let head =
            if data.iter().any(|data| transformed(data).is_some()) { json!({"json": head}) } else { head };
        Some(Success::of("application/json", format!("{head}\n")))
    }

    fn results(&self, _: &str, answer: &[u8]) -> Option<Value> {
        let lines = serde_json::Deserializer::from_slice(answer).into_iter::<Value>().map_while(Result::ok);
        let lines: Vec<_> = lines.map(|line| transformed(&line).cloned().unwrap_or(line)).collect();
        let (head, chunks) = lines.split_first()?;
        let head = head.as_object().filter(|head| head.get("0").is_some_and(|first| first[0].is_array()))?;
        let mut chunks = chunks.iter().filter_map(|chunk| Some((chunk[0].as_u64()?, chunk))).collect();
        Some(head.values().map(|value| streamed(value, &mut chunks, 0)).collect())
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let reply = |call: SocketMessage| {
            let params: Value = serde_json::from_str(call.params?.get()).ok()?;
            let data = result(
                params["path"].as_str().filter(|_| call.method != "subscription")?,
                &params["input"],
                invent,
            );
            Some(json!({"id": call.id?, "result": {"type": "data", "data": data}}).to_string())
        };
        Some(messages(message)?.into_iter().filter_map(reply).collect())
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        by_key(reply, "id")
    }
}

/// What the superjson transformer has wrapped.
fn transformed(value: &Value) -> Option<&Value> {
    value.as_object().filter(|keys| keys.keys().all(|key| key == "json" || key == "meta"))?.get("json")
}

fn result(procedure: &str, input: &Value, invent: &mut dyn Invent) -> Value {
    match transformed(input) {
        Some(input) => json!({"json": invent.result(procedure, input)}),
        None => invent.result(procedure, input),
    }
}

/// A value of a stream is `[[VALUE], [KEY, KIND, CHUNK]…]`, and a chunk is `[NUMBER, FAILED, VALUE]`.
fn streamed(value: &Value, chunks: &mut HashMap<u64, &Value>, depth: usize) -> Value {
    let mut whole = value[0][0].clone();
    for later in value.as_array().into_iter().flatten().skip(1).filter(|_| depth < 4) {
        let Some(chunk) = later[2].as_u64().and_then(|number| chunks.remove(&number)) else { continue };
        match (chunk[1] == 0, later[0].as_str().zip(whole.as_object_mut())) {
            (false, _) => whole = json!({"error": chunk[2]}),
            (true, Some((key, keys))) => {
                drop(keys.insert(key.into(), streamed(&chunk[2], chunks, depth + 1)))
            }
            (true, None) => whole = streamed(&chunk[2], chunks, depth + 1),
        }
    }
    whole
}

fn is_streamed(request: &Request) -> bool {
    ["trpc-accept", "accept"].iter().any(|name| request.action.header(name) == Some("application/jsonl"))
}

fn is_batch(request: &Request) -> bool {
    request.parameter("batch") == Some("1")
}

/// The procedures that the last segment names. Some servers split the whole path at its commas, so a comma in
/// an earlier segment could name another call, and gives `None`.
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
