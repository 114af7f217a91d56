//! The lenient, streaming summary of a body (a [`Cut`]), for display.
//!
//! One pass, bounded memory, and a result that does not depend on how the body was chunked. A `Cut`
//! is not masked yet, so it has no `Debug` that shows content.

mod fields;
mod form;
mod json;
mod multipart;
#[cfg(test)]
mod tests;

use std::fmt;

use aws_lc_rs::digest::{Context, SHA256};
use fields::Fields;
pub use fields::{Kind, RawField};
use form::Form;
use http::{HeaderMap, header};
use json::Json;
pub(crate) use json::unescape as json_unescape;
use multipart::Multipart;

use super::{decompress, overrides::Overrides};

/// How much of a body is shown.
pub const TEXT_LIMIT: usize = 64 * 1024;
/// How much of a field's value is shown.
pub const VALUE_LIMIT: usize = 1024;
/// How much of a field's name is shown.
pub const NAME_LIMIT: usize = 512;
/// How many fields are listed.
pub const FIELD_LIMIT: usize = 1000;
/// How much of a compressed body is kept, and how much is decoded from that.
const PACKED_LIMIT: usize = 1024 * 1024;
/// Kept beyond each limit and never shown, so that a secret which straddles the limit is recognised.
const MARGIN: usize = 1024;

#[derive(Clone, PartialEq)]
pub struct Cut {
    /// Size and digest are those of the bytes that were sent, compressed or not.
    pub size: u64,
    pub sha256: [u8; 32],
    pub complete: bool,
    /// Present if the body has a `Content-Encoding`.
    pub unpacked: Option<Unpacked>,
    /// The start of the body, decoded: [`TEXT_LIMIT`] and a margin.
    pub head: Vec<u8>,
    pub format: Format,
    pub fields: Vec<RawField>,
    /// True if `fields` does not account for the whole body.
    pub fields_cut: bool,
    /// A hash of all that `fields` leaves out, whatever the multipart boundary and the tokens are.
    /// `None` unless the whole body was read in its format.
    pub unlisted: Option<[u8; 32]>,
}

/// What was decoded of a compressed body.
#[derive(Clone, Copy, PartialEq)]
pub struct Unpacked {
    size: u64,
    is_whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Form,
    Multipart,
    /// It has a `Content-Encoding`, and none of it could be decoded.
    Compressed,
    Unknown,
}

impl fmt::Debug for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cut")
            .field("size", &self.size)
            .field("complete", &self.complete)
            .field("format", &self.format)
            .finish_non_exhaustive()
    }
}

impl Cut {
    /// The length of the content that `head` is a prefix of.
    pub fn content_size(&self) -> u64 {
        self.unpacked.map_or(self.size, |unpacked| unpacked.size)
    }

    /// Whether it is compressed, and some of it was not decoded.
    pub fn is_partly_packed(&self) -> bool {
        self.unpacked.is_some_and(|unpacked| !unpacked.is_whole)
    }
}

#[derive(Clone)]
pub struct Cutter {
    size: u64,
    hash: Context,
    content: Content,
    packed: Option<Packed>,
}

/// The start of a compressed body. It is decoded at the end, so no decoder's window is held meanwhile.
#[derive(Clone)]
struct Packed {
    coding: String,
    start: Vec<u8>,
}

/// The scanners of a body's content.
#[derive(Clone)]
struct Content {
    head: Vec<u8>,
    /// Runs under any content type, and stops at the first byte that is not JSON.
    json: Json,
    declared: Declared,
}

/// What the headers say that the body is.
#[derive(Clone)]
enum Declared {
    Form(Box<Form>),
    Multipart(Box<Multipart>),
    Other,
}

impl Cutter {
    pub fn new(headers: &HeaderMap) -> Self {
        Self {
            size: 0,
            hash: Context::new(&SHA256),
            content: Content::new(Declared::by(headers)),
            packed: Packed::by(headers),
        }
    }

    /// A cutter that has already been fed `bytes`.
    pub fn of(headers: &HeaderMap, bytes: &[u8]) -> Self {
        let mut cutter = Self::new(headers);
        cutter.feed(bytes);
        cutter
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        self.hash.update(chunk);
        self.size += chunk.len() as u64;
        match &mut self.packed {
            Some(packed) => _ = keep(&mut packed.start, chunk, PACKED_LIMIT),
            None => self.content.feed(chunk),
        }
    }

    /// The most memory that it can come to hold, given what it has seen so far.
    pub fn max_memory(&self) -> usize {
        let is_opaque = self.content.json.has_stopped() && matches!(self.content.declared, Declared::Other);
        let fields = if is_opaque { 0 } else { FIELD_LIMIT * (NAME_LIMIT + VALUE_LIMIT + 2 * MARGIN) };
        2 * TEXT_LIMIT + self.packed.as_ref().map_or(fields, |_| PACKED_LIMIT)
    }

    /// `complete` is false if the body broke off, or is still on its way.
    pub fn finish(mut self, complete: bool) -> Cut {
        let unpacked = self.packed.filter(|_| self.size > 0).map(|packed| {
            let decoded = decompress::decode(&packed.coding, &packed.start, PACKED_LIMIT).unwrap_or_default();
            self.content.feed(&decoded.bytes);
            let is_whole = decoded.is_whole && self.size == packed.start.len() as u64;
            Unpacked { size: decoded.bytes.len() as u64, is_whole }
        });
        let (head, format, fields) = self.content.finish();
        let is_partial = unpacked.is_some_and(|unpacked| !unpacked.is_whole);
        let fields_cut = !complete || is_partial || (!head.is_empty() && !fields.is_exact());
        let (fields, unlisted) = fields.finish();
        Cut {
            size: self.size,
            sha256: digest(self.hash),
            complete,
            unpacked,
            format: if is_partial && head.is_empty() { Format::Compressed } else { format },
            fields_cut,
            head,
            fields,
            unlisted: unlisted.filter(|_| complete && !is_partial),
        }
    }
}

impl Packed {
    fn by(headers: &HeaderMap) -> Option<Self> {
        let codings: Vec<_> = (headers.get_all(header::CONTENT_ENCODING).iter())
            .map(|coding| String::from_utf8_lossy(coding.as_bytes()))
            .filter(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity"))
            .collect();
        (!codings.is_empty()).then(|| Self { coding: codings.join(","), start: Vec::new() })
    }
}

impl Content {
    fn new(declared: Declared) -> Self {
        Self { head: Vec::new(), json: Json::default(), declared }
    }

    fn feed(&mut self, chunk: &[u8]) {
        keep(&mut self.head, chunk, TEXT_LIMIT + MARGIN);
        match &mut self.declared {
            Declared::Form(form) => form.feed(chunk),
            Declared::Multipart(multipart) => multipart.feed(chunk),
            Declared::Other => {}
        }
        self.json.feed(chunk);
    }

    fn finish(self) -> (Vec<u8>, Format, Fields) {
        // Scripts send JSON and XML under a form's content type. If those were split at `&`, their
        // secrets would end up in field names.
        let is_document = matches!(self.head.trim_ascii_start(), [b'{' | b'<', ..] | [b'[', b'{', ..]);
        let (format, fields) = match (self.declared, self.json.finish()) {
            (_, json) if !json.is_lost() => (Format::Json, json),
            (Declared::Form(form), _) if !is_document => (Format::Form, form.finish()),
            (Declared::Multipart(multipart), json) if json.is_empty() => {
                (Format::Multipart, multipart.finish())
            }
            (_, json) if !json.is_empty() => (Format::Json, json),
            _ => (Format::Unknown, Fields::none()),
        };
        (self.head, format, fields)
    }
}

impl Declared {
    fn by(headers: &HeaderMap) -> Self {
        let content_type = headers.get(header::CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        if strip_prefix(content_type, "application/x-www-form-urlencoded").is_some() {
            return Self::Form(Box::default());
        }
        strip_prefix(content_type, "multipart/")
            .and_then(Multipart::new)
            .map_or(Self::Other, |multipart| Self::Multipart(Box::new(multipart)))
    }
}

/// The fields of a query string.
pub struct Query {
    pub fields: Vec<RawField>,
    /// Whether `fields` accounts for all of it.
    pub is_whole: bool,
    /// As in a [`Cut`].
    pub unlisted: Option<[u8; 32]>,
}

impl Query {
    pub fn of(query: Option<&str>) -> Self {
        let mut form = Form::default();
        form.feed(query.unwrap_or_default().as_bytes());
        let fields = form.finish();
        let (is_whole, (fields, unlisted)) = (fields.is_exact(), fields.finish());
        Self { fields, is_whole, unlisted }
    }
}

/// Looks for method overrides in a body of any size, in each format that an origin may take it for.
pub struct OverrideScan(Content);

impl OverrideScan {
    pub fn new(headers: &HeaderMap) -> Self {
        // Rack reads a body with no type as a form.
        let is_untyped = headers.get(header::CONTENT_TYPE).is_none_or(|value| value.is_empty());
        let mut content =
            Content::new(if is_untyped { Declared::Form(Box::default()) } else { Declared::by(headers) });
        content.json.is_thorough = true;
        Self(content)
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        self.0.feed(chunk);
    }

    pub fn finish(self) -> Overrides {
        let mut found = self.0.json.finish().overrides().clone();
        match self.0.declared {
            Declared::Form(form) => found.extend(form.finish().overrides()),
            Declared::Multipart(multipart) => {
                let parts = multipart.finish();
                found.extend(parts.overrides());
                if parts.is_lost() {
                    found.add_unknown();
                }
            }
            Declared::Other => {}
        }
        found
    }
}

/// Appends as much as fits within `limit`, and returns the rest.
fn keep<'a>(kept: &mut Vec<u8>, bytes: &'a [u8], limit: usize) -> &'a [u8] {
    let (fits, rest) = bytes.split_at(limit.saturating_sub(kept.len()).min(bytes.len()));
    kept.extend_from_slice(fits);
    rest
}

fn strip_prefix<'a>(bytes: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

fn digest(hash: Context) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes.copy_from_slice(hash.finish().as_ref());
    bytes
}

pub(crate) fn hex_digit(byte: u8) -> Option<u8> {
    char::from(byte).to_digit(16).map(|digit| digit as u8)
}
