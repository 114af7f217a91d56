//! Rails' Action Cable.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    About, Effect, Frame, Protocol, Refusal, Request,
    call::{self, Call},
};

pub struct ActionCable;

impl Protocol for ActionCable {
    fn about(&self) -> &'static About {
        &About { name: "actioncable", socket_name: Some("actioncable"), needs_names: true, ..About::USUAL }
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.offers_subprotocol(|name| name.starts_with("actioncable-v1-"))
            || request.action.is_websocket() && request.segments().next() == Some("cable")
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        let Command { command, identifier, data } = call::parse(text, Value::is_object)?;
        match (command.as_str(), data) {
            ("subscribe" | "unsubscribe", None) => Some(Frame::Control),
            ("message", Some(data)) => {
                let unquoted = |text| call::parse::<&RawValue>(text, Value::is_object);
                let shown = Shown { identifier: unquoted(&identifier)?, data: unquoted(&data)? };
                let action = match serde_json::from_str::<Value>(&data).ok()?["action"].take() {
                    Value::String(action) if !action.trim().is_empty() => action,
                    Value::Null => "receive".to_owned(),
                    _ => return None,
                };
                call::frame([Call::named(&action, Effect::Unknown, &shown)].into_iter())
            }
            _ => None,
        }
    }

    fn reframe(&self, payload: &str) -> Option<String> {
        let Shown { identifier, data } = call::parse(payload, Value::is_object)?;
        Some(json!({"command": "message", "identifier": identifier.get(), "data": data.get()}).to_string())
    }

    /// An action has no reply, so the error comes as a channel's own would: as a message to its subscription.
    fn refusal(&self, message: &str, refusal: &Refusal) -> Option<Vec<String>> {
        let Command { identifier, .. } = call::parse(message, Value::is_object)?;
        Some(vec![json!({"identifier": identifier, "message": {"error": refusal.sentence}}).to_string()])
    }
}

/// The identifier and the data are JSON inside strings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Command {
    command: String,
    identifier: String,
    data: Option<String>,
}

/// An action with its identifier and data parsed out of their strings, so that their fields can be shown,
/// masked and matched.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Shown<'a> {
    #[serde(borrow)]
    identifier: &'a RawValue,
    #[serde(borrow)]
    data: &'a RawValue,
}
