//! The gate finds the calls that a lenient server would run, or says that it can't tell.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use serde_json::Value;

use super::{sockets::REFUSAL, stretch};
use crate::{
    body::strict::SealedBody,
    model::{Action, Channel, Scheme, Target},
    protocol::{Effect, Message, ProtocolId, Reading, Request},
};

const POSTS: [(&str, &str); 5] = [
    ("/$batch", "multipart/mixed; boundary=B"),
    ("/$batch", "application/json"),
    ("/batch", "multipart/mixed; boundary=B"),
    ("/socket/longpoll", "application/x-ndjson"),
    ("/sockjs/1/a/xhr_send", "text/plain"),
];

/// The input is read as a message in each protocol, as the body of each kind of POST, and as a path.
pub fn protocols(data: &[u8]) {
    let bytes = Bytes::from(stretch(data, &[130, 600, 40_000]));
    let target = Target::parse(Scheme::Https, "shop.test").expect("a host");
    let headers = HeaderMap::new();
    let action = Action {
        channel: Channel::Http,
        method: "POST",
        target: &target,
        path: "/",
        query: Some("vsn=2.0.0&batch=1"),
        headers: &headers,
        has_body: true,
    };
    for protocol in ProtocolId::all().filter(|protocol| !protocol.about().is_assumed) {
        message(protocol, action, &bytes);
    }
    let own_path = str::from_utf8(&bytes).map(|path| (path, "application/json"));
    for (path, content_type) in POSTS.into_iter().chain(own_path) {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        post(Action { path, headers: &headers, ..action }, &bytes);
    }
}

fn message(protocol: ProtocolId, action: Action, bytes: &Bytes) {
    let read = |bytes: Bytes| {
        let message = Message::read(Some(protocol), bytes, true);
        let action = Action { channel: Channel::Message, headers: &message.headers, ..action };
        let calls =
            Request::new(action, Some(&message.body), Some(&message)).reading(protocol).calls().cloned();
        (calls, message)
    };
    let (Some(calls), message) = read(bytes.clone()) else { return };
    let text = str::from_utf8(bytes).expect("only text has a meaning");
    if let Some(expected) = run_by_a_server(protocol.about().name, text) {
        assert_eq!(calls.names, expected);
    }
    assert_eq!(calls.names.is_empty(), calls.effect == Effect::Control);
    if !message.is_control {
        assert!(message.refusal(&REFUSAL).is_none_or(|replies| !replies.is_empty()));
        // A verdict on the record is the verdict on the message.
        let payload = str::from_utf8(message.body.bytes()).expect("a payload is text");
        let again = protocol.reframe(payload).unwrap_or_else(|| payload.to_owned());
        assert_eq!(read(again.into()).0, Some(calls));
    }
}

/// The names of the calls that reach a server's application code. `None` where no specification says.
fn run_by_a_server(protocol: &str, text: &str) -> Option<Vec<String>> {
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let each = |json: Value| json.as_array().cloned().unwrap_or_else(|| vec![json]);
    let names: Vec<Value> = match protocol {
        "trpc" => each(json(text)).iter().map(|call| call["params"]["path"].clone()).collect(),
        "signalr" => text.split('\u{1e}').map(|record| json(record)["target"].clone()).collect(),
        "ddp" => {
            let unquoted = each(json(text)).into_iter().map(|it| it.as_str().map_or(it.clone(), json));
            unquoted.map(|message| message["method"].clone()).collect()
        }
        "actioncable" => {
            let data = json(text)["data"].as_str().map(json);
            data.map(|data| data["action"].as_str().unwrap_or("receive").into()).into_iter().collect()
        }
        "phoenix" => {
            let push = json(text);
            let part = |index: usize, key: &str| push.get(index).unwrap_or(&push[key]);
            match (part(2, "topic").as_str()?, part(3, "event").as_str()?) {
                ("phoenix", "heartbeat") | (_, "phx_join" | "phx_leave") => Vec::new(),
                (topic, "event") if topic.starts_with("lv:") => {
                    vec![format!("event:{}", part(4, "payload")["event"].as_str()?).into()]
                }
                (_, event) => vec![event.into()],
            }
        }
        _ => return None,
    };
    Some(names.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

fn post(action: Action, bytes: &Bytes) {
    let body = SealedBody::new(action.headers, bytes.clone());
    let request = Request::new(action, Some(&body), None);
    if let Some(caller) = request.caller() {
        assert!(!caller.refusal(&REFUSAL).content_type.is_empty());
    }
    let is_a_read = |(protocol, reading): (ProtocolId, &Reading)| {
        !protocol.about().is_assumed && reading.effect() == Some(Effect::Read)
    };
    if !request.readings().any(is_a_read) {
        return;
    }
    let text = String::from_utf8_lossy(bytes);
    let methods: Vec<_> = match body.json() {
        Some(batch) => {
            let requests = batch["requests"].as_array().expect("a batch has requests");
            requests.iter().map(|request| request["method"].as_str().unwrap_or_default()).collect()
        }
        None => {
            let first_words = text.split(['\r', '\n']).filter_map(|line| Some(line.split_once(' ')?.0));
            // A header's name ends with a colon, and OpenUI5's note starts with `Group`.
            first_words
                .filter(|word| {
                    !word.is_empty()
                        && word.bytes().all(|byte| byte.is_ascii_alphabetic())
                        && *word != "Group"
                })
                .collect()
        }
    };
    assert!(!methods.is_empty());
    assert!(methods.iter().all(|method| ["GET", "HEAD"].contains(&&*method.to_ascii_uppercase())));
}
