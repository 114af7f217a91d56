//! MessagePack.

use rmpv::{Value, decode::read_value_with_max_depth};

use super::output::Output;
use crate::model::Encoding;

/// The parser counts two for each level of nesting.
const MAX_PARSED_DEPTH: usize = 100;

/// The first value, and whether nothing follows it.
fn parse(mut bytes: &[u8]) -> Option<(Value, bool)> {
    let value = read_value_with_max_depth(&mut bytes, MAX_PARSED_DEPTH).ok()?;
    Some((value, bytes.is_empty()))
}

pub(super) fn is_one_container(bytes: &[u8]) -> bool {
    matches!(parse(bytes), Some((Value::Map(_) | Value::Array(_), true)))
}

pub(super) fn read(name: &str, bytes: &[u8], output: &mut Output) -> Option<Encoding> {
    let (value, is_all) = parse(bytes)?;
    output.contents.is_encoded = true;
    output.contents.is_cut |= !is_all;
    add(name, value, output);
    Some(Encoding::Msgpack)
}

fn add(name: &str, value: Value, output: &mut Output) {
    match value {
        Value::Nil => output.literal(name, "null"),
        Value::Boolean(_) | Value::Integer(_) | Value::F32(_) | Value::F64(_) => output.literal(name, value),
        Value::String(text) => output.bytes(name, text.as_bytes()),
        Value::Binary(bytes) => output.bytes(name, &bytes),
        Value::Ext(kind, bytes) => output.bytes(&format!("{name}(extension {kind})"), &bytes),
        Value::Array(items) => output.list(name, items, add),
        Value::Map(entries) => {
            let spell = |key: Value| match key.as_slice() {
                Some(text) => String::from_utf8_lossy(text).into_owned(),
                None if key.is_number() || key.is_bool() => key.to_string(),
                // Spelled out, a container could show a secret in a form that is not masked.
                None => "?".into(),
            };
            output.map(name, entries.into_iter().map(|(key, value)| (spell(key), value)).collect(), add);
        }
    }
}
