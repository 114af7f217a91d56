//! Strict parsers of whole bodies, for verdicts. They reject what an origin might parse differently.

pub mod json;
mod multipart;

use std::{borrow::Cow, sync::OnceLock};

use bytes::Bytes;
use http::{HeaderMap, header};
use serde_json::Value;

use super::{
    cutter::OverrideScan,
    overrides::{BodyKind, Overrides},
};

/// The largest body that a rule can look into.
pub const LIMIT: usize = 1 << 20;

/// Names with their decoded values, in order, repeats too. A nested name is `a.b[0]`.
pub type Fields = Vec<(String, String)>;

/// The complete bytes of a body: the only thing that a rule about a body may look at.
#[derive(Clone)]
pub struct SealedBody {
    /// The bytes, decompressed if they came compressed.
    bytes: Bytes,
    /// `None` if the headers leave doubt about how to read the bytes.
    content_type: Option<String>,
    is_decoded: bool,
    parsed: OnceLock<Option<Parsed>>,
}

#[derive(Clone)]
struct Parsed {
    json: Option<Value>,
    fields: Fields,
    /// The names of the fields that are files.
    files: Vec<String>,
}

impl SealedBody {
    pub fn new(headers: &HeaderMap, bytes: Bytes) -> Self {
        let mut types = headers.get_all(header::CONTENT_TYPE).iter();
        let mut codings = headers.get_all(header::CONTENT_ENCODING).iter();
        let decoded = match (codings.next(), codings.next()) {
            (None, _) => Some(bytes.clone()),
            (Some(only), None) => {
                let decoded = only
                    .to_str()
                    .ok()
                    .and_then(|coding| crate::body::decompress::decode(coding, &bytes, LIMIT));
                decoded.filter(|decoded| decoded.is_whole).map(|decoded| decoded.bytes.into())
            }
            (Some(_), Some(_)) => None,
        };
        let content_type = match (types.next(), types.next()) {
            _ if decoded.is_none() => None,
            (None, _) => Some(String::new()),
            (Some(only), None) => only.to_str().ok().map(str::to_owned),
            (Some(_), Some(_)) => None,
        };
        Self {
            is_decoded: decoded.is_some(),
            bytes: decoded.unwrap_or(bytes),
            content_type,
            parsed: OnceLock::new(),
        }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// `None` if it came compressed, and could not be decoded whole.
    pub fn unpacked(&self) -> Option<&Bytes> {
        self.is_decoded.then_some(&self.bytes)
    }

    /// The body as UTF-8 text of no other format.
    pub fn text(&self) -> Option<&str> {
        let (media_type, parameters) = split_header(self.content_type.as_deref()?)?;
        let is_plain = matches!(media_type.as_str(), "" | "text/plain")
            && parameters.iter().all(|(_, charset)| is_utf8(charset));
        str::from_utf8(&self.bytes).ok().filter(|text| is_plain && text.len() <= LIMIT)
    }

    /// `None` if the body can't be parsed completely and unambiguously.
    pub fn fields(&self) -> Option<&Fields> {
        self.parsed().map(|parsed| &parsed.fields)
    }

    pub fn json(&self) -> Option<&Value> {
        self.parsed()?.json.as_ref()
    }

    /// The names of the fields that are files. The value of each is the file's name.
    pub fn files(&self) -> &[String] {
        self.parsed().map_or(&[], |parsed| &parsed.files)
    }

    /// The method overrides that an origin may find in the body, even if strict parsing fails.
    pub fn overrides(&self, headers: &HeaderMap) -> Overrides {
        let mut found = self.fields().map(Overrides::in_fields).unwrap_or_default();
        self.files().iter().for_each(|name| found.add_file(name.as_bytes()));
        match BodyKind::of(headers) {
            _ if self.fields().is_some() && headers.contains_key(header::CONTENT_TYPE) => {}
            BodyKind::Opaque => {}
            BodyKind::Fields if self.is_decoded => {
                let mut scan = OverrideScan::new(headers);
                scan.feed(&self.bytes);
                found.extend(&scan.finish());
            }
            _ => found.add_unknown(),
        }
        found
    }

    fn parsed(&self) -> Option<&Parsed> {
        self.parsed.get_or_init(|| parse(self.content_type.as_deref()?, &self.bytes)).as_ref()
    }
}

fn parse(content_type: &str, bytes: &[u8]) -> Option<Parsed> {
    let plain = |fields| Parsed { json: None, fields, files: Vec::new() };
    if bytes.is_empty() {
        return Some(plain(Fields::new()));
    }
    let (media_type, parameters) = split_header(content_type)?;
    if bytes.len() > LIMIT || !parameter(&parameters, "charset").is_none_or(is_utf8) {
        return None;
    }
    match media_type.as_str() {
        // Some origins parse JSON whatever the content type, so a form that could be JSON is ambiguous.
        "application/x-www-form-urlencoded"
            if matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[')) =>
        {
            None
        }
        "application/x-www-form-urlencoded" => Some(plain(form(bytes))),
        "application/graphql" => Some(plain(vec![("query".into(), str::from_utf8(bytes).ok()?.into())])),
        "multipart/form-data" => multipart::parse(bytes, parameter(&parameters, "boundary")?),
        _ => {
            let json = json::parse(bytes)?;
            Some(Parsed { fields: json::flatten(&json)?, json: Some(json), files: Vec::new() })
        }
    }
}

fn is_utf8(charset: &str) -> bool {
    ["utf-8", "utf8", "us-ascii"].iter().any(|name| charset.eq_ignore_ascii_case(name))
}

/// Reads a form or a query.
pub fn form(bytes: &[u8]) -> Fields {
    form_urlencoded::parse(bytes).into_owned().collect()
}

/// A name as the most lenient origin would compare it. Go, for one, takes `ſ` for `s`.
pub fn fold(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return name.into();
    }
    name.to_uppercase().to_lowercase().into()
}

/// Splits `value; name=x; other="y"`. `None` if a repeated name, an escape or a stray quote makes
/// it ambiguous.
pub fn split_header(header: &str) -> Option<(String, Vec<(String, &str)>)> {
    let (media_type, mut rest) = header.split_once(';').unwrap_or((header, ""));
    let mut parameters: Vec<(String, &str)> = Vec::new();
    while !rest.trim().is_empty() {
        let (name, tail) = rest.split_once('=')?;
        let (value, tail) = match tail.strip_prefix('"') {
            Some(quoted) => {
                let (value, tail) = quoted.split_once('"')?;
                (value, if tail.is_empty() { tail } else { tail.strip_prefix(';')? })
            }
            // Origins differ on whether the spaces round a bare value are part of it.
            None => {
                Some(tail.split_once(';').unwrap_or((tail, ""))).filter(|(bare, _)| bare.trim() == *bare)?
            }
        };
        let name = name.trim().to_ascii_lowercase();
        if value.contains(['\\', '"'])
            || name.contains([';', '*'])
            || parameters.iter().any(|(seen, _)| *seen == name)
        {
            return None;
        }
        parameters.push((name, value));
        rest = tail;
    }
    (!media_type.contains(',')).then(|| (media_type.trim().to_ascii_lowercase(), parameters))
}

/// The value of one of the parameters that [`split_header`] found.
pub fn parameter<'a>(parameters: &[(String, &'a str)], wanted: &str) -> Option<&'a str> {
    parameters.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &str = "application/x-www-form-urlencoded";
    const PARTS: &str = "multipart/form-data; boundary=B";

    fn read(content_type: &str, body: &str) -> Option<String> {
        let fields = parse(content_type, body.as_bytes())?.fields;
        Some(fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "))
    }

    fn part(headers: &str, value: &str) -> String {
        format!("--B\r\n{headers}\r\n\r\n{value}\r\n")
    }

    #[test]
    fn each_format_gives_its_fields() {
        let json = r#"{"a": {"b": [1.5, "x"]}, "c": null, "d": []}"#;
        assert_eq!(read("text/plain;charset=UTF-8", json).unwrap(), "a.b[0]=1.5 a.b[1]=x c=null d=[]");
        assert_eq!(read(FORM, "a=1+2&a=%26").unwrap(), "a=1 2 a=&");
        let parts = part(r#"Content-Disposition: form-data; name="a;b""#, "1")
            + &part(
                "content-disposition: form-data; name=f; filename=\"f.txt\"\r\nContent-Type: text/plain",
                "..",
            )
            + "--B--\r\n";
        assert_eq!(read(PARTS, &parts).unwrap(), "a;b=1 f=f.txt");
    }

    #[test]
    fn a_body_with_two_readings_has_none() {
        let named = r#"Content-Disposition: form-data; name="a""#;
        for (content_type, body) in [
            ("application/json", r#"{"a": 1, "a": 2}"#.to_owned()),
            ("application/json", r#"{"x": {"query": 1, "Qu\u0065ry": 2}}"#.to_owned()),
            ("application/json", r#"{"task": 1, "taſK": 2}"#.to_owned()),
            ("application/json", r#"{"a": 1} {"a": 2}"#.to_owned()),
            ("application/json; charset=utf-7", "{}".to_owned()),
            (FORM, r#"{"a": "&b=1&"}"#.to_owned()),
            (PARTS, part(named, "1")),
            (PARTS, part("Content-Disposition: form-data; name=a ", "1") + "--B--"),
            (PARTS, part(named, "1") + "--B--\r\n" + &part(named, "2")),
            (PARTS, part(named, &format!("1\n--B\n{named}\n\n2")) + "--B--"),
            (PARTS, part(&format!("{named}; name=b"), "1") + "--B--"),
            (PARTS, part(&format!("{named}\r\nContent-Transfer-Encoding: base64"), "MQ==") + "--B--"),
            ("multipart/form-data; boundary=A; boundary=B", part(named, "1") + "--B--"),
        ] {
            assert_eq!(read(content_type, &body), None, "{content_type}: {body}");
        }
    }
}
