//! Spells a signature: `METHOD origin/templated/path ?query,names {body,field,names} (calls)`.
//!
//! It is made from masked parts alone, so it can't hold a secret.

use std::collections::BTreeSet;

use super::{
    Shape, files,
    names::is_navigation,
    path::{is_id, template_path},
    rows,
    secrets::{Secrets, hide},
};
use crate::{
    body::{
        cutter::{FIELD_LIMIT, NAME_LIMIT},
        names::{is_cache_buster, is_timestamp, leaf},
    },
    model::{Description, Field},
};

/// Names that frameworks give to the choice of an action. A form may use them for its data too, so
/// they count only at the top level, and with a value that reads as an identifier.
const SELECTORS: &[&str] =
    &["action", "_action", "_method", "api_name", "cmd", "do", "handler", "intent", "op"];

/// `write` and `path` are masked already.
pub(super) fn spell(
    secrets: &Secrets<'_>,
    write: &Description,
    origin: &str,
    path: &str,
    shape: &Shape,
) -> String {
    let path = shape.path.clone().unwrap_or_else(|| template_path(&files::in_path(path)));
    let query = write.query.iter().filter(|field| {
        shape.values.contains(&field.name)
            || !(is_cache_buster(&field.name, &field.value) || is_navigation(&field.name))
    });
    let calls = shape.calls.iter().take(FIELD_LIMIT).map(String::as_bytes);
    [
        format!("{} {}{path}", write.method, secrets.mask(origin.as_bytes())),
        list(" ?", query.map(|field| term(field, shape)), ""),
        list(" {", write.body.fields.iter().map(|field| term(field, shape)), "}"),
        list(" (", calls.map(|call| hide(call, secrets.find(call), NAME_LIMIT)), ")"),
    ]
    .concat()
}

/// Sorted and without repeats, so that neither order nor length counts.
fn list(open: &str, terms: impl Iterator<Item = String>, close: &str) -> String {
    let terms: BTreeSet<_> = terms.filter(|term| !term.is_empty()).collect();
    if terms.is_empty() { String::new() } else { [open, &Vec::from_iter(terms).join(","), close].concat() }
}

fn term(field: &Field, shape: &Shape) -> String {
    let name = match &field.file {
        Some(file) if !file.name.is_empty() && file.name == field.name => files::FILE.to_owned(),
        _ if is_timestamp(&field.name) => return String::new(),
        _ => rows::collapse(&field.name),
    };
    let is_listed = shape.values.iter().any(|listed| *listed == field.name || *listed == name);
    match field.value.as_str() {
        "" => name,
        "[]" if field.literal => name + "[]",
        value if is_listed || selects(&name, value) => format!("{name}={value}"),
        value if leaf(&name) == "__EVENTTARGET" => format!("{name}={}", rows::collapse(value)),
        _ => name,
    }
}

/// Whether the value says which action this is.
fn selects(name: &str, value: &str) -> bool {
    // The entries of a batch are at the top level too.
    let top = name.strip_prefix("[].").unwrap_or(name);
    let is_word = value.len() <= 64
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte))
        && !is_id(value);
    leaf(name) == "operationName"
        || top == "fn_index"
        || is_word && SELECTORS.iter().any(|selector| top.eq_ignore_ascii_case(selector))
}
