//! What Connect, gRPC-web and Twirp share: a path that ends in `package.Service/Method`, and gRPC's
//! error codes and frames.

use serde_json::Value;

use super::{Invent, Reading, Refusal, Request, invent::noun};

/// The reading of a request whose head shows one of these protocols, if `is_recognised`.
pub fn read(request: &Request, is_recognised: bool) -> Reading {
    if is_recognised { Reading::named(method(request).map(|name| vec![name])) } else { Reading::Absent }
}

/// The method that the path names, as `package.Service/Method`.
pub fn method(request: &Request) -> Option<String> {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut segments = request.segments();
    let (method, service) = (segments.next()?, segments.next()?);
    (request.has_plain_folders() && is_name(method) && service.split('.').all(is_name))
        .then(|| format!("{service}/{method}"))
}

/// The number and name of the error's code. It is never `unavailable`, since clients retry on that.
pub fn code(refusal: &Refusal) -> (u8, &'static str) {
    if refusal.is_forbidden() { (7, "permission_denied") } else { (2, "unknown") }
}

/// One frame of a stream: its flags, its length and its content.
pub fn envelope(flags: u8, content: &str) -> Vec<u8> {
    let length = u32::try_from(content.len()).unwrap_or(u32::MAX);
    [&[flags][..], &length.to_be_bytes(), content.as_bytes()].concat()
}

/// The made-up message of a method whose request is JSON. Services give a thing bare or under its name,
/// and clients ignore the keys that they don't know, so it is there in both ways.
pub fn result(request: &Request, message: &Value, invent: &mut dyn Invent) -> Value {
    let name = method(request).unwrap_or_default();
    invent.prefer_text_ids();
    let mut result = invent.result(&name, message);
    let bare = result.clone();
    if let Some(keys) = result.as_object_mut() {
        keys.entry(noun(&name)).or_insert(bare);
    }
    result
}

/// The flags and the content of each whole frame.
pub fn frames(mut stream: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[flags, a, b, c, d], rest) = stream.split_first_chunk()?;
        let (content, rest) = rest.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize)?;
        stream = rest;
        Some((flags, content))
    })
}

/// The made-up first frame of an answer. An empty message is valid protobuf of any type.
pub fn first_frame(request: &Request, is_json: bool, invent: &mut dyn Invent) -> Vec<u8> {
    let sent = request.body.and_then(|body| serde_json::from_slice(frames(body.bytes()).next()?.1).ok());
    let message = is_json.then(|| result(request, &sent.unwrap_or_default(), invent).to_string());
    envelope(0, &message.unwrap_or_default())
}
