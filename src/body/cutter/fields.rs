//! The bounded list that every scanner fills.

use std::{borrow::Cow, mem, ops::Range};

use super::{FIELD_LIMIT, Format, MARGIN, NAME_LIMIT, VALUE_LIMIT, keep};
use crate::body::{names, overrides::Overrides};

pub(super) const NAME_KEPT: usize = NAME_LIMIT + MARGIN;
/// BLAKE3 is fastest on whole, aligned blocks of this size.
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
    /// A field that stands in no body, with its whole value.
    pub fn new(name: &str, value: &[u8], kind: Kind) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            size: value.len() as u64,
            kind,
            span: 0..0,
            hash: None,
        }
    }

    /// All of the value, if it was kept or stands in `content`, which is the start of a body in `format`.
    pub fn whole_value<'a>(&'a self, format: Format, content: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        if self.hash.is_none() {
            return Some(Cow::Borrowed(&self.value));
        }
        let spelled =
            content.get(usize::try_from(self.span.start).ok()?..usize::try_from(self.span.end).ok()?)?;
        let value: Cow<[u8]> = match format {
            Format::Json => {
                serde_json::from_slice::<String>(&[b"\"", spelled, b"\""].concat()).ok()?.into_bytes().into()
            }
            Format::Form => {
                let spaced: Vec<_> =
                    spelled.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
                percent_encoding::percent_decode(&spaced).collect()
            }
            _ => spelled.into(),
        };
        (value.len() as u64 == self.size).then_some(value)
    }

    /// The BLAKE3 hash of the whole decoded value. The body is already hashed with SHA-256, and a
    /// large value makes up nearly all of it, so a second SHA-256 would double the cost.
    pub fn hash(&self) -> [u8; 32] {
        self.hash.unwrap_or_else(|| blake3::hash(&self.value).into())
    }

    /// The same field with this whole value.
    pub fn with_value(&self, value: &str) -> Self {
        Self { value: value.into(), size: value.len() as u64, hash: None, ..self.clone() }
    }

    pub fn is_token(&self) -> bool {
        is_token(&self.name, &self.kind, &self.value)
    }

    /// The name, and the value if all of that was kept and it is text.
    pub fn as_text(&self) -> Option<(&str, &str)> {
        let is_whole = self.hash.is_none() && !matches!(self.kind, Kind::File { .. });
        str::from_utf8(&self.name).ok().zip(str::from_utf8(&self.value).ok()).filter(|_| is_whole)
    }

    /// Whether the name may go on beyond what was kept.
    pub fn name_is_cut(&self) -> bool {
        self.name.len() >= NAME_KEPT
    }
}

/// The fields so far, and the value of the one being read.
#[derive(Clone, Default)]
pub(super) struct Fields {
    list: Vec<RawField>,
    /// The list does not show all that the body holds.
    is_cut: bool,
    /// The scanner could not parse the body, so even `unlisted` does not cover the rest.
    is_lost: bool,
    /// All that the list leaves out, in order: structure, and the fields past the limit.
    unlisted: BatchedHash,
    overrides: Overrides,
    value: Vec<u8>,
    size: u64,
    /// The running hash of a value that is too long to keep.
    long: Option<BatchedHash>,
}

#[derive(Clone, Default)]
struct BatchedHash {
    hash: Option<Box<blake3::Hasher>>,
    batch: Vec<u8>,
}

impl Fields {
    /// An empty list, for a body in no known format.
    pub fn none() -> Self {
        Self { is_cut: true, is_lost: true, ..Self::default() }
    }

    /// Adds decoded bytes to the current value.
    pub fn push(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        if let Some(long) = &mut self.long {
            return long.push(bytes);
        }
        let rest = keep(&mut self.value, bytes, VALUE_LIMIT + MARGIN);
        if !rest.is_empty() {
            let mut long = BatchedHash { hash: None, batch: self.value.clone() };
            long.push(rest);
            self.long = Some(long);
        }
    }

    /// The current value, if all of it was kept.
    pub fn value(&self) -> Option<&[u8]> {
        self.long.is_none().then_some(&self.value)
    }

    /// Ends the current value. Once the list is full, the scanner must [`Self::note`] the name itself.
    pub fn close(&mut self, name: &[u8], kind: Kind, span: Range<u64>) {
        let (size, hash) = (mem::take(&mut self.size), self.long.take().map(|long| long.finish()));
        if name.len() >= NAME_KEPT {
            self.lose();
            self.overrides.add_cut_name(name);
        }
        match kind {
            Kind::File { .. } => self.overrides.add_file(name),
            // Only the start of a long value is kept, and an origin may trim it down to its end.
            _ if hash.is_some() => self.overrides.add_file(name),
            _ => self.overrides.add_field(name, &self.value),
        }
        if !self.is_full() {
            self.unlisted.push(b"f");
            let name = name[..name.len().min(NAME_KEPT)].to_vec();
            return self.list.push(RawField {
                name,
                value: mem::take(&mut self.value),
                size,
                kind,
                span,
                hash,
            });
        }
        self.is_cut = true;
        if is_token(name, &kind, &self.value) {
            self.unlisted.push(b"t");
        } else {
            self.unlisted.push(if kind == Kind::Literal { b"l" } else { b"v" });
            self.unlisted.push(&size.to_le_bytes());
            self.unlisted.push(hash.as_ref().map_or(&self.value, |hash| hash));
        }
        self.value.clear();
    }

    /// Hashes syntax that no listed field shows. The bytes must not depend on how the body was chunked.
    pub fn note(&mut self, syntax: &[u8]) {
        self.unlisted.push(b"s");
        self.unlisted.push(&(syntax.len() as u32).to_le_bytes());
        self.unlisted.push(syntax);
    }

    /// Hashes the rest of the body unparsed. Only further calls of this method may follow.
    pub fn note_tail(&mut self, bytes: &[u8]) {
        self.is_cut = true;
        self.unlisted.push(bytes);
    }

    pub fn is_full(&self) -> bool {
        self.list.len() >= FIELD_LIMIT
    }

    /// Notes that the body holds something that the list does not show.
    pub fn miss(&mut self) {
        self.is_cut = true;
    }

    /// Notes that the body holds something that the scanner can't account for.
    pub fn lose(&mut self) {
        (self.is_cut, self.is_lost) = (true, true);
    }

    /// Notes that an origin may find fields in the body that the scanner does not.
    pub fn doubt(&mut self) {
        self.overrides.add_unknown();
    }

    pub fn is_exact(&self) -> bool {
        !self.is_cut
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn overrides(&self) -> &Overrides {
        &self.overrides
    }

    /// The list, and a hash of what it leaves out. There is no hash if the body could not be parsed.
    pub fn finish(self) -> (Vec<RawField>, Option<[u8; 32]>) {
        (self.list, (!self.is_lost).then(|| self.unlisted.finish()))
    }
}

fn is_token(name: &[u8], kind: &Kind, value: &[u8]) -> bool {
    *kind == Kind::Text && names::is_token(&String::from_utf8_lossy(name), &String::from_utf8_lossy(value))
}

impl BatchedHash {
    fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(BATCH.saturating_sub(self.batch.len())));
            self.batch.extend_from_slice(now);
            if self.batch.len() >= BATCH {
                self.hash.get_or_insert_default().update(&self.batch);
                self.batch.clear();
            }
            bytes = later;
        }
    }

    fn finish(self) -> [u8; 32] {
        match self.hash {
            Some(mut hash) => hash.update(&self.batch).finalize().into(),
            None => blake3::hash(&self.batch).into(),
        }
    }
}
