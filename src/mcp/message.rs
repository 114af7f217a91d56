//! JSON-RPC messages, and the lines that carry them. Whatever can't be read is still answered, or ends its request.

use std::{borrow::Cow, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt};

use super::outline::{Outline, Role};

/// The largest message that is taken from a client or a server.
pub const MAX_BYTES: usize = 16 << 20;

pub type Object = serde_json::Map<String, Value>;
pub type Answer = Result<Value, Fault>;

/// A JSON-RPC error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl Fault {
    pub const PARSE: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const NO_METHOD: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const NO_CAPABILITY: i64 = -32021;
    pub const NO_VERSION: i64 = -32022;
    pub const NEEDS_URL_VISIT: i64 = -32042;

    pub fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: Value::Null }
    }
}

/// Each `params` is an object, and so is its `_meta` if it has one.
#[derive(Debug, PartialEq)]
pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notice {
        method: String,
        params: Value,
    },
    Response {
        id: Value,
        answer: Answer,
    },
    /// `id` is null if none was found.
    Unreadable {
        id: Value,
        role: Role,
        fault: Fault,
    },
}

/// One line, event or body.
#[derive(Debug, PartialEq)]
pub struct Packet {
    pub messages: Vec<Message>,
    pub is_batch: bool,
}

impl Packet {
    pub fn read(bytes: &[u8]) -> Self {
        let parsed = match serde_json::from_str(&well_formed(bytes)) {
            _ if bytes.trim_ascii().is_empty() => return Self { messages: Vec::new(), is_batch: false },
            Ok(parsed) => parsed,
            Err(error) => return Self::unreadable(Outline::of(bytes), format!("it is not JSON ({error})")),
        };
        match parsed {
            Value::Array(all) if !all.is_empty() => {
                Self { messages: all.into_iter().map(Message::of).collect(), is_batch: true }
            }
            one => Self { messages: vec![Message::of(one)], is_batch: false },
        }
    }

    fn unreadable(outline: Outline, cause: String) -> Self {
        let fault = Fault::new(Fault::PARSE, format!("writegate can't read a message: {cause}"));
        let message = |(id, role)| Message::Unreadable { id, role, fault: fault.clone() };
        Self { messages: outline.finish().into_iter().map(message).collect(), is_batch: false }
    }

    /// `None` at the end. A line that is too long is read to its end, and not kept.
    pub async fn next_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Self>> {
        let (mut line, mut outline) = (Vec::new(), None::<Outline>);
        loop {
            let ready = reader.fill_buf().await?;
            let end = memchr::memchr(b'\n', ready);
            let (count, is_last) = (end.map_or(ready.len(), |at| at + 1), end.is_some() || ready.is_empty());
            line.extend_from_slice(&ready[..count]);
            reader.consume(count);
            if outline.is_some() || line.len() > MAX_BYTES {
                outline.get_or_insert_default().feed(&std::mem::take(&mut line));
            }
            match outline.take_if(|_| is_last) {
                Some(outline) => return Ok(Some(Self::unreadable(outline, "it has over 16 MiB".into()))),
                None if is_last => return Ok((!line.is_empty()).then(|| Self::read(&line))),
                None => {}
            }
        }
    }
}

impl Message {
    fn of(message: Value) -> Self {
        let Value::Object(mut members) = message else { return Self::invalid(Value::Null, Role::Other) };
        let mut take = |name| members.remove(name).filter(|value| !value.is_null());
        let (id, params) = (take("id"), take("params").unwrap_or_else(|| json!({})));
        let has_sound_params = params.is_object() && params.get("_meta").is_none_or(Value::is_object);
        match (id, take("method"), take("result"), take("error")) {
            (Some(id), Some(Value::String(method)), ..) if has_sound_params && is_an_id(&id) => {
                Self::Request { id, method, params }
            }
            (None, Some(Value::String(method)), ..) if has_sound_params => Self::Notice { method, params },
            (id, Some(_), ..) => Self::invalid(id.filter(is_an_id).unwrap_or_default(), Role::Request),
            (Some(id), None, Some(result @ Value::Object(_)), None) => {
                Self::Response { id, answer: Ok(result) }
            }
            (id, None, _, error) => match (error.map(Fault::deserialize), id) {
                (Some(Ok(fault)), id) => Self::Response { id: id.unwrap_or_default(), answer: Err(fault) },
                (_, Some(id)) if take("jsonrpc").is_some() => Self::invalid(id, Role::Response),
                _ => Self::invalid(Value::Null, Role::Other),
            },
        }
    }

    fn invalid(id: Value, role: Role) -> Self {
        let fault = Fault::new(Fault::INVALID_REQUEST, "writegate can't read a message: it is not JSON-RPC");
        Self::Unreadable { id, role, fault }
    }
}

pub(super) fn is_an_id(id: &Value) -> bool {
    id.is_string() || id.is_number()
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    let mut message = notice(method, params);
    message["id"] = id.into();
    message
}

pub fn notice(method: &str, params: Value) -> Value {
    let mut message = json!({"jsonrpc": "2.0", "method": method});
    message["params"] = params;
    message
}

pub fn response(id: Value, answer: Answer) -> Value {
    let mut message = json!({"jsonrpc": "2.0", "id": id});
    match answer {
        Ok(result) => message["result"] = result,
        Err(fault) => message["error"] = json!(fault),
    }
    message
}

pub fn remove(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(name)
}

/// Takes a key out of `_meta`, and `_meta` itself if that leaves it empty.
pub fn take_meta(object: &mut Value, name: &str) -> Option<Value> {
    let taken = remove(object.get_mut("_meta")?, name)?;
    if object["_meta"].as_object().is_some_and(Object::is_empty) {
        remove(object, "_meta");
    }
    Some(taken)
}

/// `object` may be a peer's, whose `_meta` is of any type.
pub fn put_meta(object: &mut Value, name: &str, value: Value) {
    if !object["_meta"].is_object() {
        object["_meta"] = json!({});
    }
    object["_meta"][name] = value;
}

/// What 2026-07-28 repeats of a request in the header `Mcp-Name`.
pub fn name_in<'a>(method: &str, params: &'a Value) -> Option<&'a str> {
    let key = match method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    };
    params[key].as_str()
}

/// A value as 2026-07-28 puts it in a header.
pub fn in_header(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    match is_plain && !(text.starts_with("=?base64?") && text.ends_with("?=")) {
        true => text.into(),
        false => in_base64(text).into(),
    }
}

pub fn in_base64(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

/// JSON with U+FFFD for each half of a surrogate pair that stands alone. JavaScript writes such a half for a string
/// that was cut in a character, and most other languages refuse the whole message.
pub fn well_formed(json: &[u8]) -> Cow<'_, str> {
    let mut text = String::from_utf8_lossy(json);
    let mut at = 0;
    while let Some(found) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at += 6,
            (Some(0xd800..0xe000), _) => text.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
        at += 2;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        for (json, text) in [
            (r#""saved \ud83d""#, "saved \u{fffd}"),
            (r#""\ude00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (r#""\\ud83d é\n""#, "\\ud83d é\n"),
        ] {
            assert_eq!(serde_json::from_str::<String>(&well_formed(json.as_bytes())).unwrap(), text);
        }
    }

    #[test]
    fn a_message_that_is_not_json_still_gives_its_id() {
        let deep = format!(r#"{{"result":{}{},"id":7}}"#, "[".repeat(500), "]".repeat(500));
        for (line, id, role) in [
            (r#"{"result":{"id":1,"n":NaN,"s":"}\"{"},"jsonrpc":"2.0","id":7}"#, json!(7), Role::Response),
            (r#"log: {"id":"a,b","method":"x","params":{"n":1e999}}"#, json!("a,b"), Role::Request),
            (r#"{"jsonrpc":"2.0","id":7,"result":{"conte"#, json!(7), Role::Response),
            (r#"{"result":{},"id":7"#, Value::Null, Role::Response),
            (&deep, json!(7), Role::Response),
            ("hello", Value::Null, Role::Other),
        ] {
            let [Message::Unreadable { id: found, role: its, .. }] =
                &Packet::read(line.as_bytes()).messages[..]
            else {
                panic!("{line}")
            };
            assert_eq!((found, *its), (&id, role), "{line}");
        }
    }
}
