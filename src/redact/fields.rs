//! Masks the fields of a body or a query.

use super::{
    MASK,
    names::{Names, is_secret_in_url, leaf},
    secrets::{Learner, Secrets, hide},
};
use crate::{
    body::cutter::{Kind, NAME_LIMIT, RawField, VALUE_LIMIT},
    model::{Field, File},
};

/// A field, and whether its name makes its value a secret.
pub(super) struct Named<'a> {
    pub raw: &'a RawField,
    pub name: std::borrow::Cow<'a, str>,
    pub secret: bool,
}

pub(super) fn classify<'a>(fields: &'a [RawField], names: &Names, in_url: bool) -> Vec<Named<'a>> {
    let named = fields.iter().map(|raw| {
        let name = String::from_utf8_lossy(&raw.name);
        // The end of a name that was cut may have said so.
        let secret =
            names.is_secret(&name) || raw.name_is_cut() || in_url && is_secret_in_url(&name, &raw.value);
        Named { raw, name, secret }
    });
    let mut named: Vec<_> = named.collect();
    // `{"name": "password", "value": "…"}` is how scripts often send a form.
    let labels = named.iter().filter(|field| {
        matches!(leaf(&field.name), "name" | "key" | "Name" | "Key")
            && names.is_secret(&String::from_utf8_lossy(&field.raw.value))
    });
    let parents: std::collections::BTreeSet<_> = labels.map(|label| parent(&label.name).to_owned()).collect();
    for field in &mut named {
        field.secret |=
            leaf(&field.name).eq_ignore_ascii_case("value") && parents.contains(parent(&field.name));
    }
    named
}

fn parent(name: &str) -> &str {
    name.rfind(leaf(name)).map_or("", |at| &name[..at])
}

pub(super) fn learn(learner: &mut Learner<'_>, fields: &[Named<'_>]) {
    for field in fields {
        if field.secret {
            learner.value(&field.name, &field.raw.value);
        } else {
            learner.pairs(&field.raw.value);
        }
    }
}

/// Whatever the shown field leaves out is covered by its digest, so that unequal fields never look equal.
pub(super) fn mask(secrets: &Secrets<'_>, field: &Named<'_>) -> Field {
    let raw = field.raw;
    let name = hide(&raw.name, secrets.find(&raw.name), NAME_LIMIT);
    let found = if field.secret { Vec::new() } else { secrets.find(&raw.value) };
    let mut shown = Field { name, literal: raw.kind == Kind::Literal, ..Field::default() };
    shown.masked = field.secret || !found.is_empty();
    let value_hash = raw.hash();
    let mut covered: Vec<&[u8]> = vec![&value_hash];
    if let Kind::File { name, content_type } = &raw.kind {
        shown.value = secrets.mask(name);
        shown.masked |= shown.value != String::from_utf8_lossy(name);
        if shown.value.as_bytes() != name {
            covered.extend([b"file".as_slice(), name]);
        }
        let shown_type = content_type.as_deref().map(|content_type| secrets.mask(content_type));
        if shown_type.as_deref().map(str::as_bytes) != content_type.as_deref() {
            covered.extend([b"type".as_slice(), content_type.as_deref().unwrap_or_default()]);
        }
        shown.file = Some(File { name: shown.value.clone(), size: raw.size, content_type: shown_type });
    } else if field.secret {
        shown.value = MASK.to_owned();
    } else {
        shown.value = hide(&raw.value, found, VALUE_LIMIT);
        shown.cut = raw.size > VALUE_LIMIT as u64;
    }
    if shown.name.as_bytes() != raw.name {
        covered.extend([b"name".as_slice(), &raw.name]);
    }
    let whole = !shown.masked && !shown.cut && shown.file.is_none() && shown.value.as_bytes() == raw.value;
    if !whole || covered.len() > 1 {
        shown.digest = Some(secrets.masker.digest("field", &covered));
    }
    shown
}
