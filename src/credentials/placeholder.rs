//! Makes text of a secret's shape. No encoding of a URL, JSON or HTML changes it.

use crate::model::pattern::looks_random;

const DIGITS: &[u8] = b"0123456789";
const LOWER: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const UPPER: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub fn is_separator(symbol: char) -> bool {
    matches!(symbol, '-' | '_' | '.')
}

/// Picks from an alphabet at each call, by a stream that `seed` fixes.
fn picker(seed: &[u8]) -> impl FnMut(&[u8]) -> char + use<> {
    let mut stream = blake3::Hasher::new().update(seed).finalize_xof();
    move |alphabet| {
        let mut bytes = [0; 2];
        stream.fill(&mut bytes);
        alphabet[usize::from(u16::from_le_bytes(bytes)) % alphabet.len()].into()
    }
}

/// As long as `value`, with its prefix, its separators, and a digit or a letter of the same case for each.
pub fn shaped_like(value: &str, seed: &[u8]) -> String {
    let ((prefix, rest), mut pick) = (value.split_at(prefix_length(value)), picker(seed));
    let letters = if rest.chars().all(|it| it.is_ascii_hexdigit() || is_separator(it)) { 6 } else { 26 };
    let replace = |symbol: char| match symbol {
        '0'..='9' => pick(DIGITS),
        'A'..='Z' => pick(&UPPER[..letters]),
        _ if is_separator(symbol) => symbol,
        _ => pick(&LOWER[..letters]),
    };
    prefix.chars().chain(rest.chars().map(replace)).collect()
}

/// The first digit is never zero, so the text survives being parsed as a number.
pub fn digits(count: usize, seed: &[u8]) -> String {
    let mut pick = picker(seed);
    (0..count).map(|at| pick(&DIGITS[usize::from(at == 0)..])).collect()
}

/// The length of the prefix that tells a key's type, such as `sk_live_`, which client libraries check. It counts
/// only before a long random run, so that the words of a passphrase are not kept.
fn prefix_length(value: &str) -> usize {
    let is_a_word = |part: &&str| {
        part.len() <= 7 && part.ends_with(['-', '_']) && part.bytes().all(|it| !it.is_ascii_uppercase())
    };
    let length = value.split_inclusive(['-', '_']).take(3).take_while(is_a_word).map(str::len).sum();
    let has_a_run = value[length..].split(is_separator).any(|run| run.len() >= 16 && looks_random(run));
    if has_a_run && value.starts_with(char::is_lowercase) { length } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_keys_prefix_and_the_kinds_of_character_are_kept() {
        let kinds = |text: &str| -> String {
            let kind = |it: char| {
                if it.is_ascii_digit() {
                    '0'
                } else if it.is_ascii_uppercase() {
                    'A'
                } else if is_separator(it) {
                    it
                } else {
                    'a'
                }
            };
            text.chars().map(kind).collect()
        };
        for (prefix, rest) in [
            ("sk_test_", "4eC39HqLyjWDarjtT1zdp7dc"),
            ("sk-ant-api03-", "R2D2c3poBB8xWingTie4Fighter"),
            ("", "horse-battery-staple-correct-2026"),
            ("", "p@ss wörd&Co\"1"),
        ] {
            let made = shaped_like(&[prefix, rest].concat(), b"seed");
            let own = made.strip_prefix(prefix).unwrap();
            assert!(kinds(own) == kinds(rest) && own[..5] != rest[..5], "{made}");
            assert!(own.chars().all(|it| it.is_ascii_alphanumeric() || is_separator(it)));
            assert_ne!(made, shaped_like(&[prefix, rest].concat(), b"other"));
        }
        assert!(shaped_like("deadbeef0123456789abcdef", b"seed").chars().all(|it| it.is_ascii_hexdigit()));
    }
}
