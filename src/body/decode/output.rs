//! The bounded list that every decoder fills.

use std::{fmt::Display, mem, ops::Range};

use super::json;
use crate::{
    body::{
        cutter::{FIELD_LIMIT, Kind, NAME_LIMIT, RawField},
        decompress,
    },
    model::format,
};

const MAX_DEPTH: usize = 32;
/// What may be decompressed or unwrapped for one write, in all.
const MAX_UNPACKED: usize = 1 << 20;
/// Longer bytes that are not text are shown by their size.
const MAX_HEX: usize = 32;

#[derive(Default)]
pub struct Contents {
    /// Each value is whole.
    pub fields: Vec<RawField>,
    /// The values that were decoded in their turn, each with the range of `fields` that it held.
    pub wrappers: Vec<(RawField, Range<usize>)>,
    pub is_cut: bool,
    /// Whether some of it came as base64 or binary, in which a secret can't be masked in place.
    pub is_encoded: bool,
    /// Whether a schema named its fields.
    pub has_schema: bool,
    /// Whether some of its fields have numbers for names.
    pub has_numbers: bool,
}

/// Its limits hold for all the parts of a write together.
#[derive(Default)]
pub(super) struct Output {
    pub contents: Contents,
    count: usize,
    depth: usize,
    unpacked: usize,
}

impl Output {
    pub fn take(&mut self) -> Contents {
        mem::take(&mut self.contents)
    }

    /// Whether something of this name can be added. If not, the list is cut.
    pub fn has_room(&mut self, name: &str) -> bool {
        let fits = self.count < FIELD_LIMIT && self.depth < MAX_DEPTH && name.len() <= NAME_LIMIT;
        self.contents.is_cut |= !fits;
        fits
    }

    /// Reads what is inside a container, if the limits allow.
    pub fn nest(&mut self, name: &str, read: impl FnOnce(&mut Self)) {
        if self.has_room(name) {
            self.depth += 1;
            read(self);
            self.depth -= 1;
        }
    }

    pub fn list<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut read: impl FnMut(&str, T, &mut Self),
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            return self.literal(name, "[]");
        }
        self.nest(name, |output| {
            items.enumerate().for_each(|(at, item)| read(&format!("{name}[{at}]"), item, output));
        });
    }

    /// Names each value by its key, with an index where the key repeats.
    pub fn map<T>(
        &mut self,
        name: &str,
        entries: Vec<(String, T)>,
        mut read: impl FnMut(&str, T, &mut Self),
    ) {
        if entries.is_empty() {
            return self.literal(name, "{}");
        }
        let mut counts = std::collections::HashMap::<_, (usize, usize)>::new();
        entries.iter().for_each(|(key, _)| counts.entry(key.clone()).or_default().0 += 1);
        self.nest(name, |output| {
            for (key, value) in entries {
                let mut name = child(name, &key);
                if let Some((2.., seen)) = counts.get_mut(&key) {
                    name += &format!("[{seen}]");
                    *seen += 1;
                }
                read(&name, value, output);
            }
        });
    }

    pub fn literal(&mut self, name: &str, value: impl Display) {
        self.add(name, value.to_string().as_bytes(), Kind::Literal);
    }

    /// Adds the fields inside a text in its place, if it holds any.
    pub fn text(&mut self, name: &str, value: &[u8]) {
        let start = self.contents.fields.len();
        if json::inside(name, value, true, self).is_some() {
            let held = start..self.contents.fields.len();
            self.contents.wrappers.push((RawField::new(name, value, Kind::Text), held));
        } else {
            self.add(name, value, Kind::Text);
        }
    }

    pub fn bytes(&mut self, name: &str, value: &[u8]) {
        match value.len() {
            _ if is_text(value) => self.text(name, value),
            ..=MAX_HEX => self.literal(name, format_args!("0x{}", hex::encode(value))),
            size => self.literal(name, format_args!("[binary, {}]", format::size(size as u64))),
        }
    }

    pub fn add(&mut self, name: &str, value: &[u8], kind: Kind) {
        if self.has_room(name) {
            self.count += 1;
            self.contents.fields.push(RawField::new(name, value, kind));
        }
    }

    /// Whether this many more bytes may be unwrapped.
    pub fn may_unpack(&mut self, size: usize) -> bool {
        self.unpacked += size;
        self.contents.is_cut |= self.unpacked > MAX_UNPACKED;
        self.unpacked <= MAX_UNPACKED
    }

    /// `None` unless all of it could be decompressed.
    pub fn decompress(&mut self, coding: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        let room = MAX_UNPACKED.saturating_sub(self.unpacked);
        let decoded = decompress::decode(coding, bytes, room).unwrap_or_default();
        self.unpacked += decoded.bytes.len();
        self.contents.is_cut |= !decoded.is_whole;
        decoded.is_whole.then_some(decoded.bytes)
    }
}

/// Names a member as the cutter does in JSON.
pub fn child(parent: &str, key: &str) -> String {
    if key.is_empty() || key.contains(['.', '[']) {
        format!("{parent}[\"{}\"]", key.replace('\\', "\\\\").replace('"', "\\\""))
    } else if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

/// Puts a nested name, such as `a.b` or `[0].b`, under another.
pub(super) fn under(parent: &str, name: &str) -> String {
    let needs_dot = !parent.is_empty() && !name.starts_with('[');
    [parent, if needs_dot { "." } else { "" }, name].concat()
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| !text.contains(|it: char| it.is_control() && !"\t\n\r".contains(it)))
}
