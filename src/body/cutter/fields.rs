//! The bounded list that every scanner fills.

use std::{mem, ops::Range};

use super::{FIELD_LIMIT, MARGIN, NAME_LIMIT, VALUE_LIMIT, keep};

pub(super) const NAME_KEPT: usize = NAME_LIMIT + MARGIN;
/// BLAKE3 is fastest on whole, aligned runs of this size.
const BATCH: usize = 32 << 10;

/// A field, decoded but not masked.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct RawField {
    /// The name, or its start.
    pub name: Vec<u8>,
    /// The value, or its start: [`VALUE_LIMIT`] and a margin.
    pub value: Vec<u8>,
    /// The length of the whole value.
    pub size: u64,
    pub kind: Kind,
    /// Where the value stands in the body, with its escapes.
    pub span: Range<u64>,
    /// Present only where `value` is not whole, so that a short field costs no hash.
    hash: Option<[u8; 32]>,
}

#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum Kind {
    #[default]
    Text,
    /// A JSON number, boolean, null, `[]` or `{}`.
    Literal,
    File {
        name: Vec<u8>,
        content_type: Option<Vec<u8>>,
    },
}

impl RawField {
    /// The BLAKE3 hash of the whole decoded value. The body is under SHA-256 already, and a large
    /// value is nearly all of it, so a second SHA-256 would double the cost.
    pub fn hash(&self) -> [u8; 32] {
        self.hash.unwrap_or_else(|| blake3::hash(&self.value).into())
    }

    /// Whether the name may go on beyond what was kept.
    pub fn name_is_cut(&self) -> bool {
        self.name.len() >= NAME_KEPT
    }
}

/// The fields so far, and the value of the one being read.
#[derive(Default)]
pub(super) struct Fields {
    list: Vec<RawField>,
    inexact: bool,
    value: Vec<u8>,
    size: u64,
    long: Option<Box<Long>>,
}

/// The running hash of a value that is too long to keep.
struct Long {
    hash: blake3::Hasher,
    batch: Vec<u8>,
}

impl Fields {
    pub fn none() -> Self {
        Self { inexact: true, ..Self::default() }
    }

    /// Adds decoded bytes to the current value.
    pub fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        if let Some(long) = &mut self.long {
            return long.push(bytes);
        }
        let rest = keep(&mut self.value, bytes, VALUE_LIMIT + MARGIN);
        if !rest.is_empty() {
            let mut long = Long { hash: blake3::Hasher::new(), batch: self.value.clone() };
            long.push(rest);
            self.long = Some(Box::new(long));
        }
    }

    /// The current value, if all of it was kept.
    pub fn value(&self) -> Option<&[u8]> {
        self.long.is_none().then_some(&self.value)
    }

    /// Ends the current value.
    pub fn close(&mut self, name: &[u8], kind: Kind, span: Range<u64>) {
        let field = RawField {
            name: name[..name.len().min(NAME_KEPT)].to_vec(),
            value: mem::take(&mut self.value),
            size: mem::take(&mut self.size),
            kind,
            span,
            hash: self.long.take().map(|long| long.finish()),
        };
        self.inexact |= field.name_is_cut();
        self.list.push(field);
    }

    /// Whether another field may start. If not, nothing more can be learnt and the scanner stops.
    pub fn admit(&mut self) -> bool {
        let room = self.list.len() < FIELD_LIMIT;
        self.inexact |= !room;
        room
    }

    /// Notes that the body holds something that the list does not show.
    pub fn miss(&mut self) {
        self.inexact = true;
    }

    pub fn is_exact(&self) -> bool {
        !self.inexact
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn into_list(self) -> Vec<RawField> {
        self.list
    }
}

impl Long {
    fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(BATCH.saturating_sub(self.batch.len())));
            self.batch.extend_from_slice(now);
            if self.batch.len() >= BATCH {
                self.hash.update(&self.batch);
                self.batch.clear();
            }
            bytes = later;
        }
    }

    fn finish(mut self) -> [u8; 32] {
        self.hash.update(&self.batch).finalize().into()
    }
}
