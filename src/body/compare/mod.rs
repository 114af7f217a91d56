//! Compares a document that is saved with the one that was read, for display alone. Nothing here is
//! masked yet.

mod align;
mod difference;
mod digest;
mod document;
mod form;
mod json;
mod lines;
#[cfg(test)]
mod tests;

use std::fmt;

use difference::Differences;
pub use difference::{Difference, Label};
pub use digest::Digest;
use document::Document;
pub use document::Fingerprint;
pub use lines::changed_lines;

use super::cutter::{Cut, Format, RawField};

/// A write with fewer fields is easy to read as it is, and fits too many answers by chance.
const MIN_FIELDS: usize = 3;
/// How many fields must be equal where neither the URL nor an id shows that two documents are one.
const MIN_EQUAL: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Html,
    Text,
}

/// The whole answer to a GET.
pub struct Read<'a> {
    pub url: &'a str,
    pub syntax: Syntax,
    pub text: &'a str,
}

/// A write that may save a document.
pub struct Save<'a> {
    pub url: &'a url::Url,
    /// Whether its method says that it replaces what is at its URL.
    pub is_put: bool,
    pub cut: &'a Cut,
    /// All of its body, decompressed.
    pub content: &'a [u8],
}

pub struct Comparison {
    /// The URL that was read.
    pub read: String,
    /// All the fields of each document, with their whole values.
    pub before: Vec<RawField>,
    pub after: Vec<RawField>,
    pub differences: Vec<Difference>,
    pub unchanged: usize,
}

impl fmt::Debug for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comparison").field("unchanged", &self.unchanged).finish_non_exhaustive()
    }
}

impl Syntax {
    /// The syntax of the answer that a write with this body may be saving back.
    pub fn saved_by(cut: &Cut) -> Option<Self> {
        match cut.format {
            _ if !cut.complete || cut.is_partly_packed() || cut.size == 0 => None,
            Format::Json => Some(Self::Json),
            Format::Form | Format::Multipart => Some(Self::Html),
            Format::Unknown => Some(Self::Text),
            Format::Compressed => None,
        }
    }
}

impl Read<'_> {
    pub fn fingerprint(&self) -> Fingerprint {
        match self.syntax {
            Syntax::Json => Fingerprint::of(json::parse(self.text).iter().flat_map(|it| &it.fields)),
            Syntax::Html => {
                Fingerprint::of(form::in_page(self.text).iter().flat_map(|it| &it.document.fields))
            }
            Syntax::Text => Fingerprint::default(),
        }
    }
}

impl Save<'_> {
    /// `None` unless it is clear that this saves what was read.
    pub fn compare(&self, read: &Read, is_same_url: bool) -> Option<Comparison> {
        let (before, after, found) = match read.syntax {
            Syntax::Json => self.with_json(read, is_same_url)?,
            Syntax::Html => self.with_form(read)?,
            Syntax::Text => self.with_text(read).filter(|_| is_same_url && self.is_put)?,
        };
        let Differences { list: differences, unchanged } = found;
        Some(Comparison {
            read: read.url.into(),
            before: before.fields,
            after: after.fields,
            differences,
            unchanged,
        })
    }

    fn with_json(&self, read: &Read, is_same_url: bool) -> Option<(Document, Document, Differences)> {
        let (before, after) = (json::parse(read.text)?, json::parse(str::from_utf8(self.content).ok()?)?);
        let id = after.id_of(&after.root);
        // The document may stand in an envelope, or in a list of its kind.
        let by_id = id.and_then(|id| before.only_object_with(id));
        let is_another = id.zip(before.id_of(&before.root)).is_some_and(|(a, b)| a != b && a.is_key());
        let root =
            by_id.or((!is_another).then_some(&before.root)).filter(|it| it.is_shaped_like(&after.root))?;
        let found = Differences::between(&before, root, &after);
        let (old, new) = (root.count(), after.fields.len());
        let is_the_same = match (is_same_url, by_id) {
            (true, _) => self.is_put || found.unchanged * 2 >= old.min(new),
            // A POST of a known name may well make another thing of that name.
            (false, Some(_)) if self.is_put || id.is_some_and(|id| id.is_key()) => {
                new >= MIN_FIELDS && found.unchanged * 2 >= new
            }
            // A copy of a thing has all the same fields but its id, and does not save the original.
            (false, _) if before.id_of(root) != id || id.is_some() => false,
            (false, _) => found.unchanged >= MIN_EQUAL && found.unchanged * 4 >= old.max(new) * 3,
        };
        is_the_same.then_some((before, after, found))
    }

    fn with_form(&self, read: &Read) -> Option<(Document, Document, Differences)> {
        let after = form::sent(self.cut, self.content).filter(|it| it.fields.len() >= MIN_FIELDS)?;
        let page = url::Url::parse(read.url).ok()?;
        let forms = form::in_page(read.text).into_iter().filter(|form| form.edits(&page, self.url));
        let mut compared: Vec<_> = forms
            .filter(|form| form.document.root.is_shaped_like(&after.root))
            .map(|form| (Differences::between(&form.document, &form.document.root, &after), form.document))
            .collect();
        compared.sort_by_key(|(found, _)| found.unchanged);
        let (found, before) = compared.pop()?;
        let is_only = compared.last().is_none_or(|(next, _)| next.unchanged < found.unchanged);
        (is_only && found.unchanged * 2 >= before.fields.len().min(after.fields.len()))
            .then_some((before, after, found))
    }

    fn with_text(&self, read: &Read) -> Option<(Document, Document, Differences)> {
        let (before, after) = (Document::text(read.text), Document::text(str::from_utf8(self.content).ok()?));
        let found = Differences::between(&before, &before.root, &after);
        Some((before, after, found))
    }
}
