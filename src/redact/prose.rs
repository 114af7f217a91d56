//! Tells a password after `password:` from a sentence that goes on after the colon.

use std::ops::Range;

/// Words that sentences have and passphrases mostly lack.
#[rustfmt::skip]
const COMMON: &[&str] = &[
    "a", "an", "the", "to", "of", "in", "on", "at", "for", "from", "with", "by", "and", "or", "but", "then", "is",
    "are", "was", "be", "been", "has", "have", "it", "this", "that", "i", "we", "you", "your", "our", "my", "not",
    "must", "should", "will", "can", "please", "if", "when",
];
/// After one of these, the word before was a thing, and so maybe the password: `swordfish is the new one`.
const AFTER_A_THING: &[&str] = &["and", "or", "but", "then", "is", "was", "for"];
const MIN_WORDS: usize = 3;
const MAX_WORD: usize = 18;
const MIN_PASSWORD: usize = 4;

/// The part of the rest of a line that may be a password. It is empty if no part may be, and `None` if
/// the line is no sentence.
pub(super) fn password_in(line: &[u8]) -> Option<Range<usize>> {
    let mut words = Vec::new();
    let mut at = 0;
    for word in line.split(|&byte| byte == b' ') {
        words.extend((!word.is_empty()).then_some(at..at + word.len()));
        at += word.len() + 1;
    }
    let is_among = |list: &[&str], word: &Range<usize>| {
        list.iter().any(|known| line[word.clone()].eq_ignore_ascii_case(known.as_bytes()))
    };
    if words.len() < MIN_WORDS || !words.iter().any(|word| is_among(COMMON, word)) {
        return None;
    }
    let (first, second) = (words.first()?, words.get(1)?);
    let stands_alone = !is_letters(&line[first.clone()]) || is_among(AFTER_A_THING, second);
    let is_odd = |word: &&Range<usize>| word.len() >= MIN_PASSWORD && !is_plain(&line[(*word).clone()]);
    let last = words.iter().rfind(is_odd);
    let start =
        if stands_alone && !is_among(COMMON, first) { Some(first) } else { words.iter().find(is_odd) };
    Some(start.map_or(0..0, |start| start.start..last.map_or(start.end, |last| last.end.max(start.end))))
}

/// Whether it is spelt as a word is: not in quotes, not too long, and with no capital after a small letter.
fn is_letters(word: &[u8]) -> bool {
    word.iter().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'\'' | 0x80..))
        && !word.starts_with(b"'")
        && word.len() <= MAX_WORD
        && !word.windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}

/// A word with the punctuation that a sentence puts round it.
fn is_plain(word: &[u8]) -> bool {
    let start = word.iter().take_while(|&&byte| byte == b'(').count();
    let end = word.iter().rposition(|byte| !b".,;:!?)".contains(byte)).map_or(0, |at| at + 1);
    word.get(start..end).unwrap_or_default().split(|&byte| byte == b'-').all(is_letters)
}
