//! JSON as a document. Numbers keep their digits, so that no two are equal by rounding.

use std::{collections::HashSet, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::document::{Document, MAX_FIELDS, Node};
use crate::body::{
    cutter::{Kind, NAME_LIMIT, RawField},
    decode::child,
};

const MAX_DEPTH: usize = 32;

/// `None` if it is not JSON, repeats a key, or is past a limit.
pub(super) fn parse(text: &str) -> Option<Document> {
    let mut fields = Vec::new();
    let root = node(String::new(), serde_json::from_str(text).ok()?, 0, &mut fields)?;
    Some(Document { fields, root })
}

fn node(name: String, raw: &RawValue, depth: usize, fields: &mut Vec<RawField>) -> Option<Node> {
    if depth > MAX_DEPTH || name.len() > NAME_LIMIT || fields.len() == MAX_FIELDS {
        return None;
    }
    let text = raw.get();
    let (value, kind) = match text.as_bytes() {
        [b'"', ..] => (serde_json::from_str(text).ok()?, Kind::Text),
        [open, inside @ .., close] if b"[{".contains(open) && inside.trim_ascii().is_empty() => {
            (String::from_iter([open, close].map(|&byte| char::from(byte))), Kind::Literal)
        }
        [b'[', ..] => {
            let items = serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().enumerate();
            let items = items.map(|(at, item)| node(format!("{name}[{at}]"), item, depth + 1, fields));
            return Some(Node::List { items: items.collect::<Option<_>>()?, name });
        }
        [b'{', ..] => {
            let (Members(members), mut keys) = (serde_json::from_str(text).ok()?, HashSet::new());
            let members = members.into_iter().map(|(key, value)| {
                let value = node(child(&name, &key), value, depth + 1, fields)?;
                keys.insert(key.clone()).then_some((key, value))
            });
            return members.collect::<Option<_>>().map(Node::Map);
        }
        // A script reads `1.0` and writes `1`.
        _ if text.contains('.') && !text.contains(['e', 'E']) => {
            (text.trim_end_matches('0').trim_end_matches('.').to_owned(), Kind::Literal)
        }
        _ => (text.to_owned(), Kind::Literal),
    };
    fields.push(RawField::new(&name, value.as_bytes(), kind));
    Some(Node::Leaf(fields.len() - 1))
}

/// In order, and with any repeats.
#[derive(Default)]
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
