//! What is kept of a document in order to tell later whether it has changed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Read, Syntax, document::hash, form, json};

/// Maps the hash of each field's name to a hash of its values. In an HTML page only the forms count, without
/// their anti-forgery tokens.
#[derive(PartialEq)]
pub struct Digest(BTreeMap<u64, u64>);

impl Digest {
    pub fn of(read: &Read) -> Self {
        let documents = match read.syntax {
            Syntax::Html => form::in_page(read.text).into_iter().map(|form| form.document).collect(),
            Syntax::Json if let Some(json) = json::parse(read.text) => vec![json],
            _ => return Self([(0, hash(read.text))].into()),
        };
        let mut digest = BTreeMap::new();
        for field in documents.iter().flat_map(|document| &document.fields).filter(|field| !field.is_token())
        {
            let values = digest.entry(hash(&field.name)).or_default();
            *values = hash((*values, field.hash()));
        }
        Self(digest)
    }

    /// Whether some field has changed, and has the same new value in two later reads. A field that differs
    /// between those two, such as a clock or a random key, is new whenever the document is served.
    pub fn differs_steadily(&self, later: &Self, again: &Self) -> bool {
        let names: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        names
            .into_iter()
            .any(|name| self.0.get(name) != later.0.get(name) && later.0.get(name) == again.0.get(name))
    }
}
