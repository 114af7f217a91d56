//! What a site has shown of one kind of thing: the shape of its ids, and how it lays the thing out.

use std::collections::VecDeque;

use memchr::memmem;
use serde_json::{Map, Value};

use super::{Site, ids::CORE, names};
use crate::{
    model::pattern::is_uuid,
    redact::{is_id, words},
};

/// A longer value is a document or a token.
const MAX_ID_LENGTH: usize = 80;
/// Keys that hold what an answer is about.
const ENVELOPES: [&str; 3] = ["data", "result", "item"];

/// What stands round the core of a made-up id.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    Number,
    /// A string, with this text before the core.
    Text(String),
}

impl Shape {
    pub fn like(sample: &Value) -> Self {
        let Some(text) = sample.as_str() else { return Self::Number };
        if is_uuid(text) {
            return Self::Text("ffffffff-ffff-4fff-8fff-fff".into());
        }
        let is_plain = |symbol: char| symbol.is_ascii_alphabetic() || "_-:/.".contains(symbol);
        let lead = &text[..text.find(|symbol| !is_plain(symbol)).unwrap_or(text.len())];
        let (prefix, rest) = text.split_at(lead.rfind(['_', '-', ':', '/']).map_or(0, |at| at + 1));
        let filler = match rest {
            _ if rest.bytes().all(|byte| byte.is_ascii_digit()) => "",
            _ if rest.bytes().all(|byte| byte.is_ascii_hexdigit()) => "f",
            _ if rest.contains(char::is_lowercase) => "x",
            _ => "X",
        };
        Self::Text(prefix.to_owned() + &filler.repeat(rest.len().min(MAX_ID_LENGTH).saturating_sub(CORE)))
    }

    pub fn around(&self, core: &str) -> Value {
        match self {
            Self::Number => core.parse::<u64>().unwrap_or_default().into(),
            Self::Text(before) => format!("{before}{core}").into(),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Sample {
    /// `None` if the site has shown no id.
    pub shape: Option<Shape>,
    /// The key of its id, unless that is `id`.
    pub id_key: Option<String>,
    /// The key under which the site gives it, if it wraps it.
    pub envelope: Option<String>,
    /// Its keys that hold lists, which a client may go through.
    pub lists: Vec<String>,
}

impl Sample {
    pub fn of(noun: &str, site: &dyn Site) -> Self {
        let is_its = |name: &str| words(name).last().is_some_and(|last| names::singular(last) == noun);
        let json = |is_wanted: &dyn Fn(&str) -> bool| {
            let texts = site.answers(&|read, is_json| is_json && is_wanted(read));
            texts.filter_map(|text| serde_json::from_slice::<Value>(&text).ok())
        };
        let at_its_path = || {
            json(&|read| names::noun_in(&names::read_route(read)) == noun)
                .find_map(|json| Self::within(&json, noun, &|_| true))
        };
        let under_its_name = || json(&|_| true).find_map(|json| Self::within(&json, noun, &is_its));
        let of_another_kind = || {
            let sample = json(&|_| true).find_map(|json| Self::within(&json, "", &|_| true))?;
            Some(Self { shape: sample.shape, ..Self::default() })
        };
        (at_its_path().or_else(under_its_name))
            .or_else(|| Self::in_a_link(noun, site))
            .or_else(of_another_kind)
            .unwrap_or_default()
    }

    /// The first object with an id, among those under a key that `is_its`.
    fn within(json: &Value, noun: &str, is_its: &dyn Fn(&str) -> bool) -> Option<Self> {
        let mut pending = VecDeque::from([("", json, 0)]);
        while let Some((key, value, depth)) = pending.pop_front() {
            match value {
                Value::Array(items) => pending.extend(items.first().map(|item| (key, item, depth))),
                Value::Object(keys) => {
                    if let Some((id_key, id)) = id_in(keys, noun).filter(|_| is_its(key)) {
                        let lists = keys.iter().filter(|(_, value)| value.is_array()).take(64);
                        let wraps = depth == 1 && (key == noun || ENVELOPES.contains(&key));
                        return Some(Self {
                            shape: Some(Shape::like(id)),
                            id_key: Some(id_key.clone()),
                            envelope: wraps.then(|| key.into()),
                            lists: lists.map(|(key, _)| key.clone()).collect(),
                        });
                    }
                    pending.extend(keys.iter().map(|(inner, value)| {
                        let is_a_wrapper = ["edges", "node", "nodes", "items"].contains(&inner.as_str());
                        (if is_a_wrapper { key } else { inner.as_str() }, value, depth + 1)
                    }));
                }
                _ => {}
            }
        }
        None
    }

    fn in_a_link(noun: &str, site: &dyn Site) -> Option<Self> {
        let folder = format!("/{noun}s/");
        site.answers(&|_, _| true).find_map(|text| {
            memmem::find_iter(&text, &folder).take(100).find_map(|at| {
                let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
                let segment = text[at + folder.len()..].iter().take(MAX_ID_LENGTH).take_while(is_plain);
                let id =
                    Some(String::from_iter(segment.map(|&byte| char::from(byte)))).filter(|id| is_id(id))?;
                let id = id.parse::<u64>().map_or_else(|_| id.as_str().into(), Value::from);
                Some(Self { shape: Some(Shape::like(&id)), ..Self::default() })
            })
        })
    }
}

/// The key of an object's own id, with its value.
pub(super) fn id_in<'a>(object: &'a Map<String, Value>, noun: &str) -> Option<(&'a String, &'a Value)> {
    let (snake, camel) = (format!("{noun}_id"), format!("{noun}Id"));
    let is_an_id =
        |id: &Value| id.is_u64() || id.as_str().is_some_and(|id| (1..=MAX_ID_LENGTH).contains(&id.len()));
    let keys = ["id", "_id", "ID", "Id", &snake, &camel, "uuid", "uid", "pk"];
    keys.into_iter().filter_map(|key| object.get_key_value(key)).find(|(_, id)| is_an_id(id))
}

/// An object with this id that a page or an answer holds, and that has most keys of `written`.
pub(super) fn embedded(id: &Value, written: &Map<String, Value>, site: &dyn Site) -> Option<Value> {
    let start = format!("{{\"id\":{id},");
    site.answers(&|_, _| true).find_map(|text| {
        memmem::find_iter(&text, &start).take(20).find_map(|at| {
            let object: Value = serde_json::Deserializer::from_slice(&text[at..]).into_iter().next()?.ok()?;
            let shared = written.keys().filter(|key| *key != "id" && object.get(key).is_some()).count();
            (shared > 0 && shared * 2 + 1 >= written.len()).then_some(object)
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_made_up_id_has_the_shape_of_a_real_one() {
        for (real, made_up) in [
            (json!(41), json!(912_340_007)),
            (json!("41"), json!("912340007")),
            (json!("ORD-1001"), json!("ORD-912340007")),
            (json!("ord_8Hk2mQ9xLp4Z"), json!("ord_xxx912340007")),
            (json!("507f1f77bcf86cd799439011"), json!("fffffffffffffff912340007")),
            (json!("gid://shop/Order/7"), json!("gid://shop/Order/912340007")),
            (json!("88274fc0-0e53-412a-9b48-ea7d3a8303f0"), json!("ffffffff-ffff-4fff-8fff-fff912340007")),
        ] {
            assert_eq!(Shape::like(&real).around("912340007"), made_up);
        }
    }
}
