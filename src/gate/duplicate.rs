//! Compares a write with one that is on record, by their identities or else as they are shown.

use crate::{
    body::{headers, identity::Probe},
    model::{Body, Description, Field, MASK, Write},
};

/// Whether it is the very write that `earlier` was. In doubt, it is not.
pub(super) fn is_same(write: &Write, earlier: &Write) -> bool {
    match write.identity.as_ref().zip(earlier.identity.as_ref()).filter(|(a, b)| a.key == b.key) {
        Some((a, b)) => a.exact.is_some() && a.exact == b.exact && write.user == earlier.user,
        None => write.user == earlier.user && is_shown_the_same(&write.request, &earlier.request),
    }
}

/// Compares two masked descriptions. Each masked value has a digest, which is equal only for the same value
/// under the same key.
fn is_shown_the_same(a: &Description, b: &Description) -> bool {
    let is_same_list = |x: &[Field], y: &[Field]| {
        x.len() == y.len()
            && x.iter().zip(y).all(|(x, y)| x == y || (x.name == y.name && a.vary.contains(&x.name)))
    };
    let is_same_body = match a.body.fields_cut || b.body.fields_cut {
        true => (&a.body.sha256, &a.body.hmac) == (&b.body.sha256, &b.body.hmac),
        false => is_same_list(&a.body.fields, &b.body.fields),
    };
    (a.place(), &a.path_digest) == (b.place(), &b.path_digest)
        && (meaningful_headers(a), &a.header_digests) == (meaningful_headers(b), &b.header_digests)
        && is_same_list(&a.query, &b.query)
        && a.body.complete
        && b.body.complete
        && is_same_body
}

fn meaningful_headers(shown: &Description) -> Vec<(&String, Vec<u8>)> {
    let meaningful = shown.headers.iter().filter(|(name, _)| !headers::is_harmless(name));
    meaningful.map(|(name, value)| (name, headers::comparable(name, value.as_bytes()))).collect()
}

/// Whether it may be a retry of `earlier`. In doubt, it is.
pub(super) fn may_repeat(write: &Write, probe: &Probe, earlier: &Write) -> bool {
    match &earlier.identity {
        Some(identity) if identity.key == probe.identity.key => {
            probe.may_repeat(identity, earlier.request.body.size)
        }
        // Another home of a fleet recorded it, so no digest can be compared.
        Some(_) => ByDescription { has_same_key: false }.may_repeat(&write.request, &earlier.request),
        None => ByDescription { has_same_key: true }.may_repeat(&write.request, &earlier.request),
    }
}

/// Compares two writes as they are shown, for want of identities. A mask fits anything.
struct ByDescription {
    has_same_key: bool,
}

impl ByDescription {
    fn may_repeat(&self, a: &Description, b: &Description) -> bool {
        let vary = [&a.vary[..], &b.vary].concat();
        let digests = a.path_digest.as_ref().zip(b.path_digest.as_ref());
        a.method == b.method
            && self.same_digests(digests).unwrap_or_else(|| may_be_same_text(a.bare_url(), b.bare_url()))
            && self.may_be_same_fields(&a.query, &b.query, &vary)
            && self.may_be_same_body(&a.body, &b.body, &vary)
    }

    fn may_be_same_body(&self, a: &Body, b: &Body, vary: &[String]) -> bool {
        if !a.complete || !b.complete {
            true
        } else if !a.fields.is_empty() || !b.fields.is_empty() {
            self.may_be_same_fields(&a.fields, &b.fields, vary)
        } else if let Some((a, b)) = a.sha256.as_ref().zip(b.sha256.as_ref()) {
            a == b
        } else {
            self.same_digests(a.hmac.as_ref().zip(b.hmac.as_ref())).unwrap_or(a.size == b.size)
        }
    }

    fn may_be_same_fields(&self, a: &[Field], b: &[Field], vary: &[String]) -> bool {
        let [a, b] = [a, b].map(|fields| {
            let mut fixed: Vec<_> = fields.iter().filter(|field| !vary.contains(&field.name)).collect();
            fixed.sort_by_key(|field| &field.name);
            fixed
        });
        let may_be_same = |(a, b): (&&Field, &&Field)| {
            let digests =
                a.digest.as_ref().zip(b.digest.as_ref()).filter(|_| a.file.is_none() || a.value == b.value);
            a.name == b.name
                && self.same_digests(digests).unwrap_or_else(|| may_be_same_text(&a.value, &b.value))
        };
        let has_masked_name = a.iter().chain(&b).any(|field| field.name.contains(MASK));
        a.len() == b.len() && (has_masked_name || a.iter().zip(&b).all(may_be_same))
    }

    /// `None` if they can't be compared.
    fn same_digests(&self, digests: Option<(&String, &String)>) -> Option<bool> {
        digests.filter(|_| self.has_same_key).map(|(a, b)| a == b)
    }
}

/// Only what stands before the first mask of either is sure to line up.
fn may_be_same_text(a: &str, b: &str) -> bool {
    match a.find(MASK).into_iter().chain(b.find(MASK)).min() {
        Some(length) => a.as_bytes().get(..length) == b.as_bytes().get(..length),
        None => a == b,
    }
}
