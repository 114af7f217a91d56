//! Finds the fields that are secret by another field: a value by its label, and an OAuth code by its grant.

use std::collections::BTreeSet;

use super::{
    fields::Named,
    names::{Names, is_blank, words},
};
use crate::body::names::{leaf, segments};

/// The last word of a field that names what its sibling holds.
const LABELS: &[&str] = &["name", "key", "id", "path", "field", "attribute", "property", "label", "type"];
const VALUES: &[&str] = &["value", "values", "val"];
/// A longer text is no name.
const MAX_LABEL: usize = 128;

/// Whether a field of this name may say what its sibling holds.
pub(super) fn is_label(name: &str) -> bool {
    ends_in(name, LABELS)
}

fn ends_in(step: &str, endings: &[&str]) -> bool {
    let has_one = |ending: &&str| {
        let end = step.len().checked_sub(ending.len()).map(|at| &step.as_bytes()[at..]);
        end.is_some_and(|end| end.eq_ignore_ascii_case(ending.as_bytes()))
    };
    endings.iter().any(has_one) && words(step).last().is_some_and(|word| endings.contains(&word.as_str()))
}

/// For each step of the name that ends in one of `endings`, the steps before it. So an object can be a
/// label or a value too.
fn owners<'a>(name: &'a str, endings: &'a [&str]) -> impl Iterator<Item = Vec<&'a str>> {
    let fitting = segments(name).enumerate().filter(|(_, step)| ends_in(step, endings));
    fitting.map(|(at, _)| segments(name).take(at).collect())
}

/// Marks the value of `{"name": "password", "value": "…"}`, as scripts, JSON Patch and SCIM send it.
pub(super) fn mark_values(fields: &mut [Named<'_>], names: &Names) {
    let mut labels = Vec::new();
    for field in fields.iter().filter(|field| field.raw.value.len() <= MAX_LABEL) {
        let label = String::from_utf8_lossy(&field.raw.value);
        let mut owners = owners(&field.name, LABELS).peekable();
        if owners.peek().is_some() && names.is_secret(&label.replace(['/', ':'], ".")) {
            labels.extend(owners.map(|owner| (owner.join("."), names.is_listed(&label.replace('/', ".")))));
        }
    }
    let labels = BTreeSet::from_iter(labels);
    if labels.is_empty() {
        return;
    }
    for field in fields {
        let is_blank = is_blank(&field.raw.value);
        field.secret |= owners(&field.name, VALUES).map(|owner| owner.join(".")).any(|owner| {
            labels.contains(&(owner.clone(), true)) || !is_blank && labels.contains(&(owner, false))
        });
    }
}

/// Marks `code` and `assertion` where the other fields show that they are OAuth's.
pub(super) fn mark_grants(fields: &mut [Named<'_>]) {
    /// A shorter code beside a `state` is more likely an address's.
    const MIN_CODE: usize = 12;
    let has = |names: &[&str]| fields.iter().any(|field| names.contains(&leaf(&field.name)));
    if !has(&["code", "assertion"]) {
        return;
    }
    let is_grant =
        has(&["grant_type", "grantType", "code_verifier", "codeVerifier", "redirect_uri", "redirectUri"]);
    let is_callback = has(&["state"]);
    for field in fields.iter_mut().filter(|field| matches!(leaf(&field.name), "code" | "assertion")) {
        let value = &field.raw.value;
        field.secret |=
            is_grant && !value.is_empty() || is_callback && value.len() >= MIN_CODE && !value.contains(&b' ');
    }
}
