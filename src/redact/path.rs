//! Guesses which segments of a path name a record.

use super::MASK;

/// `/orders/41/refund` gives `/orders/{id}/refund`. Ids are numbers, dates, UUIDs, hashes, email
/// addresses and opaque tokens; an extension or a `:verb` after one is kept.
pub fn template_path(path: &str) -> String {
    path.split('/').map(template_segment).collect::<Vec<_>>().join("/")
}

fn template_segment(segment: &str) -> String {
    // A parameter such as `;jsessionid=…` comes and goes.
    let segment = segment.split(';').next().unwrap_or_default();
    if is_email(segment) {
        return "{id}".to_owned();
    }
    let (stem, suffix) = match segment.rfind(['.', ':']).map(|at| segment.split_at(at)) {
        Some((stem, suffix))
            if suffix.len() > 1 && suffix.bytes().skip(1).all(|b| b.is_ascii_alphabetic()) =>
        {
            (stem, suffix)
        }
        _ => (segment, ""),
    };
    match stem.split_once('(') {
        // OData: `Orders(41)`.
        Some((set, key)) if !is_id(set) && key.ends_with(')') && key.len() > 1 => {
            format!("{set}({{id}}){suffix}")
        }
        _ if is_id(stem) => format!("{{id}}{suffix}"),
        _ => segment.to_owned(),
    }
}

pub fn is_id(segment: &str) -> bool {
    let text = percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    // `1.1` and `2.0` are versions of an API.
    let version = matches!(text.as_bytes(), [_, b'.', _]);
    text.contains(MASK)
        || !version && is_number(&text)
        || text
            .split(|char: char| !char.is_ascii_alphanumeric())
            .any(|run| is_opaque(run, run.len() < text.len()))
}

/// A number, a date, a UUID or a hash.
pub(super) fn is_number(text: &str) -> bool {
    let numeric = text.chars().all(|char| char.is_ascii_digit() || "-_.,:+TZ ".contains(char));
    let hex = text.len() >= 7 && text.chars().all(|char| char.is_ascii_hexdigit() || char == '-');
    text.contains(|char: char| char.is_ascii_digit()) && (numeric || hex)
}

fn is_email(segment: &str) -> bool {
    let parts = segment.split_once('@').or_else(|| segment.split_once("%40"));
    parts.is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

/// Whether a run of letters and digits looks like an id. A plain number counts only beside other
/// runs, as in `order-41`.
pub(super) fn is_opaque(run: &str, beside_others: bool) -> bool {
    let bytes = run.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let changes = |class: fn(&u8) -> bool| bytes.windows(2).filter(|w| class(&w[0]) != class(&w[1])).count();
    match run.len() {
        length if digits == length => beside_others && digits >= 2,
        _ if digits >= 4 => true,
        0..8 => false,
        length => {
            let cases = changes(u8::is_ascii_uppercase);
            changes(u8::is_ascii_digit) >= 3 + usize::from(cases > 0 && length < 16)
                || digits > 0 && cases * 3 >= length
                || length >= 16 && cases * 5 >= length * 2
                || length >= 20 && digits > 1 && cases == 0
        }
    }
}
