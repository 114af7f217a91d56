//! What was typed into password inputs. It is kept in memory only.
//!
//! A text that could not turn up by chance is sought everywhere. Any other, such as `admin` or the
//! first letter of a password, is a secret only where it is a whole value.

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;

use super::{layers::layers, values::Values};
use crate::body::cutter::{Kind, RawField};

const MAX_TEXTS: usize = 512;
/// With `MAX_TEXTS`, this bounds the searcher's memory.
const MAX_BYTES: usize = 16 * 1024;
const MAX_LENGTH: usize = 2048;
/// How long the start of a password is a secret, if it could as well be an ordinary value.
const PASSING: Duration = Duration::from_secs(30);
/// A shorter text is not sought as a number or in base64, since it would match by chance.
const MIN_ENCODED: usize = 4;

#[derive(Default)]
pub(super) struct Typed {
    /// The oldest first.
    texts: Mutex<VecDeque<Text>>,
    /// Made from `texts` when it is next needed, and replaced only under their lock.
    searcher: ArcSwapOption<Passwords>,
}

struct Text {
    text: String,
    at: Instant,
    /// Whether the user left the input with this in it.
    is_settled: bool,
}

/// Finds the typed texts of one moment.
pub(super) struct Passwords {
    pub anywhere: Values,
    whole: BTreeSet<Vec<u8>>,
    longest_whole: usize,
    expires: Option<Instant>,
}

impl Typed {
    pub fn note(&self, text: &str, is_settled: bool, now: Instant) {
        let text = &text[..text.floor_char_boundary(MAX_LENGTH)];
        if text.trim().is_empty() {
            return;
        }
        let mut texts = self.texts.lock();
        let known = texts.iter().position(|known| known.text == text).and_then(|at| texts.remove(at));
        let is_settled = is_settled || known.is_some_and(|known| known.is_settled);
        while texts.len() >= MAX_TEXTS
            || texts.iter().map(|it| it.text.len()).sum::<usize>() + text.len() > MAX_BYTES
        {
            let oldest = texts.iter().position(|it| !it.is_settled).unwrap_or(0);
            texts.remove(oldest);
        }
        texts.push_back(Text { text: text.to_owned(), at: now, is_settled });
        self.searcher.store(None);
    }

    pub fn passwords(&self, now: Instant) -> Arc<Passwords> {
        if let Some(searcher) = self.searcher.load_full().filter(|it| it.expires.is_none_or(|at| now < at)) {
            return searcher;
        }
        let texts = self.texts.lock();
        let expiry = |it: &Text| {
            let is_a_start =
                || texts.iter().any(|later| later.text != it.text && later.text.starts_with(&it.text));
            (!it.is_settled && !is_distinctive(&it.text) && is_a_start()).then(|| it.at + PASSING)
        };
        let live = texts.iter().map(|it| (&*it.text, expiry(it)));
        let live: Vec<_> = live.filter(|(_, expiry)| expiry.is_none_or(|at| now < at)).collect();
        let (distinctive, common): (Vec<_>, Vec<_>) =
            live.iter().map(|(text, _)| *text).partition(|text| is_distinctive(text));
        let encoded =
            common.iter().filter(|text| text.len() >= MIN_ENCODED).map(|text| STANDARD.encode(text));
        let spelled = common.iter().flat_map(|text| [text.to_string(), text.replace(' ', "+")]);
        let whole: BTreeSet<_> = spelled.chain(encoded).map(String::into_bytes).collect();
        let searcher = Arc::new(Passwords {
            anywhere: Values::new(distinctive.iter().map(|text| text.as_bytes())),
            longest_whole: whole.iter().map(Vec::len).max().unwrap_or(0),
            whole,
            expires: live.iter().filter_map(|(_, expiry)| *expiry).min(),
        });
        self.searcher.store(Some(searcher.clone()));
        searcher
    }
}

/// Whether it is unlike a word, a number or the start of a sentence.
fn is_distinctive(text: &str) -> bool {
    let core = text.trim_matches([' ', '-', '_', '.', '/']);
    let is_mixed =
        core.contains(char::is_alphabetic) && core.contains(|it: char| !it.is_alphabetic() && it != ' ');
    core.len() >= if is_mixed { 6 } else { 14 }
}

impl Passwords {
    pub fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.anywhere.is_empty()
    }

    pub fn is_whole(&self, value: &[u8]) -> bool {
        !self.whole.is_empty()
            && value.len() <= 16 * self.longest_whole
            && layers(value).any(|layer| self.whole.contains(&*layer.bytes))
    }

    pub fn is_field(&self, field: &RawField) -> bool {
        match field.kind {
            Kind::Text => self.is_whole(&field.value),
            Kind::Literal => field.value.len() >= MIN_ENCODED && self.is_whole(&field.value),
            Kind::File { .. } => false,
        }
    }

    /// Whether a typed text is this value, or stands in it.
    pub fn is_in(&self, value: &[u8]) -> bool {
        let mut found = Vec::new();
        self.find(value, &mut found);
        if !self.anywhere.is_empty() {
            layers(value).for_each(|layer| self.anywhere.find(&layer.folded(), &mut found));
        }
        !found.is_empty() || self.is_whole(value)
    }

    /// Adds the places where a common text is a whole value: in quotes, after `=`, or in an element.
    pub fn find(&self, text: &[u8], found: &mut Vec<Range<usize>>) {
        if self.whole.is_empty() {
            return;
        }
        for layer in layers(text) {
            let bytes = &*layer.bytes;
            for (at, &open) in bytes.iter().enumerate().filter(|(_, byte)| b"\"'=>".contains(byte)) {
                let rest = &bytes[at + 1..];
                let is_closed = |length: usize| match (open, &rest[length..]) {
                    (b'=', [] | [b'&' | b'#' | b';' | b'"' | b' ' | b'\r' | b'\n', ..]) => true,
                    (b'>', [b'<', b'/', ..]) => true,
                    // A key and a part's name are no values.
                    (b'"' | b'\'', [close, after @ ..]) => {
                        *close == open && !after.starts_with(b":") && !bytes[..at].ends_with(b"name=")
                    }
                    _ => false,
                };
                let mut lengths = (1..=self.longest_whole.min(rest.len())).rev();
                let length =
                    lengths.find(|&length| is_closed(length) && self.whole.contains(&rest[..length]));
                found.extend(length.map(|length| layer.locate(at + 1..at + 1 + length)));
            }
        }
    }
}
