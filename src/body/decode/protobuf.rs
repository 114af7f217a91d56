//! Protobuf. A schema gives its fields names and types; with none they have numbers.

use prost_reflect::{
    DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, Value,
    prost::encoding::{WireType, decode_key, decode_varint},
};

use super::output::{Output, is_text};

/// A value as the wire has it.
enum Wire<'a> {
    Varint(u64),
    Fixed32(u32),
    Fixed64(u64),
    Bytes(&'a [u8]),
}

/// Reads as many fields as are whole.
pub(super) fn read(name: &str, bytes: &[u8], schema: Option<&MessageDescriptor>, output: &mut Output) {
    let (fields, length) = split(bytes);
    output.contents.is_encoded = true;
    output.contents.is_cut |= length < bytes.len();
    if length == 0 && !bytes.is_empty() {
        return;
    }
    match schema.map(|schema| DynamicMessage::decode(schema.clone(), &bytes[..length])) {
        None => numbered(name, fields, output),
        Some(Ok(message)) => named(name, &message, output),
        // The fields are not shown by number instead, since one that the schema names as a secret would go
        // unmasked.
        Some(Err(_)) => output.contents.is_cut = true,
    }
}

/// Short text often parses as a message by chance, so text does not count. The exception is text that starts
/// with a line feed, which is also the tag of a string in field 1.
pub(super) fn looks_like_a_message(bytes: &[u8]) -> bool {
    !bytes.is_empty() && (bytes[0] == b'\n' || !is_text(bytes)) && split(bytes).1 == bytes.len()
}

/// The whole fields at the start of a message, and their length.
fn split(bytes: &[u8]) -> (Vec<(u32, Wire<'_>)>, usize) {
    let (mut fields, mut rest) = (Vec::new(), bytes);
    while let Some((field, after)) = field(rest) {
        fields.push(field);
        rest = after;
    }
    (fields, bytes.len() - rest.len())
}

fn field(mut rest: &[u8]) -> Option<((u32, Wire<'_>), &[u8])> {
    let (number, kind) = decode_key(&mut rest).ok()?;
    let value = match kind {
        WireType::Varint => Wire::Varint(decode_varint(&mut rest).ok()?),
        WireType::ThirtyTwoBit => Wire::Fixed32(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
        WireType::SixtyFourBit => Wire::Fixed64(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?)),
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(&mut rest).ok()?).ok()?;
            Wire::Bytes(rest.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some(((number, value), rest))
}

fn numbered(name: &str, fields: Vec<(u32, Wire)>, output: &mut Output) {
    output.contents.has_numbers = true;
    let entries = fields.into_iter().map(|(number, value)| (number.to_string(), value)).collect();
    output.map(name, entries, |name, value, output| match value {
        Wire::Varint(number) => output.literal(name, number.cast_signed()),
        Wire::Fixed32(bits) => output.literal(name, either(f32::from_bits(bits), bits.cast_signed().into())),
        Wire::Fixed64(bits) => output.literal(name, either(f64::from_bits(bits), bits.cast_signed())),
        Wire::Bytes(bytes) if looks_like_a_message(bytes) => numbered(name, split(bytes).0, output),
        Wire::Bytes(bytes) => output.bytes(name, bytes),
    });
}

/// The wire does not tell a float from an integer of its width. A float of an everyday size is taken for one.
fn either(float: impl Into<f64> + ToString + Copy, integer: i64) -> String {
    if (1e-9..1e15).contains(&float.into().abs()) { float.to_string() } else { integer.to_string() }
}

fn named(name: &str, message: &DynamicMessage, output: &mut Output) {
    output.contents.has_schema = true;
    if let Some(held) = held_by_any(message) {
        output.text(&super::child(name, "@type"), held.descriptor().full_name().as_bytes());
        return output.nest(name, |output| named(name, &held, output));
    }
    let own = message.fields().map(|(field, value)| (field.name().to_owned(), (field.kind(), value)));
    let extensions =
        message.extensions().map(|(field, value)| (field.name().to_owned(), (field.kind(), value)));
    let entries: Vec<_> = own.chain(extensions).collect();
    let mut unknown = Vec::new();
    message.unknown_fields().for_each(|field| field.encode(&mut unknown));
    if !entries.is_empty() || unknown.is_empty() {
        output.map(name, entries, |name, (kind, value), output| typed(name, &kind, value, output));
    }
    if !unknown.is_empty() {
        read(name, &unknown, None, output);
    }
}

/// The message in a `google.protobuf.Any`, if the schema has its type.
fn held_by_any(any: &DynamicMessage) -> Option<DynamicMessage> {
    let own = Some(any.descriptor()).filter(|own| own.full_name() == "google.protobuf.Any")?;
    let (url, value) = (any.get_field_by_number(1)?, any.get_field_by_number(2)?);
    let schema = own.parent_pool().get_message_by_name(url.as_str()?.rsplit('/').next()?)?;
    DynamicMessage::decode(schema, value.as_bytes()?.clone()).ok()
}

fn typed(name: &str, kind: &Kind, value: &Value, output: &mut Output) {
    match value {
        Value::Bool(value) => output.literal(name, value),
        Value::I32(value) => output.literal(name, value),
        Value::I64(value) => output.literal(name, value),
        Value::U32(value) => output.literal(name, value),
        Value::U64(value) => output.literal(name, value),
        Value::F32(value) => output.literal(name, value),
        Value::F64(value) => output.literal(name, value),
        Value::String(text) => output.text(name, text.as_bytes()),
        Value::Bytes(bytes) => output.bytes(name, bytes),
        Value::EnumNumber(number) => match kind.as_enum().and_then(|names| names.get_value(*number)) {
            Some(known) => output.text(name, known.name().as_bytes()),
            None => output.literal(name, number),
        },
        Value::Message(message) => named(name, message, output),
        Value::List(items) => output.list(name, items, |name, item, output| typed(name, kind, item, output)),
        Value::Map(map) => {
            let kind = kind.as_message().map_or(Kind::Bytes, |entry| entry.map_entry_value_field().kind());
            let mut entries: Vec<_> = map.iter().map(|(key, value)| (spell(key), value)).collect();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            output.map(name, entries, |name, value, output| typed(name, &kind, value, output));
        }
    }
}

fn spell(key: &MapKey) -> String {
    match key {
        MapKey::Bool(key) => key.to_string(),
        MapKey::I32(key) => key.to_string(),
        MapKey::I64(key) => key.to_string(),
        MapKey::U32(key) => key.to_string(),
        MapKey::U64(key) => key.to_string(),
        MapKey::String(key) => key.clone(),
    }
}
