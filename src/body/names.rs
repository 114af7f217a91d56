//! Field names: their parts, and those whose values are new in each request.

pub fn is_anti_forgery(name: &str) -> bool {
    let leaf = leaf(name);
    let marks = ["csrf", "xsrf", "antiforgery", "authenticitytoken", "requestverificationtoken"];
    holds(&squash(leaf), &marks)
        || matches!(
            leaf,
            "_token" | "_wpnonce" | "sesskey" | "form_token" | "__EVENTVALIDATION" | "__REQUESTDIGEST"
        )
}

/// A query parameter that is there only to make the URL new.
pub fn is_cache_buster(name: &str, value: &str) -> bool {
    match squash(name).as_str() {
        "cachebust" | "cachebuster" | "nocache" => true,
        "" | "cb" | "rnd" | "rand" => {
            value.len() >= 6 && value.bytes().all(|b| b.is_ascii_digit() || b == b'.')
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

pub fn leaf(name: &str) -> &str {
    segments(name).next_back().unwrap_or_default()
}

pub fn holds(name: &str, fragments: &[&str]) -> bool {
    fragments.iter().any(|fragment| name.contains(fragment))
}

pub fn squash(name: &str) -> String {
    name.chars().filter(|char| char.is_alphanumeric()).map(|char| char.to_ascii_lowercase()).collect()
}
