//! Masks a body: its fields, its text and its digest.

use std::ops::Range;

use super::{
    MASK,
    fields::{self, Named},
    secrets::{Learner, Secrets, shift, splice},
};
use crate::{
    body::cutter::{Cut, Format, Kind, TEXT_LIMIT},
    model::{Action, Body},
};

const ELIDED: &str = "[binary]";
/// Formats whose fields the cutter can't parse, though they may hold credentials.
const PACKED: &[&str] = &["protobuf", "grpc", "/proto", "+proto", "msgpack", "cbor", "thrift"];

pub(super) fn learn(learner: &mut Learner<'_>, cut: &Cut, fields: &[Named<'_>]) {
    fields::learn(learner, fields);
    // The text shows more of a long value, such as a GraphQL document, than its field keeps.
    for field in fields.iter().filter(|field| !field.secret && field.raw.size > field.raw.value.len() as u64)
    {
        learner.pairs(&spelling(cut, within(cut, &field.raw.span)));
    }
    if cut.fields_cut && cut.format != Format::Compressed {
        let listed = cut.fields.last().map_or(0, |field| within(cut, &field.span).end);
        // A closing quote would be read as an opening one.
        learner.pairs(cut.head.get(listed + usize::from(listed > 0)..).unwrap_or_default());
    }
}

pub(super) fn mask(secrets: &Secrets<'_>, action: &Action<'_>, cut: &Cut, named: &[Named<'_>]) -> Body {
    let fields: Vec<_> = named.iter().map(|field| fields::mask(secrets, field)).collect();
    let found = find(secrets, cut, named);
    let keyed = !found.is_empty()
        || fields.iter().any(|field| field.masked || field.name.contains(MASK))
        || may_hide_secret(secrets, action, cut);
    let text = text(cut, found);
    Body {
        size: cut.size,
        complete: cut.complete,
        cut: text.is_some() && (cut.content_size() > TEXT_LIMIT as u64 || cut.is_partly_packed()),
        text,
        sha256: (!keyed).then(|| hex::encode(cut.sha256)),
        hmac: keyed.then(|| secrets.masker.digest("body", &[&cut.sha256])),
        fields,
        fields_cut: cut.fields_cut,
    }
}

/// The places of the secrets in the head of the body.
fn find(secrets: &Secrets<'_>, cut: &Cut, fields: &[Named<'_>]) -> Vec<Range<usize>> {
    let mut found = secrets.known(&cut.head);
    let mut listed = 0;
    for field in fields {
        let span = within(cut, &field.raw.span);
        // Names and file names stand between the values, and may hold pairs of their own.
        let file_name = if let Kind::File { name, .. } = &field.raw.kind { name.as_slice() } else { &[] };
        if !secrets.paired(&field.raw.name).is_empty() || !secrets.paired(file_name).is_empty() {
            found.push(listed..span.end);
        }
        if secrets.covers(field) {
            found.push(span.clone());
        } else {
            found.extend(shift(secrets.paired(&spelling(cut, span.clone())), span.start));
        }
        listed = span.end;
    }
    if cut.fields_cut {
        found.extend(secrets.paired(&cut.head));
        if cut.format == Format::Json && secrets.masker.names.any_nested() {
            found.push(listed..cut.head.len());
        }
    }
    found.retain(|range| !range.is_empty());
    found
}

/// Whether a secret may stand in a part of the body that was not searched. Files and other binary
/// data are not suspected, since their digest is what a reader checks.
fn may_hide_secret(secrets: &Secrets<'_>, action: &Action<'_>, cut: &Cut) -> bool {
    let beyond_head = cut.content_size() > cut.head.len() as u64;
    let has_values = !secrets.masker.values.is_empty() || !secrets.typed.is_empty();
    match cut.format {
        _ if cut.is_partly_packed() => true,
        Format::Compressed => true,
        Format::Unknown if is_text(&cut.head) => beyond_head && has_values,
        Format::Unknown => {
            let content_type = action.header("content-type").unwrap_or_default();
            action.is_websocket() || PACKED.iter().any(|format| content_type.contains(format))
        }
        Format::Json | Format::Form | Format::Multipart => {
            let mut long = cut.fields.iter().filter(|field| field.size > field.value.len() as u64);
            beyond_head && (cut.fields_cut || has_values && long.any(|field| field.kind == Kind::Text))
        }
    }
}

fn text(cut: &Cut, secrets: Vec<Range<usize>>) -> Option<String> {
    let mut edits = Vec::new();
    match cut.format {
        Format::Compressed => return None,
        Format::Multipart => {
            let parts = cut.fields.iter().map(|field| within(cut, &field.span));
            edits.extend(parts.filter(|part| !is_text(&cut.head[part.clone()])).map(|part| (part, ELIDED)));
        }
        _ if !is_text(&cut.head) => return None,
        _ => {}
    }
    edits.extend(secrets.into_iter().map(|range| (range, MASK)));
    let text = splice(&cut.head, edits, TEXT_LIMIT);
    (cut.format != Format::Multipart || is_text(&text)).then(|| String::from_utf8_lossy(&text).into_owned())
}

/// UTF-8, perhaps cut inside its last character, with no control characters that text would lack.
fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none(), |_| true)
        && !bytes.iter().any(|byte| matches!(byte, 0..=8 | 14..=26))
}

/// A value's raw bytes in the head, with a form's `+` turned back into spaces.
fn spelling(cut: &Cut, span: Range<usize>) -> Vec<u8> {
    let is_form = cut.format == Format::Form;
    cut.head[span].iter().map(|&byte| if is_form && byte == b'+' { b' ' } else { byte }).collect()
}

/// The part of a span that lies in the head.
fn within(cut: &Cut, span: &Range<u64>) -> Range<usize> {
    let clamp = |offset: u64| offset.min(cut.head.len() as u64) as usize;
    clamp(span.start)..clamp(span.end)
}
