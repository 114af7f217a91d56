//! Finds known secret values in a text, however they are encoded.
//!
//! Escapes can be mixed freely, so they are peeled off the text. Base64, hex and UTF-16 have few
//! spellings, so those are made from the secret and searched for.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};

use super::{
    index::Index,
    layers::{Layer, fold, layers},
};

/// A long secret is sought in pieces of this size. So part of one is found too, and the cutter's
/// margin is enough for a secret of any length.
pub const PIECE: usize = 32;
/// A shorter spelling would turn up by chance.
const MIN_SPELLING: usize = 5;
/// How many bytes of secrets are sought in every spelling. Any further are sought under escapes only.
pub const SPELLED: usize = 16 * 1024;

pub(super) enum Values {
    None,
    Some(AhoCorasick),
    /// Far quicker to build, for the secrets of one request.
    Indexed(Index),
    /// There were too many to search for, so any text may be one.
    All,
}

impl Values {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().collect();
        secrets.sort_by_key(|secret| secret.len());
        let mut pieces = BTreeSet::new();
        let mut total = 0;
        for secret in secrets {
            total += secret.len();
            each_piece(secret, total <= SPELLED, |piece| pieces.extend([piece.to_vec()]));
        }
        if pieces.is_empty() {
            return Self::None;
        }
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).dense_depth(1).prefilter(false);
        builder.build(pieces).map_or(Self::All, Self::Some)
    }

    /// Adds the places of the secrets in a folded layer.
    pub fn find(&self, layer: &Layer<'_>, found: &mut Vec<Range<usize>>) {
        let mut add = |hit| {
            let hit = layer.locate(hit);
            match found.last_mut() {
                Some(last) if hit.start <= last.end && last.start <= hit.end => {
                    *last = last.start.min(hit.start)..last.end.max(hit.end);
                }
                _ => found.push(hit),
            }
        };
        match self {
            Self::None => {}
            Self::All => add(0..layer.bytes.len()),
            Self::Some(searcher) => {
                searcher.find_overlapping_iter(&*layer.bytes).for_each(|hit| add(hit.range()))
            }
            Self::Indexed(index) => index.find(&layer.bytes, add),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None)
    }
}

/// Gives `take` all that is sought of a secret, some of it more than once.
pub(super) fn each_piece(secret: &[u8], is_spelled: bool, mut take: impl FnMut(&[u8])) {
    let mut folded = Vec::new();
    let mut add = |spelling: &[u8], min: usize| {
        folded.clear();
        folded.extend(spelling.iter().filter_map(|&byte| fold(byte)));
        if folded.len() >= min {
            folded.chunks_exact(PIECE).for_each(&mut take);
            take(&folded[folded.len().saturating_sub(PIECE)..]);
        }
    };
    add(secret.trim_ascii(), 1);
    // What looks like an escape in the secret is peeled along with the real ones.
    for layer in layers(secret).skip(1) {
        add(&layer.bytes, MIN_SPELLING.min(secret.len() / 2 + 1));
    }
    if is_spelled {
        spellings(secret).iter().for_each(|spelling| add(spelling, MIN_SPELLING));
    }
}

fn spellings(secret: &[u8]) -> Vec<Vec<u8>> {
    let mut all = vec![hex::encode(secret).into_bytes(), STANDARD_NO_PAD.encode(secret).into_bytes()];
    all.extend(base64(secret));
    // Secrets that a person types are short. A long one is a token, which no page encodes in these ways.
    let Some(text) = str::from_utf8(secret).ok().filter(|text| text.len() <= 128) else { return all };
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    all.extend(base64(&little));
    let json = serde_json::Value::from(text).to_string();
    let percent: String = form_urlencoded::byte_serialize(secret).collect();
    for escaped in [&json[1..json.len() - 1], &percent, &percent.replace('+', "%20")] {
        if escaped != text {
            all.extend(base64(escaped.as_bytes()));
        }
    }
    if !text.is_ascii() {
        all.push(little);
        all.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        // Latin-1 is also what `btoa` encodes.
        if let Some(latin) = text.chars().map(|char| u8::try_from(char).ok()).collect::<Option<Vec<_>>>() {
            all.extend(base64(&latin));
            all.push(latin);
        }
    }
    all
}

/// The base64 forms of a secret at each alignment: the digits that depend on the secret alone, and
/// the padded form for when the secret ends the encoded text.
fn base64(secret: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..3).flat_map(move |shift: usize| {
        let digits = STANDARD.encode([&[0; 2][..shift], secret].concat()).into_bytes();
        let ends = [(shift + secret.len()) * 8 / 6, digits.len()];
        ends.map(|end| digits.get((shift * 8).div_ceil(6)..end).unwrap_or_default().to_vec())
    })
}
