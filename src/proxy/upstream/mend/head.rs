//! The head of an HTTP/1 answer, by the rules of Chromium's `HttpResponseHeaders` and `HttpStreamParser`.

use std::mem::MaybeUninit;

use http::{HeaderName, HeaderValue};

/// Chromium looks for a status line past this many stray bytes.
const MAX_STRAY_BYTES: usize = 4;
/// What hyper reads by default. Told to take more, it allocates room for them at every answer.
const USUAL_HEADERS: usize = 100;
/// Chromium limits only the bytes.
const MAX_HEADERS: usize = 2048;

pub type Fields = Vec<(HeaderName, HeaderValue)>;

pub struct Head {
    pub status: u16,
    /// As the headers have it, whatever the status and the method.
    pub framing: Framing,
    /// The fields that are left out of its bytes, since hyper would not take so many.
    pub surplus: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Length(u64),
    Chunks,
    UntilClose,
}

/// A whole head that needs no change, with its length.
pub fn read_sound(bytes: &[u8]) -> Option<(Head, usize)> {
    let (mut response, mut headers) =
        (httparse::Response::new(&mut []), [MaybeUninit::uninit(); USUAL_HEADERS]);
    let config = httparse::ParserConfig::default();
    let parsed = config.parse_response_with_uninit_headers(&mut response, bytes, &mut headers);
    let (Ok(httparse::Status::Complete(length)), true) = (parsed, bytes.starts_with(b"H")) else {
        return None;
    };
    let mut framings = response.headers.iter().filter(|it| is_framing(it.name.as_bytes()));
    let framing = match (framings.next(), framings.next()) {
        (None, _) => Framing::UntilClose,
        (Some(one), None) if is_length(one.name.as_bytes()) => Framing::Length(number(one.value, 10)?),
        (Some(one), None) if one.value.eq_ignore_ascii_case(b"chunked") && response.version == Some(1) => {
            Framing::Chunks
        }
        _ => return None,
    };
    let status =
        response.code.filter(|&status| status >= 100 && (status != 205 || framing == Framing::Length(0)))?;
    Some((Head { status, framing, surplus: Vec::new() }, length))
}

/// Where the status line starts. `None` until that can be told.
pub fn start(bytes: &[u8]) -> Result<Option<usize>, &'static str> {
    match bytes.windows(4).take(MAX_STRAY_BYTES + 1).position(|word| word.eq_ignore_ascii_case(b"http")) {
        None if bytes.len() >= MAX_STRAY_BYTES + 4 => Err("its answer is not HTTP"),
        found => Ok(found),
    }
}

/// The end of the first empty line.
pub fn end(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'\n', bytes).find_map(|at| match bytes[at + 1..] {
        [b'\n', ..] => Some(at + 2),
        [b'\r', b'\n', ..] => Some(at + 3),
        _ => None,
    })
}

/// Spells a head anew, so that any parser reads it as Chromium would have read the original.
pub fn rewrite(bytes: &[u8]) -> Result<(Head, Vec<u8>), &'static str> {
    if bytes.contains(&0) {
        return Err("the head of its answer has a NUL");
    }
    let mut lines = bytes.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    let (is_1_1, status, reason) = status_line(lines.next().unwrap_or_default())?;
    let fields = fields(lines);
    if fields.len() > MAX_HEADERS {
        return Err("its answer has too many headers");
    }
    let framing = if status == 205 { Framing::Length(0) } else { framing(&fields, is_1_1)? };
    let mut spelled = format!("HTTP/1.{} {status} ", u8::from(is_1_1)).into_bytes();
    spelled.extend(without_controls(reason));
    // A browser ignores such a cookie, and would take it without its control characters.
    let is_ignored =
        |name: &[u8], value: &[u8]| name.eq_ignore_ascii_case(b"set-cookie") && value.iter().any(is_control);
    let mut kept = fields.iter().filter(|(name, value)| !is_framing(name) && !is_ignored(name, value));
    for (name, value) in kept.by_ref().take(USUAL_HEADERS - 1) {
        spelled.extend([b"\r\n", *name, b": "].concat().into_iter().chain(without_controls(value)));
    }
    let typed = |(name, value): &(&[u8], Vec<u8>)| {
        HeaderName::from_bytes(name)
            .ok()
            .zip(HeaderValue::try_from(Vec::from_iter(without_controls(value))).ok())
    };
    let surplus = kept.filter_map(typed).collect();
    match framing {
        Framing::Length(length) => spelled.extend(format!("\r\nContent-Length: {length}").bytes()),
        Framing::Chunks => spelled.extend(b"\r\nTransfer-Encoding: chunked"),
        Framing::UntilClose => {}
    }
    spelled.extend(b"\r\n\r\n");
    Ok((Head { status, framing, surplus }, spelled))
}

/// Whether its version is 1.1 or later, its status and its reason. With no status, it is 200.
fn status_line(line: &[u8]) -> Result<(bool, u16, &[u8]), &'static str> {
    let minor = line.iter().position(|&byte| byte == b'.').and_then(|dot| line.get(dot + 1));
    let is_1_1 = match (line.get(4..6), minor) {
        (Some([b'/', major @ b'0'..=b'9']), Some(minor @ b'0'..=b'9')) => (*major, *minor) >= (b'1', b'1'),
        _ => false,
    };
    let rest = line.iter().position(|&byte| byte == b' ').map_or(&[][..], |at| line[at..].trim_ascii_start());
    let (digits, reason) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match number(digits, 10) {
        Some(status @ 100..1000) => Ok((is_1_1, status as u16, reason.trim_ascii())),
        _ if digits.is_empty() => Ok((is_1_1, 200, b"")),
        _ => Err("the status of its answer is not between 100 and 999"),
    }
}

/// Folded lines are joined, and lines that are no field are left out.
fn fields<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<(&'a [u8], Vec<u8>)> {
    let (mut fields, mut may_continue): (Vec<(_, Vec<u8>)>, _) = (Vec::new(), false);
    for line in lines {
        if !matches!(line[0], b' ' | b'\t') {
            let field = split(line).map(|(name, value)| (name.trim_ascii_end(), value.trim_ascii().to_vec()));
            let field = field.filter(|(name, _)| HeaderName::from_bytes(name).is_ok());
            may_continue = field.is_some();
            fields.extend(field);
        } else if let Some((_, value)) = fields.last_mut().filter(|_| may_continue) {
            value.extend([b" ", line.trim_ascii()].concat());
        }
    }
    fields
}

fn framing(fields: &[(&[u8], Vec<u8>)], is_1_1: bool) -> Result<Framing, &'static str> {
    let values = |wanted: &'static [u8]| {
        let named = fields.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(wanted));
        named.flat_map(|(_, value)| value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
    };
    if is_1_1 && values(b"transfer-encoding").any(|coding| coding.eq_ignore_ascii_case(b"chunked")) {
        return Ok(Framing::Chunks);
    }
    let first = values(b"content-length").next().unwrap_or_default();
    if values(b"content-length").any(|other| other != first) {
        return Err("its answer has two different lengths");
    }
    Ok(number(first, 10).map_or(Framing::UntilClose, Framing::Length))
}

fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b':', line).map(|at| (&line[..at], &line[at + 1..]))
}

pub fn is_sound_field(line: &[u8]) -> bool {
    split(line).is_some_and(|(name, value)| {
        HeaderName::from_bytes(name).is_ok() && HeaderValue::from_bytes(value).is_ok()
    })
}

/// Parses a number that has no sign and fits in 63 bits.
pub fn number(digits: &[u8], radix: u32) -> Option<u64> {
    let text = str::from_utf8(digits).ok().filter(|text| !text.starts_with(['+', '-']))?;
    i64::from_str_radix(text, radix).ok().map(i64::unsigned_abs)
}

fn is_length(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"content-length")
}

fn is_framing(name: &[u8]) -> bool {
    is_length(name) || name.eq_ignore_ascii_case(b"transfer-encoding")
}

fn is_control(byte: &u8) -> bool {
    byte.is_ascii_control() && *byte != b'\t'
}

fn without_controls(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|byte| if is_control(byte) { b' ' } else { *byte })
}
