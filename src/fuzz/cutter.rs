//! The cutter agrees with whole-body parsers, and with itself under any chunking.

use http::{HeaderMap, HeaderValue, header};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{chunk_size, stretch};
use crate::{
    body::{
        cutter::{Cut, Cutter, FIELD_LIMIT, Format, Kind, NAME_LIMIT, OverrideScan, RawField},
        identity::{IdentityKey, Probe},
        overrides::Overrides,
        strict::SealedBody,
    },
    model::{Action, Channel, Scheme, Target},
};

pub(super) const TYPES: [&str; 3] =
    ["application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary=xx"];

/// The input is a byte for the content type, a byte for the chunking, and the body.
pub fn cutter(data: &[u8]) {
    let [kind, chunking, body @ ..] = data else { return };
    let body = stretch(body, &[130, 1530, 2040, 4090, 66_550]);
    let content_type = HeaderValue::from_static(TYPES[usize::from(*kind) % TYPES.len()]);
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type)]);
    let cut = Cutter::of(&headers, &body).finish(true);

    let mut chunked = Cutter::new(&headers);
    body.chunks(chunk_size(*chunking, body.len())).for_each(|chunk| chunked.feed(chunk));
    assert!(cut == chunked.finish(true), "the chunking changed the cut");

    let mut end = 0;
    for field in &cut.fields {
        assert!(end <= field.span.start && field.span.start <= field.span.end, "spans are out of order");
        end = field.span.end;
    }
    assert!(end <= cut.size && cut.fields.len() <= FIELD_LIMIT);

    overrides(&headers, &body, chunk_size(*chunking, body.len()));
    starts_may_repeat(&headers, &cut, &body, *chunking);
    nested(&body, *chunking);
    valid_json_is_listed(&cut, &body);
    match cut.format {
        Format::Json if !cut.fields_cut => is_json(&body),
        Format::Form => form(&cut, &body),
        Format::Multipart => multipart(&cut, &body, &headers),
        _ => {}
    }
}

/// The scan finds each override that the strict parser's fields hold, or else says that it can't tell.
fn overrides(headers: &HeaderMap, body: &[u8], chunk: usize) {
    let [found, chunked] = [body.len() + 1, chunk].map(|size| {
        let mut scan = OverrideScan::new(headers);
        body.chunks(size).for_each(|chunk| scan.feed(chunk));
        scan.finish()
    });
    assert_eq!(found, chunked, "the chunking changed the overrides");
    let sealed = SealedBody::new(headers, body.to_vec().into());
    let Some(expected) = sealed.fields().map(Overrides::in_fields) else { return };
    let is_missed = expected.may_be(|method| !found.may_be(|other| other == method));
    assert!(found.may_be(|_| false) || !is_missed, "the scan found {found:?} of {expected:?}");
}

/// An upload that broke off and the whole of it are never told apart, whichever came first.
fn starts_may_repeat(headers: &HeaderMap, cut: &Cut, body: &[u8], pick: u8) {
    let mut headers = headers.clone();
    headers.insert(header::CONTENT_LENGTH, body.len().into());
    let whole = probe(&headers, cut);
    for end in [body.len() * usize::from(pick) / 255, body.len().saturating_sub(pick.into())] {
        let start = probe(&headers, &Cutter::of(&headers, &body[..end]).finish(false));
        assert!(whole.may_repeat(&start.identity, end as u64), "the whole is no retry of {end} bytes");
        assert!(start.may_repeat(&whole.identity, cut.size), "{end} bytes are no retry of the whole");
    }
}

fn probe(headers: &HeaderMap, cut: &Cut) -> Probe {
    let target = &Target::parse(Scheme::Https, "shop.test").expect("a host");
    let action = Action {
        channel: Channel::Http,
        method: "POST",
        target,
        path: "/",
        query: None,
        headers,
        has_body: true,
    };
    IdentityKey::new(&[7; 32]).probe(&action, cut)
}

/// The pieces between `&` become the parts of a nested body. Its boundaries change nothing.
fn nested(input: &[u8], chunking: u8) {
    const BOUNDARIES: [[&str; 2]; 2] = [["Qz1", "Qz2"], ["----Qz-outer", "Qz-inner-and-longer"]];
    if memchr::memmem::find(input, b"Qz").is_some() {
        return;
    }
    let values: Vec<_> = input.split(|&byte| byte == b'&').take(FIELD_LIMIT + 2).collect();
    let [first, second] = BOUNDARIES.map(|[outer, inner]| {
        let mut body =
            format!("--{outer}\r\nContent-Type: multipart/mixed; boundary={inner}\r\n\r\n").into_bytes();
        for value in &values {
            body.extend(format!("--{inner}\r\nContent-Disposition: form-data; name=a\r\n\r\n").bytes());
            body.extend([value, &b"\r\n"[..]].concat());
        }
        body.extend(format!("--{inner}--\r\n--{outer}--\r\n").bytes());
        let content_type = format!("multipart/mixed; boundary={outer}").parse().expect("a header");
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type)]);
        let mut cutter = Cutter::new(&headers);
        // The two bodies differ in length, so they are also chunked at different places.
        body.chunks(chunk_size(chunking, body.len())).for_each(|chunk| cutter.feed(chunk));
        let cut = cutter.finish(true);
        assert_eq!(cut.fields.len(), values.len().min(FIELD_LIMIT));
        assert!(cut.fields.iter().zip(&values).all(|(field, value)| holds(field, value)));
        (cut.unlisted.expect("the body is well formed"), probe(&headers, &cut).identity)
    });
    assert_eq!(first, second, "the boundary changed the identity");
}

fn is_json(body: &[u8]) {
    // The cutter lets a byte order mark pass, and control characters in strings, as some origins do.
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let text: Vec<_> = text.iter().map(|&byte| byte.max(b' ')).collect();
    serde_json::from_slice::<IgnoredAny>(&text).expect("what is listed whole is JSON");
}

fn valid_json_is_listed(cut: &Cut, body: &[u8]) {
    // The strict parser refuses repeated keys, of which serde_json keeps only the last.
    let sealed = SealedBody::new(&HeaderMap::new(), body.to_vec().into());
    let Some(strict) = sealed.json().filter(|json| json.is_object() || json.is_array()) else { return };
    let document: Value = serde_json::from_slice(body).expect("the strict parser takes only JSON");
    assert_eq!(*strict, document);

    let mut leaves = Vec::new();
    let depth = flatten(String::new(), &document, &mut leaves);
    if cut.fields_cut {
        let is_long = leaves.iter().any(|(name, _)| name.len() > NAME_LIMIT);
        let has_long_number = body.split(|byte| !byte.is_ascii_digit()).any(|run| run.len() > NAME_LIMIT);
        assert!(depth > 64 || leaves.len() > FIELD_LIMIT || is_long || has_long_number, "cut for no reason");
        return;
    }
    assert_eq!((cut.format, cut.fields.len()), (Format::Json, leaves.len()));
    for (field, (name, value)) in cut.fields.iter().zip(leaves) {
        assert_eq!(String::from_utf8_lossy(&field.name), name);
        match value.as_str() {
            Some(text) => assert!(field.kind == Kind::Text && holds(field, text.as_bytes())),
            None => {
                assert!(field.kind == Kind::Literal);
                assert_eq!(serde_json::from_slice::<Value>(&field.value).ok().as_ref(), Some(value));
            }
        }
    }
}

/// Returns how deep the containers go.
fn flatten<'a>(path: String, value: &'a Value, leaves: &mut Vec<(String, &'a Value)>) -> usize {
    let step = |key: &str| match key {
        _ if key.is_empty() || key.contains(['.', '[']) => {
            format!("{path}[\"{}\"]", key.replace('\\', "\\\\").replace('"', "\\\""))
        }
        _ if path.is_empty() => key.to_owned(),
        _ => format!("{path}.{key}"),
    };
    let deepest = match value {
        Value::Object(map) => map.iter().map(|(key, item)| flatten(step(key), item, leaves)).max(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, item)| flatten(format!("{path}[{at}]"), item, leaves)).max()
        }
        _ => None,
    };
    if deepest.is_none() {
        leaves.push((path, value));
    }
    deepest.unwrap_or(0) + usize::from(value.is_object() || value.is_array())
}

fn form(cut: &Cut, body: &[u8]) {
    let expected: Vec<_> = form_urlencoded::parse(body).collect();
    assert_eq!(cut.fields.len(), expected.len().min(FIELD_LIMIT));
    assert_eq!(cut.fields_cut, expected.len() > FIELD_LIMIT || cut.fields.iter().any(RawField::name_is_cut));
    for (field, (name, value)) in cut.fields.iter().zip(expected) {
        assert!(field.name_is_cut() || String::from_utf8_lossy(&field.name) == name);
        // The oracle replaces what is not UTF-8, which changes a hash.
        if field.size == field.value.len() as u64 {
            assert_eq!(String::from_utf8_lossy(&field.value), value);
        } else {
            assert!(value.contains('\u{fffd}') || holds(field, value.as_bytes()));
        }
    }
}

fn multipart(cut: &Cut, body: &[u8], headers: &HeaderMap) {
    for field in &cut.fields {
        assert!(holds(field, &body[field.span.start as usize..field.span.end as usize]));
    }
    // What a person is shown is what a rule was given.
    let sealed = SealedBody::new(headers, body.to_vec().into());
    let Some(expected) = sealed.fields().filter(|_| !cut.fields_cut) else { return };
    assert_eq!(cut.fields.len(), expected.len());
    for (field, (name, value)) in cut.fields.iter().zip(expected) {
        assert_eq!(String::from_utf8_lossy(&field.name), *name);
        match &field.kind {
            Kind::File { name, .. } if !name.is_empty() => assert_eq!(String::from_utf8_lossy(name), *value),
            _ => assert!(holds(field, value.as_bytes())),
        }
    }
}

fn holds(field: &RawField, value: &[u8]) -> bool {
    value.starts_with(&field.value) && field.size == value.len() as u64 && blake3::hash(value) == field.hash()
}
