//! Field names: their parts, and those whose values are new in each request.

use crate::model::{Pattern, pattern::looks_random};

const MARKS: [&str; 5] = ["csrf", "xsrf", "antiforgery", "authenticitytoken", "requestverificationtoken"];
/// What may follow a mark in a token's name. Anything else names a setting, as in `csrf_protection`.
const ENDINGS: [&str; 9] =
    ["", "token", "tok", "middlewaretoken", "magic", "name", "testname", "value", "hash"];
/// The tokens of frameworks, in lower case.
#[rustfmt::skip]
const KNOWN: [&str; 14] = [
    "_token", "_inline_edit", "sesskey", "form_token", "form_key", "formkey", "atl_token", "jenkins-crumb", ".crumb",
    "wpedittoken", "wplogintoken", "wpformtoken", "__eventvalidation", "__requestdigest",
];

/// Whether a field holds an anti-forgery token, whose value says nothing of what a request does.
pub fn is_token(name: &str, value: &str) -> bool {
    let is_switch = ["true", "false", "on", "off", "yes", "no", "0", "1", "null"]
        .iter()
        .any(|it| value.eq_ignore_ascii_case(it));
    let is_long = || value.len() >= 20 && looks_random(value) && !has_a_type_prefix(value);
    let is_named = is_token_name(name)
        // Symfony nests its token in the form's name. So may a payment, whose token says who pays.
        || (name.ends_with("[_token]") && is_long())
        || (holds(&squash(leaf(name)), &MARKS) && !holds(&squash(name), &["secret", "key"]) && is_long());
    is_named && !is_switch && Pattern::of(value) != Pattern::Text
}

/// Whether a name alone says that it is an anti-forgery token's.
pub fn is_token_name(name: &str) -> bool {
    let (lower, last) = (name.to_ascii_lowercase(), squash(leaf(name)));
    KNOWN.contains(&&*lower)
        || ["_wpnonce", "_ajax_nonce"].iter().any(|start| lower.starts_with(start))
        || MARKS
            .iter()
            .any(|mark| last.rsplit_once(mark).is_some_and(|(_, ending)| ENDINGS.contains(&ending)))
}

/// Whether a field may hold such a token, although only the site's own page could show that.
pub fn may_be_token(name: &str, value: &str) -> bool {
    let last = squash(leaf(name));
    let is_named = ["token", "nonce", "crumb", "security"].iter().any(|ending| last.ends_with(ending));
    is_named && !name.contains('.') && looks_random(value) && !has_a_type_prefix(value)
}

/// Whether a record from before ledger format 3 let a field of this name vary, whatever its value.
pub fn was_token_name(name: &str) -> bool {
    holds(&squash(leaf(name)), &MARKS) || KNOWN.contains(&&*leaf(name).to_ascii_lowercase())
}

/// Whether a value starts as `tok_1N3T` does, which marks the id of something that the site stores.
fn has_a_type_prefix(value: &str) -> bool {
    value.split_once('_').is_some_and(|(prefix, _)| {
        (2..=6).contains(&prefix.len()) && prefix.bytes().all(|byte| byte.is_ascii_lowercase())
    })
}

/// A query parameter that is there only to make the URL new.
pub fn is_cache_buster(name: &str, value: &str) -> bool {
    match squash(name).as_str() {
        "cachebust" | "cachebuster" | "nocache" => true,
        "" | "cb" | "rnd" | "rand" => {
            let digits = value.strip_prefix("0.").unwrap_or(value);
            digits.len() >= 6 && digits.bytes().all(|byte| byte.is_ascii_digit())
        }
        "t" | "ts" if name.starts_with('_') => is_timestamp(value),
        _ => value.is_empty() && is_timestamp(name),
    }
}

/// Seconds or milliseconds since 1970, from 2017 to 2065.
pub fn is_timestamp(text: &str) -> bool {
    matches!(text.len(), 10 | 13)
        && text.bytes().all(|byte| byte.is_ascii_digit())
        && ("15".."3").contains(&text)
}

/// The steps of a nested name: `a.b[0]` and `a[b][0]` both give `a`, `b`, `0`.
pub fn segments(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['.', '[', ']', '"']).filter(|segment| !segment.is_empty())
}

/// The last step of a nested name.
pub fn leaf(name: &str) -> &str {
    segments(name).next_back().unwrap_or_default()
}

pub fn holds(name: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| name.contains(fragment))
}

/// A name reduced to its letters and digits, with ASCII letters in lower case.
pub fn squash(name: &str) -> String {
    name.chars().filter(|char| char.is_alphanumeric()).map(|char| char.to_ascii_lowercase()).collect()
}
