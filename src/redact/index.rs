//! Finds the pieces of one request's secrets by their first bytes.
//!
//! A request has kilobytes of cookies and little text to search, so an automaton would cost a hundred times more to build
//! than to use. Most of its secrets were in the last request too, and their pieces are kept.

use std::{collections::HashMap, ops::Range, sync::Arc};

use parking_lot::Mutex;

use super::values::{PIECE, SPELLED, each_piece};

/// More pieces with one start would make a search slow.
const MAX_ALIKE: u8 = 48;
/// How many bytes of secrets have their pieces kept for later requests.
const RECALLED: usize = SPELLED;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    bytes: [u8; PIECE],
    length: u8,
}

/// The pieces of the latest secrets, and the size of those secrets.
#[derive(Default)]
pub(super) struct Recent(Mutex<(BySecret, usize)>);

type BySecret = HashMap<Vec<u8>, Arc<[Piece]>>;

/// A hash table with chains.
pub(super) struct Index {
    secrets: Vec<Arc<[Piece]>>,
    /// Each chain's first link, counted from 1.
    chains: Vec<u32>,
    links: Vec<Link>,
}

struct Link {
    secret: u16,
    piece: u16,
    next: u32,
    /// How long its chain is from here on.
    depth: u8,
}

impl Recent {
    /// For up to [`SPELLED`] bytes of secrets. `None` if a piece is too short for an index, or too many are alike.
    pub fn index<'a>(&self, secrets: impl Iterator<Item = &'a [u8]>) -> Option<Index> {
        let (known, size) = &mut *self.0.lock();
        if *size > RECALLED {
            (*known, *size) = Default::default();
        }
        let pieces = secrets.map(|secret| {
            known.get(secret).cloned().unwrap_or_else(|| {
                *size += secret.len();
                known.entry(secret.to_vec()).or_insert(pieces_of(secret)).clone()
            })
        });
        Index::new(pieces.collect())
    }
}

fn pieces_of(secret: &[u8]) -> Arc<[Piece]> {
    let mut pieces = Vec::new();
    each_piece(secret, true, |found| {
        let mut piece = Piece { bytes: [0; PIECE], length: found.len() as u8 };
        piece.bytes[..found.len()].copy_from_slice(found);
        pieces.push(piece);
    });
    pieces.sort_unstable();
    pieces.dedup();
    pieces.into()
}

impl Index {
    fn new(secrets: Vec<Arc<[Piece]>>) -> Option<Self> {
        let count: usize = secrets.iter().map(|pieces| pieces.len()).sum();
        let (mut chains, mut links) =
            (vec![0; (4 * count).next_power_of_two()], Vec::<Link>::with_capacity(count));
        for (secret, pieces) in (0..).zip(&secrets) {
            for (piece, own) in (0..).zip(pieces.iter()) {
                let at = slot(own.text().first_chunk()?, chains.len());
                let (next, chain) = (chains[at], &mut chains[at]);
                let depth = (next as usize).checked_sub(1).map_or(1, |next| links[next].depth + 1);
                if depth > MAX_ALIKE {
                    return None;
                }
                links.push(Link { secret, piece, next, depth });
                *chain = links.len() as u32;
            }
        }
        Some(Self { secrets, chains, links })
    }

    pub fn find(&self, text: &[u8], mut found: impl FnMut(Range<usize>)) {
        for (at, start) in text.array_windows().enumerate() {
            let mut next = self.chains[slot(start, self.chains.len())];
            while let Some(link) = (next as usize).checked_sub(1).map(|next| &self.links[next]) {
                let piece = self.secrets[usize::from(link.secret)][usize::from(link.piece)].text();
                if piece.first_chunk() == Some(start) && text[at..].starts_with(piece) {
                    found(at..at + piece.len());
                }
                next = link.next;
            }
        }
    }
}

impl Piece {
    fn text(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

/// `slots` is a power of two.
fn slot(start: &[u8; 4], slots: usize) -> usize {
    (u64::from(u32::from_le_bytes(*start)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize & (slots - 1)
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD};
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::redact::{layers::layers, secrets::hide, values::Values};

    fn masked(values: &Values, text: &[u8]) -> String {
        let mut found = Vec::new();
        layers(text).for_each(|layer| values.find(&layer.folded(), &mut found));
        hide(text, found, text.len())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn it_masks_what_the_automaton_does_and_no_earlier_secret(secrets in vec("[a-fA-F0-9%+_é ]{12,90}", 2..8)) {
            let spelled = |it: &String| format!("{it}|{}|{}|{:.40}|", hex::encode(it), STANDARD.encode(it), it);
            let (recent, text) = (Recent::default(), String::from_iter(secrets.iter().map(spelled)));
            for some in [&secrets[..], &secrets[1..]] {
                let each = || some.iter().map(String::as_bytes);
                let expected = masked(&Values::new(each()), text.as_bytes());
                prop_assert_ne!(&expected, &text);
                prop_assert_eq!(masked(&Values::Indexed(recent.index(each()).unwrap()), text.as_bytes()), expected);
            }
        }
    }

    #[test]
    fn it_declines_what_it_could_miss_or_be_slow_on() {
        let alike: Vec<_> = (0..100).map(|number| format!("session-{number}")).collect();
        assert!(Recent::default().index(alike.iter().map(String::as_bytes)).is_none());
        assert!(Recent::default().index([&b"ab\0\0\0\0\0\0"[..]].into_iter()).is_none());
    }
}
