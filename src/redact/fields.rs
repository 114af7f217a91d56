//! Masks the fields of a body or a query.

use super::{
    MASK, Masker, labels,
    names::{Names, is_secret_in_url},
    secrets::{Learner, Secrets, hide},
};
use crate::{
    body::cutter::{Kind, NAME_LIMIT, RawField, VALUE_LIMIT},
    model::{Field, File},
};

/// A field, and whether its name or its neighbours make its value a secret.
pub(super) struct Named<'a> {
    pub raw: &'a RawField,
    pub name: std::borrow::Cow<'a, str>,
    pub secret: bool,
}

pub(super) fn classify<'a>(fields: &'a [RawField], names: &Names, in_url: bool) -> Vec<Named<'a>> {
    let named = fields.iter().map(|raw| {
        let name = String::from_utf8_lossy(&raw.name);
        // A truncated name counts as secret, since the missing part may have marked it as one.
        let is_file = matches!(raw.kind, Kind::File { .. });
        let secret = (if is_file { names.is_secret(&name) } else { names.hides(&name, &raw.value) })
            || raw.name_is_cut()
            || in_url && is_secret_in_url(&name, &raw.value);
        Named { raw, name, secret }
    });
    let mut named: Vec<_> = named.collect();
    labels::mark_values(&mut named, names);
    labels::mark_grants(&mut named);
    named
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
    let (raw, is_secret) = (field.raw, secrets.covers(field));
    let name = hide(&raw.name, secrets.find(&raw.name), NAME_LIMIT);
    let found = if is_secret { Vec::new() } else { secrets.find(&raw.value) };
    let mut shown = Field { name, literal: raw.kind == Kind::Literal, ..Field::default() };
    shown.masked = is_secret || !found.is_empty();
    if let Kind::File { name, content_type } = &raw.kind {
        shown.value = secrets.mask(name);
        shown.masked |= shown.value != String::from_utf8_lossy(name);
        let content_type = content_type.as_deref().map(|content_type| secrets.mask(content_type));
        shown.file = Some(File { name: shown.value.clone(), size: raw.size, content_type });
    } else if is_secret {
        shown.value = MASK.to_owned();
    } else {
        shown.value = hide(&raw.value, found, VALUE_LIMIT);
        shown.cut = raw.size > VALUE_LIMIT as u64;
    }
    shown.digest = digest(secrets.masker, &shown, raw);
    shown
}

/// The digest of all of `raw` that `shown` leaves out. `None` if it leaves out nothing.
pub(super) fn digest(masker: &Masker, shown: &Field, raw: &RawField) -> Option<String> {
    let mut hidden: Vec<&[u8]> = Vec::new();
    if let Kind::File { name, content_type } = &raw.kind {
        if shown.value.as_bytes() != name {
            hidden.extend([b"file".as_slice(), name]);
        }
        let shown_type = shown.file.as_ref().and_then(|file| file.content_type.as_deref());
        if shown_type.map(str::as_bytes) != content_type.as_deref() {
            hidden.extend([b"type".as_slice(), content_type.as_deref().unwrap_or_default()]);
        }
    }
    if shown.name.as_bytes() != raw.name {
        hidden.extend([b"name".as_slice(), &raw.name]);
    }
    let is_whole = !shown.masked && !shown.cut && shown.file.is_none() && shown.value.as_bytes() == raw.value;
    (!is_whole || !hidden.is_empty())
        .then(|| masker.digest("field", &[&[&raw.hash()[..]], &hidden[..]].concat()))
}
