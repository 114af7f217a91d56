//! Finds the ids of the messages in text that is too large or too broken to parse, so that nothing waits for them.

use serde_json::Value;

use super::message::is_an_id;

const MAX_TOKEN_BYTES: usize = 256;
const MAX_MESSAGES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Request,
    Response,
    /// It is no message, but perhaps a line of a log.
    Other,
}

/// It follows strings and braces alone, and looks at the members of the outermost objects.
#[derive(Default)]
pub struct Outline {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// The name or the value that is being read.
    token: Vec<u8>,
    is_at_id: bool,
    found: Vec<(Value, Role)>,
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(bytes);
        outline
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match (byte, self.depth) {
                _ if self.is_in_string => {
                    self.is_in_string = byte != b'"' || self.is_escaped;
                    self.is_escaped = byte == b'\\' && !self.is_escaped;
                    self.keep(byte);
                }
                (b'{', 0) if self.found.len() < MAX_MESSAGES => {
                    self.found.push((Value::Null, Role::Other));
                    self.depth = 1;
                }
                (_, 0) => {}
                (b'{', _) => self.depth += 1,
                (b':', 1) => self.end_name(),
                (b',' | b'}', 1) => {
                    self.end_value();
                    self.depth = usize::from(byte == b',');
                }
                (b'}', _) => self.depth -= 1,
                _ => {
                    self.is_in_string = byte == b'"';
                    self.keep(byte);
                }
            }
        }
    }

    /// Each message's id and role. There is at least one.
    pub fn finish(mut self) -> Vec<(Value, Role)> {
        self.found.resize(self.found.len().max(1), (Value::Null, Role::Other));
        self.found
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.token.len() < MAX_TOKEN_BYTES {
            self.token.push(byte);
        }
    }

    fn end_name(&mut self) {
        let name = std::mem::take(&mut self.token);
        self.is_at_id = name.trim_ascii() == br#""id""#;
        let Some((_, role)) = self.found.last_mut() else { return };
        match name.trim_ascii() {
            br#""method""# => *role = Role::Request,
            br#""result""# | br#""error""# => *role = Role::Response,
            _ => {}
        }
    }

    fn end_value(&mut self) {
        let value = std::mem::take(&mut self.token);
        if let (true, Some((id, _))) = (std::mem::take(&mut self.is_at_id), self.found.last_mut()) {
            *id = serde_json::from_slice(&value).ok().filter(is_an_id).unwrap_or_default();
        }
    }
}
