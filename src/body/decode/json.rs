//! JSON inside a value, as text or as base64.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use http::HeaderMap;
use serde::de::IgnoredAny;

use super::output::{Output, under};
use crate::{
    body::cutter::{Cut, Cutter, Kind},
    model::Encoding,
};

/// Looks at the first bytes alone, so that most values cost nothing more.
pub(super) fn may_be_inside(value: &[u8]) -> bool {
    value.len() > 3 && (is_container(value) || may_be_base64(value))
}

fn is_container(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
}

/// How `{`, `[` and `"` begin in base64.
fn may_be_base64(value: &[u8]) -> bool {
    matches!(value, [b'e' | b'W', b'w'..=b'z' | b'0'..=b'3', ..] | [b'I', b'i'..=b'n', ..])
}

/// `None`, with nothing added, if the value holds no JSON. Only the start of it need be JSON unless it `is_whole`.
pub(super) fn inside(name: &str, value: &[u8], is_whole: bool, output: &mut Output) -> Option<Encoding> {
    if !may_be_inside(value) {
        return None;
    }
    if is_container(value) {
        return read(name, value, is_whole, output).then_some(Encoding::Json);
    }
    let digits = if is_whole { value } else { &value[..value.len() / 4 * 4] };
    let digits = digits.strip_suffix(b"==").or(digits.strip_suffix(b"=")).unwrap_or(digits);
    let text = STANDARD_NO_PAD.decode(digits).or_else(|_| URL_SAFE_NO_PAD.decode(digits)).ok()?;
    if let Ok(string) = serde_json::from_slice::<String>(&text) {
        output.nest(name, |output| output.text(name, string.as_bytes()));
    } else if !read(name, &text, is_whole, output) {
        return None;
    }
    output.contents.is_encoded = true;
    Some(Encoding::Base64Json)
}

/// False, with nothing added, if the text is no JSON object or array.
pub(super) fn read(name: &str, text: &[u8], is_whole: bool, output: &mut Output) -> bool {
    if !is_container(text) || (is_whole && serde_json::from_slice::<IgnoredAny>(text).is_err()) {
        return false;
    }
    if !output.has_room(name) || !output.may_unpack(text.len()) {
        return true;
    }
    let cut = Cutter::of(&HeaderMap::new(), text).finish(is_whole);
    copy(name, &cut, text, output);
    !cut.fields.is_empty()
}

/// Adds the fields that the cutter found in `content`.
pub(super) fn copy(name: &str, cut: &Cut, content: &[u8], output: &mut Output) {
    if cut.fields.is_empty() {
        return;
    }
    output.contents.is_cut |= cut.fields_cut;
    output.nest(name, |output| {
        for field in &cut.fields {
            let name = under(name, &String::from_utf8_lossy(&field.name));
            let whole = field.whole_value(cut.format, content);
            output.contents.is_cut |= whole.is_none();
            let value = whole.as_deref().unwrap_or(&field.value);
            match &field.kind {
                Kind::Text => output.text(&name, value),
                kind => output.add(&name, value, kind.clone()),
            }
        }
    });
}
