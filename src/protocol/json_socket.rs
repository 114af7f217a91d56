//! Any socket of JSON text messages. With no specification to go by, a message is control traffic
//! only if each of its keys is one that such traffic has.

use serde_json::{Map, Value, json};

use super::{
    About, Calls, Effect, Frame, Invent, Protocol, Refusal,
    call::MAX_CALLS,
    invent::{each, in_form_of},
    json_rpc,
};
use crate::body::strict::json;

// All keys are spelled as `word` gives them.
/// Keys whose value says what a message does.
const SELECTORS: [&str; 7] = ["type", "action", "event", "op", "method", "command", "cmd"];
/// Keys that number a message, so that its answer can be found.
const IDS: [&str; 5] = ["id", "ref", "requestid", "reqid", "seq"];
/// Keys that hold a message's arguments.
const WRAPPERS: [&str; 4] = ["data", "payload", "params", "args"];
const FEEDS: [&str; 8] = ["channel", "channels", "topic", "topics", "room", "rooms", "stream", "streams"];
const CREDENTIALS: [&str; 7] =
    ["auth", "authorization", "token", "accesstoken", "authtoken", "apikey", "jwt"];
const TIMES: [&str; 3] = ["time", "timestamp", "ts"];

pub struct JsonSocket;

impl Protocol for JsonSocket {
    fn about(&self) -> &'static About {
        &About { name: "json", socket_name: Some("json"), needs_names: true, ..About::USUAL }
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        if Purpose::of_verb(text.trim_matches('"')) == Some(Purpose::Heartbeat) {
            return Some(Frame::Heartbeat);
        }
        let json = json::parse(text.as_bytes())?;
        let messages = messages(&json)?;
        match messages.iter().map(|message| Purpose::of(message)).collect::<Option<Vec<_>>>() {
            Some(all) if all.iter().all(|it| *it == Purpose::Heartbeat) => Some(Frame::Heartbeat),
            Some(_) => Some(Frame::Control),
            None => Some(match messages.into_iter().map(names).collect::<Option<Vec<_>>>() {
                Some(names) => {
                    Frame::Listed { payload: text.into(), calls: Calls::new(names.concat(), Effect::Unknown) }
                }
                None => Frame::Call { payload: text.into(), header: None },
            }),
        }
    }

    /// Only a message with an id can be answered: as JSON-RPC does if it says so, else as most others do.
    fn refusal(&self, message: &str, Refusal { sentence, .. }: &Refusal) -> Option<Vec<String>> {
        let reply = |message: &Map<String, Value>| {
            let (key, id) = number_of(message)?;
            Some(match message.get("jsonrpc") {
                Some(version) => {
                    json!({"jsonrpc": version, key: id, "error": {"code": -32000, "message": sentence}})
                }
                None => json!({key: id, "type": "error", "error": sentence, "message": sentence}),
            })
        };
        let json = json::parse(message.as_bytes())?;
        let replies: Vec<_> = messages(&json)?.into_iter().map(reply).collect::<Option<_>>()?;
        Some(vec![if json.is_array() {
            Value::from(replies).to_string()
        } else {
            replies.first()?.to_string()
        }])
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let json = json::parse(message.as_bytes())?;
        if each(&json).iter().all(|message| message.get("jsonrpc").is_some()) {
            return Some(vec![json_rpc::answers(&json, invent)?.to_string()]);
        }
        let reply = |message: &Map<String, Value>| {
            let wrapped = message.iter().find(|(key, _)| WRAPPERS.contains(&&*word(key)));
            let arguments = wrapped.map_or_else(|| message.clone().into(), |(_, inner)| inner.clone());
            let result = invent.result(&names(message).unwrap_or_default().join("."), &arguments);
            let (key, id) = number_of(message)?;
            Some(json!({key: id, "type": "result", "ok": true, "success": true, "result": result}))
        };
        let replies: Vec<_> = messages(&json)?.into_iter().filter_map(reply).collect();
        (!replies.is_empty()).then(|| Some(vec![in_form_of(&json, replies)?.to_string()]))?
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let json = serde_json::from_str(reply).unwrap_or_default();
        let numbered = |reply: &Value| Some((number_of(reply.as_object()?)?.1.to_string(), reply.clone()));
        each(&json).iter().filter_map(numbered).collect()
    }
}

/// The key that numbers a message, with its value.
fn number_of(message: &Map<String, Value>) -> Option<(&String, &Value)> {
    message.iter().find(|(key, _)| IDS.contains(&&*word(key)))
}

/// An object, or an array of them.
fn messages(json: &Value) -> Option<Vec<&Map<String, Value>>> {
    let all = each(json);
    (1..=MAX_CALLS).contains(&all.len()).then(|| all.iter().map(Value::as_object).collect())?
}

/// The values of all the message's selectors and of its topic, since a server may dispatch on any of them.
/// `None` if it has none.
fn names(message: &Map<String, Value>) -> Option<Vec<String>> {
    let is_naming = |key: &str| SELECTORS.contains(&key) || key == "topic";
    let name = |value: &Value| match value {
        Value::String(name) => Some(name.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let named = message.iter().filter(|(key, _)| is_naming(&word(key)));
    named.map(|(_, value)| name(value)).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
}

/// `requestid` for `request_id` and `requestId`.
fn word(key: &str) -> String {
    crate::body::strict::fold(key).replace(['_', '-'], "")
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Heartbeat,
    Auth,
    Subscription,
}

impl Purpose {
    fn of_verb(verb: &str) -> Option<Self> {
        match word(Some(verb).filter(|verb| verb.len() <= 16)?).as_str() {
            "ping" | "pong" | "heartbeat" | "keepalive" => Some(Self::Heartbeat),
            "auth" | "authenticate" => Some(Self::Auth),
            "subscribe" | "unsubscribe" | "join" => Some(Self::Subscription),
            _ => None,
        }
    }

    /// A message states it as `{"type": "subscribe", "topic": "news"}` or as `{"subscribe": "news"}`.
    fn of(message: &Map<String, Value>) -> Option<Self> {
        let pairs: Vec<_> = message.iter().map(|(key, value)| (word(key), value)).collect();
        let selected = pairs.iter().filter(|(key, _)| SELECTORS.contains(&key.as_str()));
        let selected: Vec<_> =
            selected.map(|(_, verb)| Self::of_verb(verb.as_str()?)).collect::<Option<_>>()?;
        let purpose =
            selected.first().copied().or_else(|| pairs.iter().find_map(|(key, _)| Self::of_verb(key)))?;
        let fits = |(key, value): &(String, &Value)| match key.as_str() {
            key if SELECTORS.contains(&key) => true,
            key if IDS.contains(&key) || key == "jsonrpc" => value.is_string() || value.is_number(),
            key if WRAPPERS.contains(&key) || Self::of_verb(key) == Some(purpose) => match value {
                Value::Object(inner) => inner.iter().all(|(key, value)| purpose.takes(&word(key), value)),
                _ => purpose.is_argument(value),
            },
            key => purpose.takes(key, value),
        };
        (selected.iter().all(|other| *other == purpose) && pairs.iter().all(fits)).then_some(purpose)
    }

    fn takes(self, key: &str, value: &Value) -> bool {
        match self {
            _ if TIMES.contains(&key) => value.is_string() || value.is_number(),
            _ if CREDENTIALS.contains(&key) => value.is_string(),
            Self::Subscription => FEEDS.contains(&key) && self.is_argument(value),
            Self::Heartbeat | Self::Auth => false,
        }
    }

    /// Whether a control message could carry this value. `{"subscribe": true}` is more likely a setting that
    /// is being saved, and `{"ping": "ann"}` a greeting.
    fn is_argument(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Heartbeat, _) => {
                value.is_number() || value.is_null() || value.as_array().is_some_and(Vec::is_empty)
            }
            (_, Value::Array(items)) => items.iter().all(Value::is_string),
            _ => value.is_string(),
        }
    }
}
