//! A JSON object or array, flattened to its leaves.
//!
//! A leaf is named `a.b[0]`. A key that could be misread as nesting is quoted (`a["b.c"]`), and an
//! empty container is a leaf, so that two different documents never give the same list.

use std::{collections::BTreeSet, io::Write};

use memchr::memchr2;

use super::{
    fields::{Fields, Kind, NAME_KEPT},
    hex_digit, keep,
};

const MAX_DEPTH: usize = 64;
const BOM: [u8; 3] = [0xEF, 0xBB, 0xBF];

/// Past both this offset and the field limit, the rest is hashed unparsed, which is far faster.
const PARSED_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Json {
    /// Whether to parse to the end, however long the document is.
    pub is_thorough: bool,
    fields: Fields,
    state: State,
    escape: Escape,
    /// A high surrogate, such as `\uD800`, that waits for its low surrogate.
    high: Option<u32>,
    open: Vec<Container>,
    path: Vec<u8>,
    key: Vec<u8>,
    /// Where the current value starts.
    start: u64,
    at: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    /// Inside a byte order mark.
    Mark,
    /// Just inside a container, which may prove empty.
    Opened,
    BeforeKey,
    Key,
    BeforeColon,
    BeforeValue,
    String,
    Literal,
    AfterValue,
    /// The rest is not parsed.
    Tail,
    Stopped,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Backslash,
    Unicode {
        digits: u8,
        unit: u32,
    },
}

#[derive(Clone)]
struct Container {
    closer: u8,
    /// The length of this container's own path.
    base: usize,
    items: usize,
    /// The keys whose values were containers. If such a key repeats, the leaves of both values
    /// would look like those of one.
    nested: BTreeSet<Vec<u8>>,
}

impl Json {
    pub fn feed(&mut self, mut chunk: &[u8]) {
        while let Some(&byte) = chunk.first() {
            let used = match self.state {
                State::Stopped => return,
                State::Tail => return self.fields.note_tail(chunk),
                State::Key | State::String => self.string(byte, chunk),
                State::Literal => self.literal(chunk),
                State::Mark => self.punctuation(byte),
                _ if is_space(byte) => chunk.iter().take_while(|&&byte| is_space(byte)).count(),
                _ => self.punctuation(byte),
            };
            self.at += used as u64;
            chunk = &chunk[used..];
        }
    }

    /// Whether it has found that the body is not JSON.
    pub fn has_stopped(&self) -> bool {
        self.state == State::Stopped
    }

    pub fn finish(mut self) -> Fields {
        if self.state != State::Tail && (self.state != State::AfterValue || !self.open.is_empty()) {
            self.stop();
        }
        self.fields
    }

    /// Like every step, returns how many bytes it used; 0 reads the byte again in the new state.
    fn punctuation(&mut self, byte: u8) -> usize {
        let closer = self.open.last().map(|container| container.closer);
        match (self.state, byte) {
            (State::Start, _) if self.at == 0 && byte == BOM[0] => self.state = State::Mark,
            (State::Mark, _) if self.at == 1 && byte == BOM[1] => {}
            (State::Mark, _) if self.at == 2 && byte == BOM[2] => self.state = State::Start,
            (State::Start | State::BeforeValue, b'{') => self.enter(b'}'),
            (State::Start | State::BeforeValue, b'[') => self.enter(b']'),
            (State::Opened, _) if Some(byte) == closer => {
                self.fields.push(if byte == b'}' { b"{}" } else { b"[]" });
                self.fields.close(&self.path, Kind::Literal, self.start..self.at + 1);
                self.open.pop();
                self.state = State::AfterValue;
            }
            (State::Opened, _) => {
                self.next_item();
                return 0;
            }
            (State::AfterValue, b',') => self.next_item(),
            (State::AfterValue, _) if Some(byte) == closer => {
                self.open.pop();
                self.fields.note(&[byte]);
            }
            (State::BeforeKey, b'"') => {
                self.key.clear();
                self.state = State::Key;
            }
            (State::BeforeColon, b':') => self.state = State::BeforeValue,
            (State::BeforeValue, b'"') => (self.state, self.start) = (State::String, self.at + 1),
            (State::BeforeValue, b'-' | b'0'..=b'9' | b't' | b'f' | b'n') => {
                (self.state, self.start) = (State::Literal, self.at);
                return 0;
            }
            _ => self.stop(),
        }
        1
    }

    fn enter(&mut self, closer: u8) {
        if self.open.len() == MAX_DEPTH {
            return self.stop();
        }
        self.fields.note(if closer == b'}' { b"{" } else { b"[" });
        if let Some(parent) = self.open.last_mut().filter(|parent| parent.closer == b'}')
            && !self.fields.is_full()
            && !parent.nested.insert(self.key.clone())
        {
            self.fields.miss();
        }
        self.open.push(Container { closer, base: self.path.len(), items: 0, nested: BTreeSet::new() });
        (self.state, self.start) = (State::Opened, self.at);
    }

    fn next_item(&mut self) {
        let Some(container) = self.open.last_mut() else { return self.stop() };
        if self.fields.is_full() && self.at > PARSED_BYTES && !self.is_thorough {
            self.fields.note_tail(b"*");
            self.state = State::Tail;
            return;
        }
        self.path.truncate(container.base);
        if container.closer == b'}' {
            self.state = State::BeforeKey;
        } else {
            // Writing to a vector can't fail.
            let _ = write!(self.path, "[{}]", container.items);
            container.items += 1;
            self.state = State::BeforeValue;
        }
    }

    fn string(&mut self, first: u8, chunk: &[u8]) -> usize {
        match (self.escape, first) {
            (Escape::None, b'\\') => self.escape = Escape::Backslash,
            (Escape::None, b'"') => self.end_string(),
            (Escape::None, _) => return self.plain(chunk),
            (Escape::Backslash, b'u') => self.escape = Escape::Unicode { digits: 0, unit: 0 },
            (Escape::Backslash, _) => match unescape(first) {
                Some(byte) => {
                    self.escape = Escape::None;
                    self.push(&[byte]);
                }
                None => self.stop(),
            },
            (Escape::Unicode { digits, unit }, _) => match hex_digit(first).map(|d| unit << 4 | u32::from(d))
            {
                Some(unit) if digits == 3 => self.code_unit(unit),
                Some(unit) => self.escape = Escape::Unicode { digits: digits + 1, unit },
                None => self.stop(),
            },
        }
        1
    }

    /// The hot loop: runs of text and one-letter escapes.
    fn plain(&mut self, chunk: &[u8]) -> usize {
        let mut rest = chunk;
        loop {
            let (run, tail) = rest.split_at(memchr2(b'"', b'\\', rest).unwrap_or(rest.len()));
            self.push(run);
            if let [b'\\', letter, after @ ..] = tail
                && let Some(byte) = unescape(*letter)
            {
                self.push(&[byte]);
                rest = after;
            } else {
                return chunk.len() - tail.len();
            }
        }
    }

    fn code_unit(&mut self, unit: u32) {
        self.escape = Escape::None;
        match (self.high, unit) {
            (Some(high), 0xDC00..=0xDFFF) => {
                self.high = None;
                self.code_point(0x10000 + ((high & 0x3FF) << 10 | unit & 0x3FF));
            }
            (_, 0xD800..=0xDBFF) => {
                self.push(b"");
                self.high = Some(unit);
            }
            _ => self.code_point(unit),
        }
    }

    fn code_point(&mut self, point: u32) {
        match char::from_u32(point) {
            Some(char) => self.push(char.encode_utf8(&mut [0; 4]).as_bytes()),
            // A lone surrogate is encoded as in WTF-8, so different ones stay different.
            None => self.push(&[0xED, 0x80 | (point >> 6 & 0x3F) as u8, 0x80 | (point & 0x3F) as u8]),
        }
    }

    /// Adds to the current string, after any half of a surrogate pair that was left waiting.
    fn push(&mut self, bytes: &[u8]) {
        if let Some(lone) = self.high.take() {
            self.code_point(lone);
        }
        if self.state == State::Key {
            keep(&mut self.key, bytes, NAME_KEPT);
        } else {
            self.fields.push(bytes);
        }
    }

    fn end_string(&mut self) {
        self.push(b"");
        if self.state == State::String {
            return self.end_value(Kind::Text);
        }
        if self.fields.is_full() {
            self.fields.note(&[b":", &self.key[..]].concat());
        }
        if self.key.is_empty() || self.key.iter().any(|byte| matches!(byte, b'.' | b'[')) {
            self.path.extend(b"[\"");
            for &byte in &self.key {
                self.path.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
                self.path.push(byte);
            }
            self.path.extend(b"\"]");
        } else {
            self.path.extend((!self.path.is_empty()).then_some(b'.'));
            self.path.extend(&self.key);
        }
        self.state = State::BeforeColon;
    }

    fn literal(&mut self, chunk: &[u8]) -> usize {
        let ends = |&byte: &u8| is_space(byte) || matches!(byte, b',' | b']' | b'}');
        let length = chunk.iter().position(ends).unwrap_or(chunk.len());
        if length > 0 {
            self.fields.push(&chunk[..length]);
        } else if self.fields.value().is_some_and(is_literal) {
            self.end_value(Kind::Literal);
        } else {
            self.stop();
        }
        length
    }

    fn end_value(&mut self, kind: Kind) {
        self.fields.close(&self.path, kind, self.start..self.at);
        self.state = State::AfterValue;
    }

    /// A value that breaks off is still listed, so that it is masked if its name is a secret's.
    fn stop(&mut self) {
        if matches!(self.state, State::String | State::Literal) {
            self.end_value(Kind::Text);
        }
        self.fields.lose();
        // A parser with a higher depth limit would go on, and may find more top-level fields.
        if self.open.len() == MAX_DEPTH {
            self.fields.doubt();
        }
        self.state = State::Stopped;
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

fn is_literal(text: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(text).is_ok()
}

/// What a backslash and this letter stand for.
pub fn unescape(letter: u8) -> Option<u8> {
    match letter {
        b'"' | b'\\' | b'/' => Some(letter),
        b'b' => Some(8),
        b'f' => Some(12),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        _ => None,
    }
}
