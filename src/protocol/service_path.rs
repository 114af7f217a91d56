//! What Connect, gRPC-web and Twirp share: a path that ends in `package.Service/Method`, and gRPC's
//! error codes and frames.

use super::{Reading, Refusal, Request};

/// The reading of a request whose head shows one of these protocols, if `is_recognised`.
pub fn read(request: &Request, is_recognised: bool) -> Reading {
    if is_recognised { Reading::named(method(request).map(|name| vec![name])) } else { Reading::Absent }
}

/// As `package.Service/Method`.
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

/// The number and the name of the error's code. It is never `unavailable`, at which clients try again.
pub fn code(refusal: &Refusal) -> (u8, &'static str) {
    if refusal.is_forbidden() { (7, "permission_denied") } else { (2, "unknown") }
}

/// One frame of a stream: its flags, its length and its content.
pub fn envelope(flags: u8, content: &str) -> Vec<u8> {
    let length = u32::try_from(content.len()).unwrap_or(u32::MAX);
    [&[flags][..], &length.to_be_bytes(), content.as_bytes()].concat()
}
