//! `multipart/mixed` whose parts are HTTP requests, as in OData's and Google's batches.

use http::{HeaderMap, HeaderName, HeaderValue};
use memchr::memmem;

use super::{
    Packed, json,
    output::{Output, child},
};
use crate::{
    body::{
        cutter::Cutter,
        strict::{parameter, split_header},
    },
    model::Encoding,
};

/// The headers of a request that say nothing of what it does.
const UNLISTED: [&str; 3] = ["accept", "content-length", "content-type"];

/// `None` unless its first part is a request, or a batch in its turn.
pub(super) fn read(content_type: &str, bytes: &[u8], name: &str, output: &mut Output) -> Option<Encoding> {
    let (_, parameters) = split_header(content_type)?;
    let delimiter = format!("\n--{}", parameter(&parameters, "boundary")?);
    let bytes = [b"\n", bytes].concat();
    let (parts, is_closed) = split(&bytes, delimiter.as_bytes());
    let first = Message::of(parts.first()?)?;
    if !(first.is_of_type("application/http") || first.is_of_type("multipart/mixed"))
        || !output.may_unpack(bytes.len())
    {
        return None;
    }
    output.contents.is_cut |= !is_closed;
    output.list(name, parts, |name, part, output| match Message::of(part) {
        Some(part) if part.is_of_type("application/http") => request(name, part.body, output),
        Some(part) => part.add_body(name, output),
        None => output.bytes(name, part),
    });
    Some(Encoding::Batch)
}

/// The parts, and whether the closing delimiter came.
fn split<'a>(bytes: &'a [u8], delimiter: &[u8]) -> (Vec<&'a [u8]>, bool) {
    let (mut parts, mut start) = (Vec::new(), None);
    for at in memmem::find_iter(bytes, delimiter) {
        let after = &bytes[at + delimiter.len()..];
        let is_last = after.starts_with(b"--");
        let padding = after.iter().take_while(|byte| b" \t\r".contains(byte)).count();
        if !is_last && after.get(padding) != Some(&b'\n') {
            continue;
        }
        let part = start.and_then(|start| bytes.get(start..at));
        parts.extend(part.map(|part: &[u8]| part.strip_suffix(b"\r").unwrap_or(part)));
        if is_last {
            return (parts, true);
        }
        start = Some(at + delimiter.len() + padding + 1);
    }
    parts.extend(start.map(|start| &bytes[start..]));
    (parts, false)
}

fn request(name: &str, bytes: &[u8], output: &mut Output) {
    let (line, rest) = first_line(bytes.trim_ascii_start());
    let line = str::from_utf8(line).ok().and_then(|line| line.split_once(' '));
    let Some(((method, target), request)) = line.zip(Message::of(rest)) else {
        return output.bytes(name, bytes);
    };
    let url = target.rsplit_once(" HTTP/").map_or(target, |(url, _)| url);
    output.text(&child(name, "method"), method.as_bytes());
    output.text(&child(name, "url"), url.as_bytes());
    for (header, value) in request.headers.iter().filter(|(header, _)| !UNLISTED.contains(&header.as_str())) {
        output.text(&child(&child(name, "headers"), header.as_str()), value.as_bytes());
    }
    request.add_body(&child(name, "body"), output);
}

struct Message<'a> {
    headers: HeaderMap,
    body: &'a [u8],
}

impl<'a> Message<'a> {
    /// A request with no body may end without an empty line.
    fn of(mut rest: &'a [u8]) -> Option<Self> {
        let mut headers = HeaderMap::new();
        loop {
            let (line, after) = first_line(rest);
            if line.is_empty() {
                return Some(Self { headers, body: after });
            }
            let (name, value) = line.split_at(memchr::memchr(b':', line)?);
            let value = HeaderValue::from_bytes(value[1..].trim_ascii()).ok()?;
            headers.try_append(HeaderName::from_bytes(name).ok()?, value).ok()?;
            rest = after;
        }
    }

    fn is_of_type(&self, wanted: &str) -> bool {
        let content_type = self.headers.get("content-type").and_then(|value| value.to_str().ok());
        content_type.is_some_and(|it| it.to_ascii_lowercase().starts_with(wanted))
    }

    fn add_body(&self, name: &str, output: &mut Output) {
        if self.body.trim_ascii().is_empty() || !output.has_room(name) {
            return;
        }
        let packed = Packed { headers: &self.headers, bytes: self.body, is_whole: true, message: None };
        if packed.read(name, output).is_some() {
            return;
        }
        let is_form = self.is_of_type("application/x-www-form-urlencoded");
        let form = self.body.trim_ascii_end();
        let is_plain = is_form && !self.headers.contains_key("content-encoding");
        match is_plain
            .then(|| Cutter::of(&self.headers, form).finish(true))
            .filter(|cut| !cut.fields.is_empty())
        {
            Some(cut) => json::copy(name, &cut, form, output),
            None => output.bytes(name, self.body),
        }
    }
}

fn first_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) =
        memchr::memchr(b'\n', bytes).map_or((bytes, &[][..]), |at| (&bytes[..at], &bytes[at + 1..]));
    (line.strip_suffix(b"\r").unwrap_or(line), rest)
}
