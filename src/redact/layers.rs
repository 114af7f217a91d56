//! Peels escapes off a text, one layer at a time, remembering where each byte came from.

use std::{borrow::Cow, ops::Range};

use crate::body::cutter::{hex_digit, json_unescape};

/// How many encodings deep a secret is still found.
const DEPTH: usize = 4;

pub(super) struct Layer<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// For each byte, and for the end, its offset in the original. Empty for the original itself.
    origin: Vec<usize>,
    /// For each byte, where it ends in the original. Empty unless bytes were left out between them.
    ends: Vec<usize>,
}

/// The text as it is, then with each further layer of percent, JSON and HTML escapes removed.
pub(super) fn layers(text: &[u8]) -> impl Iterator<Item = Layer<'_>> {
    std::iter::successors(
        Some(Layer { bytes: text.into(), origin: Vec::new(), ends: Vec::new() }),
        Layer::peel,
    )
    .take(DEPTH + 1)
}

impl<'a> Layer<'a> {
    /// Where a range of this layer stands in the original.
    pub fn locate(&self, range: Range<usize>) -> Range<usize> {
        let last = range.clone().next_back().and_then(|last| self.ends.get(last).copied());
        self.offset(range.start)..last.unwrap_or(self.offset(range.end))
    }

    /// The layer as [`fold`] would spell it.
    pub fn folded(self) -> Layer<'static> {
        if memchr::memchr3(0, b'\r', b'\n', &self.bytes).is_none() {
            let bytes = self.bytes.iter().map(|&byte| fold(byte).unwrap_or(byte)).collect();
            return Layer { bytes, origin: self.origin, ends: self.ends };
        }
        let kept = self.bytes.iter().enumerate();
        let kept = kept.filter_map(|(at, &byte)| Some((fold(byte)?, self.offset(at), self.offset(at + 1))));
        let (bytes, mut origin, ends): (Vec<_>, Vec<_>, Vec<_>) = kept.collect();
        origin.push(self.offset(self.bytes.len()));
        Layer { bytes: bytes.into(), origin, ends }
    }

    fn offset(&self, at: usize) -> usize {
        self.origin.get(at).copied().unwrap_or(at)
    }

    fn peel(&self) -> Option<Layer<'a>> {
        memchr::memchr3_iter(b'%', b'\\', b'&', &self.bytes).find_map(|at| escape(&self.bytes[at..]))?;
        let (mut bytes, mut origin) =
            (Vec::with_capacity(self.bytes.len()), Vec::with_capacity(self.bytes.len() + 1));
        let mut at = 0;
        while at < self.bytes.len() {
            let (unit, used) = escape(&self.bytes[at..]).unwrap_or((Unit::Byte(self.bytes[at]), 1));
            match unit {
                Unit::Byte(byte) => bytes.push(byte),
                Unit::Char(char) => bytes.extend(char.encode_utf8(&mut [0; 4]).bytes()),
            }
            origin.resize(bytes.len(), self.offset(at));
            at += used;
        }
        origin.push(self.offset(at));
        (bytes.len() < self.bytes.len()).then(|| Layer { bytes: bytes.into(), origin, ends: Vec::new() })
    }
}

/// Normalises what encodings spell in several ways: letter case, `+` for a space, the two base64
/// alphabets, wrapped lines, and the zeros of UTF-16.
pub(super) fn fold(byte: u8) -> Option<u8> {
    match byte {
        0 | b'\r' | b'\n' => None,
        b' ' | b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        _ => Some(byte.to_ascii_lowercase()),
    }
}

enum Unit {
    Byte(u8),
    Char(char),
}

/// The escape that the text starts with, and its length.
fn escape(text: &[u8]) -> Option<(Unit, usize)> {
    match text {
        [b'%' | b'\\', b'u', ..] => utf16(text),
        [b'%', high, low, ..] => Some((Unit::Byte(hex_digit(*high)? << 4 | hex_digit(*low)?), 3)),
        [b'\\', b'x', rest @ ..] => Some((Unit::Byte(number(rest.get(..2)?, 16)? as u8), 4)),
        [b'\\', b'\'', ..] => Some((Unit::Byte(b'\''), 2)),
        [b'\\', letter, ..] => Some((Unit::Byte(json_unescape(*letter)?), 2)),
        [b'&', rest @ ..] => {
            let length = rest.iter().take(10).position(|&byte| byte == b';')?;
            Some((Unit::Char(entity(&rest[..length])?), length + 2))
        }
        _ => None,
    }
}

fn utf16(text: &[u8]) -> Option<(Unit, usize)> {
    let unit = |at: usize| match text.get(at..at + 6)? {
        [b'%' | b'\\', b'u', digits @ ..] => Some(number(digits, 16)? as u16),
        _ => None,
    };
    let char = char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()?.ok()?;
    Some((Unit::Char(char), 6 * char.len_utf16()))
}

fn entity(name: &[u8]) -> Option<char> {
    #[rustfmt::skip]
    const NAMED: &[(&str, char)] = &[
        ("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\''), ("nbsp", '\u{a0}'), ("sol", '/'),
        ("bsol", '\\'), ("plus", '+'), ("equals", '='), ("num", '#'), ("percnt", '%'), ("commat", '@'),
        ("excl", '!'), ("quest", '?'), ("dollar", '$'), ("colon", ':'), ("semi", ';'), ("comma", ','),
        ("period", '.'), ("lowbar", '_'), ("ast", '*'), ("lpar", '('), ("rpar", ')'), ("auml", 'ä'),
        ("ouml", 'ö'), ("uuml", 'ü'), ("szlig", 'ß'), ("eacute", 'é'), ("egrave", 'è'), ("agrave", 'à'),
        ("ccedil", 'ç'), ("ntilde", 'ñ'), ("pound", '£'), ("euro", '€'), ("sect", '§'),
    ];
    match name {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?),
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?),
        _ => NAMED.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, char)| char),
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
