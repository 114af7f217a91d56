//! What a protocol needs from its caller in order to make up a success.

use serde_json::Value;

/// Makes up the content. The protocol gives it its form.
pub trait Invent {
    /// What a call of this name would give for these arguments.
    fn result(&mut self, call: &str, arguments: &Value) -> Value;

    /// A new id for a thing of this name.
    fn id(&mut self, noun: &str) -> Value;

    /// What has been written of the thing with this made-up id.
    fn recall(&mut self, id: &Value) -> Option<Value>;

    /// Asks for ids as strings, where the site has shown none.
    fn prefer_text_ids(&mut self);
}

/// Invents nothing. It serves where only the form of a success is wanted.
pub(super) struct Blank;

impl Invent for Blank {
    fn result(&mut self, _: &str, _: &Value) -> Value {
        Value::Null
    }

    fn id(&mut self, _: &str) -> Value {
        Value::Null
    }

    fn recall(&mut self, _: &Value) -> Option<Value> {
        None
    }

    fn prefer_text_ids(&mut self) {}
}

/// The calls in a message, which may be one call or an array of them.
pub(super) fn each(json: &Value) -> &[Value] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

/// The answers as an array if `asked` was one, and otherwise the single answer.
pub(super) fn in_form_of(asked: &Value, mut answers: Vec<Value>) -> Option<Value> {
    if asked.is_array() { Some(answers.into()) } else { answers.pop() }
}

/// The JSON objects of a reply, each under the value of `key`.
pub(super) fn by_key(reply: &str, key: &str) -> Vec<(String, Value)> {
    let json = serde_json::from_str(reply).unwrap_or_default();
    each(&json).iter().filter_map(|answer| Some((answer.get(key)?.to_string(), answer.clone()))).collect()
}

/// The last word of a call's name, as a key: `note` for `notes.v1.Notes/CreateNote`.
pub(super) fn noun(call: &str) -> String {
    let start = call.rfind(|symbol: char| symbol.is_ascii_uppercase()).unwrap_or(0);
    call[start..].rsplit(['_', '.', '/', '-']).next().unwrap_or_default().to_ascii_lowercase()
}
