//! What the protocols of JSON messages share: one message or polling request holds a list of calls.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Calls, Effect, Frame, Reading};
use crate::body::strict::json;

/// The most calls that are read in one message or request. Each may need a reply of its own.
pub const MAX_CALLS: usize = 1000;

pub enum Call {
    Heartbeat,
    Control,
    Named {
        name: String,
        effect: Effect,
        /// The call as JSON, without the id under which it is answered. That id is new each time, so it would
        /// hide a repeat.
        shown: String,
    },
}

impl Call {
    pub fn named(name: &str, effect: Effect, shown: &impl Serialize) -> Option<Self> {
        Some(Self::Named { name: name.to_owned(), effect, shown: serde_json::to_string(shown).ok()? })
    }
}

/// Reads JSON that no server could read in another way. Values that are kept raw lose no digit.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str, is_shaped: fn(&Value) -> bool) -> Option<T> {
    json::parse(text.as_bytes()).filter(is_shaped)?;
    serde_json::from_str(text).ok()
}

/// Joins a message's calls into one frame. `None` if there are none, too many, or one is not understood.
pub fn frame(calls: impl Iterator<Item = Option<Call>>) -> Option<Frame<'static>> {
    let calls: Vec<_> = calls.take(MAX_CALLS + 1).collect::<Option<_>>()?;
    if !(1..=MAX_CALLS).contains(&calls.len()) {
        return None;
    }
    let is_heartbeat = calls.iter().all(|call| matches!(call, Call::Heartbeat));
    let (mut listed, mut parts) = (Calls::new(Vec::new(), Effect::Control), Vec::new());
    for call in calls {
        if let Call::Named { name, effect, shown } = call {
            listed.names.push(name);
            listed.effect = listed.effect.max(effect);
            parts.push(shown);
        }
    }
    Some(match parts.len() {
        0 if is_heartbeat => Frame::Heartbeat,
        0 => Frame::Control,
        1 => Frame::Listed { payload: parts.concat(), calls: listed },
        _ => Frame::Listed { payload: format!("[{}]", parts.join(",")), calls: listed },
    })
}

/// The calls of a payload that [`frame`] made, each as its JSON. `None` if it is no such payload.
pub fn unframe(payload: &str) -> Option<Vec<&str>> {
    let several: Option<Vec<&serde_json::value::RawValue>> = parse(payload, Value::is_array);
    let parts = several.map_or(vec![payload], |parts| parts.into_iter().map(|part| part.get()).collect());
    parts
        .iter()
        .all(|part| json::parse(part.as_bytes()).is_some_and(|part| part.is_object()))
        .then_some(parts)
}

/// Reads a polling request, which carries the same frame that a socket would.
pub fn polled(frame: Option<Frame>) -> Reading {
    match frame {
        Some(Frame::Heartbeat | Frame::Control) => Reading::control(),
        Some(Frame::Listed { calls, .. }) => Reading::Clear(calls),
        _ => Reading::UNCLEAR,
    }
}
