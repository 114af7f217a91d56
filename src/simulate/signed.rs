//! Finds a signature over a request's content, which putting in a real id would break.

use crate::{
    body::{
        cutter::{Cut, Query, RawField},
        names::{leaf, squash},
    },
    model::{Action, pattern::looks_random},
};

const SCHEMES: [&str; 5] = ["aws", "digest", "hawk", "hmac", "signature"];
const DIGESTS: [&str; 6] =
    ["content-digest", "content-md5", "digest", "dpop", "repr-digest", "x-amz-content-sha256"];

/// The name of the header or field that holds its signature.
pub fn signature_in(action: &Action, cut: &Cut) -> Option<String> {
    let is_named = |name: &str| name.contains("signature") || name.contains("hmac") || name == "sig";
    let signs = |value: &str| {
        let value = value.to_ascii_lowercase();
        SCHEMES.iter().any(|scheme| value.starts_with(scheme)) || value.contains("signature=")
    };
    let in_header = action.headers.keys().map(http::HeaderName::as_str).find(|name| {
        is_named(name)
            || DIGESTS.contains(name)
            || (*name == "authorization" && action.header(name).is_some_and(signs))
    });
    let query = Query::of(action.query);
    let mut fields = query.fields.iter().chain(&cut.fields).filter_map(RawField::as_text);
    let in_field = fields
        .find(|(name, value)| is_named(&squash(leaf(name))) && value.len() >= 16 && looks_random(value));
    in_header.or(in_field.map(|(name, _)| name)).map(str::to_owned)
}
