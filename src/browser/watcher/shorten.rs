//! Takes in a DevTools message of any size, and keeps a small one of the same shape.
//!
//! A message is large because of its strings, such as an upload's body, and the watcher needs only
//! how each begins.

/// Longer than the URL prefix by which requests are matched, and than any real header.
const MAX_STRING_LENGTH: usize = 64 << 10;
/// Once the output has this size, further strings are cut to the length of a name or an identifier.
const SOFT_LIMIT: usize = 1 << 20;
const SHORT_STRING: usize = 256;
const MAX_MESSAGE_LENGTH: usize = 4 << 20;

/// Ends a string that was shortened.
pub const MARK: char = '\u{fffd}';

#[derive(Default)]
pub struct Shortener {
    kept: Vec<u8>,
    /// How many bytes of the current string have been seen, if one is open.
    in_string: Option<usize>,
    /// How many more bytes belong to an escape.
    escape: Escape,
    is_skipping: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Begun,
    Digits(u8),
}

impl Shortener {
    /// For a message that has come whole. Most are too small to hold a long string.
    pub fn whole(bytes: &[u8]) -> Vec<u8> {
        let mut message = Self::default();
        if bytes.len() < MAX_STRING_LENGTH {
            message.kept = bytes.to_vec();
        } else {
            message.feed(bytes);
        }
        message.finish()
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.is_skipping && self.escape == Escape::None && !matches!(byte, b'"' | b'\\') {
                bytes = &bytes[memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())..];
                continue;
            }
            self.step(byte);
            bytes = rest;
        }
    }

    fn step(&mut self, byte: u8) {
        match (self.in_string, self.escape, byte) {
            (None, _, _) => self.in_string = (byte == b'"').then_some(0),
            (Some(_), Escape::None, b'"') => (self.in_string, self.is_skipping) = (None, false),
            (Some(seen), escape, _) => {
                let limit = if self.kept.len() < SOFT_LIMIT { MAX_STRING_LENGTH } else { SHORT_STRING };
                let starts_a_character = escape == Escape::None && byte & 0xc0 != 0x80;
                if seen >= limit && starts_a_character && !self.is_skipping {
                    self.kept.extend(MARK.to_string().bytes());
                    self.is_skipping = true;
                }
                self.in_string = Some(seen + 1);
                self.escape = match (escape, byte) {
                    (Escape::None, b'\\') => Escape::Begun,
                    (Escape::Begun, b'u') => Escape::Digits(4),
                    (Escape::Digits(left @ 2..), _) => Escape::Digits(left - 1),
                    _ => Escape::None,
                };
            }
        }
        if !self.is_skipping && self.kept.len() < MAX_MESSAGE_LENGTH {
            self.kept.push(byte);
        }
    }

    /// JSON, unless the message was too large even without its strings.
    pub fn finish(mut self) -> Vec<u8> {
        // JavaScript strings can hold half of a surrogate pair, which serde refuses.
        let mut at = 0;
        while let Some(found) = self.kept.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
            at += found;
            let half = |at: usize| match self.kept.get(at..at + 6)? {
                [b'\\', b'u', b'd' | b'D', third, ..] if *third >= b'8' => Some(b"89abAB".contains(third)),
                _ => None,
            };
            match (half(at), half(at + 6)) {
                (Some(true), Some(false)) => at += 10,
                (Some(_), _) => self.kept[at + 2..at + 6].copy_from_slice(b"fffd"),
                (None, _) => {}
            }
            at += 2;
        }
        self.kept
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn through(message: &str, chunk: usize) -> Value {
        let mut shortener = Shortener::default();
        message.as_bytes().chunks(chunk).for_each(|chunk| shortener.feed(chunk));
        serde_json::from_slice(&shortener.finish()).unwrap()
    }

    #[test]
    fn a_long_string_is_cut_between_characters_and_its_neighbours_stay() {
        for unit in ["x", "é", r#"\""#, r"\\", r"\u00e9", r"\ud83d\ude00"] {
            for pad in 0..12 {
                let long = "p".repeat(pad) + &unit.repeat(70_000);
                let kept =
                    through(&format!(r#"{{"id": 1, "body": "{long}", "after": ["a\"b"]}}"#), 1000 + pad);
                assert_eq!((&kept["id"], &kept["after"]), (&json!(1), &json!(["a\"b"])));
                let body = kept["body"].as_str().unwrap();
                assert!(body.len() < MAX_STRING_LENGTH + 16 && body.ends_with(MARK), "{unit}");
            }
        }
    }

    #[test]
    fn half_a_surrogate_pair_does_not_spoil_the_message() {
        assert_eq!(
            through(r#"["\ud83d", "\ude00\ud83d\ude00", "\\ud83d"]"#, 1),
            json!(["\u{fffd}", "\u{fffd}😀", "\\ud83d"])
        );
    }
}
