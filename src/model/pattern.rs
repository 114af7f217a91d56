//! The form of a value. What may vary in a plan must keep it.

use std::time::UNIX_EPOCH;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The form of a value, with its length in bytes where that is part of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Empty,
    Number,
    Time,
    Uuid,
    Hex(usize),
    /// Printable ASCII with no space, quote or bracket, and not a URL.
    Token(usize),
    Text,
}

impl Pattern {
    pub fn of(value: &str) -> Self {
        let is_decimal = value.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
        let is_token_byte = |byte: u8| byte.is_ascii_graphic() && !b"\"'<>{}[]()&?,;".contains(&byte);
        if value.is_empty() {
            Self::Empty
        } else if seconds_of(value).is_some() {
            Self::Time
        } else if is_uuid(value) {
            Self::Uuid
        } else if value.len() >= 8 && value.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Self::Hex(value.len())
        } else if is_decimal && value.parse::<f64>().is_ok() {
            Self::Number
        } else if value.bytes().all(is_token_byte) && !value.contains("://") {
            Self::Token(value.len())
        } else {
            Self::Text
        }
    }

    /// Whether `value` has this form. A random value may by chance have no letters, or none past `f`.
    pub fn admits(self, value: &str) -> bool {
        let is_about = |length: usize, slack: usize| value.len().abs_diff(length) <= slack;
        match (self, Self::of(value)) {
            (Self::Hex(length), _) => {
                is_about(length, 1) && value.bytes().all(|byte| byte.is_ascii_hexdigit())
            }
            (Self::Token(_), Self::Empty | Self::Text) => false,
            (Self::Token(length), _) => is_about(length, if length < 8 { 1 } else { (length / 4).max(4) }),
            (Self::Number, _) => value.parse::<f64>().is_ok(),
            (Self::Text, _) => true,
            (own, other) => own == other,
        }
    }
}

pub fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| {
        if matches!(at, 8 | 13 | 18 | 23) { byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// Whether it looks made by a random generator, and not by a person or a counter.
pub fn looks_random(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_mixed = has(u8::is_ascii_digit)
        || (has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && value.len() >= 16);
    matches!(Pattern::of(value), Pattern::Uuid | Pattern::Hex(_) | Pattern::Token(8..)) && is_mixed
}

/// The moment that a timestamp names, in seconds since 1970. A time zone in it is ignored.
pub fn seconds_of(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let parse = |iso: &str| {
        Some(
            humantime::parse_rfc3339_weak(iso).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs().cast_signed(),
        )
    };
    match whole.len() {
        // Seconds, milliseconds, microseconds or nanoseconds, from 2017 to 2065.
        10 | 13 | 16 | 19 if is_digits(whole) && is_digits(fraction) => {
            whole[..10].parse().ok().filter(|seconds| (1_500_000_000..3_000_000_000).contains(seconds))
        }
        14 | 17 if is_digits(text) && text.starts_with("20") => parse(&format!(
            "{}-{}-{}T{}:{}:{}",
            &text[..4],
            &text[4..6],
            &text[6..8],
            &text[8..10],
            &text[10..12],
            &text[12..14]
        )),
        _ => {
            let (start, rest) = text.split_at_checked(19)?;
            let is_ending = rest.len() <= 16
                && rest.bytes().all(|byte| byte.is_ascii_digit() || b".Z+-:".contains(&byte));
            parse(start).filter(|_| is_ending)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_moment_is_that_moment() {
        for text in [
            "1798184796",
            "1798184796644",
            "1798184796.644",
            "20261225074636",
            "20261225074636644",
            "2026-12-25T07:46:36.644Z",
            "2026-12-25 07:46:36",
        ] {
            assert_eq!(seconds_of(text), Some(1_798_184_796), "{text}");
        }
        for text in [
            "",
            "150.00",
            "4111111111111111",
            "20261325074636",
            "2026-12-25",
            "2026-12-25T07:46:36 or so",
            "２０２６-12-25T07:46",
        ] {
            assert_eq!(seconds_of(text), None, "{text}");
        }
    }

    #[test]
    fn a_value_admits_only_its_own_form() {
        for (planned, same, other) in [
            ("ddc0c4a3c0", "1234567890", "ddc0c4a3c0ddc0"),
            ("746102:510432", "4147:788887", "all of them"),
            ("3k9fa", "abcde", "3k9fa-admin"),
            ("12", "12000", "twelve"),
            ("88274fc0-0e53-412a-9b48-ea7d3a8303f0", "68f2e428-8f23-43b7-a66a-95b2fd2576b4", "88274fc0"),
        ] {
            assert_eq!(
                [same, other].map(|value| Pattern::of(planned).admits(value)),
                [true, false],
                "{planned}"
            );
        }
    }
}
