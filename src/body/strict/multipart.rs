//! `multipart/form-data` exactly as browsers write it. Origins differ on all else.

use memchr::memmem;

use super::{Fields, split_header};

/// A file's value is its name.
pub fn parse(bytes: &[u8], boundary: &str) -> Option<Fields> {
    let delimiter = format!("--{boundary}");
    let finder = memmem::Finder::new(&delimiter);
    let mut rest = bytes.strip_prefix(delimiter.as_bytes()).filter(|_| !boundary.is_empty())?;
    let mut fields = Fields::new();
    while !matches!(rest, b"--" | b"--\r\n") {
        let (part, tail) = rest.split_at(finder.find(rest)?);
        fields.push(field(part.strip_prefix(b"\r\n")?.strip_suffix(b"\r\n")?)?);
        rest = &tail[delimiter.len()..];
    }
    Some(fields)
}

fn field(part: &[u8]) -> Option<(String, String)> {
    let (head, content) = part.split_at(memmem::find(part, b"\r\n\r\n")?);
    let mut disposition = None;
    for line in str::from_utf8(head).ok()?.split("\r\n") {
        let (name, value) = line.split_once(':').filter(|_| !line.contains(['\r', '\n']))?;
        match name.to_ascii_lowercase().as_str() {
            "content-disposition" if disposition.is_none() => disposition = Some(split_header(value)?),
            "content-type" if !value.to_ascii_lowercase().contains("multipart") => {}
            _ => return None,
        }
    }
    let (_, parameters) = disposition.filter(|(kind, _)| kind == "form-data")?;
    let parameter =
        |wanted: &str| parameters.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    // Some origins take a part with an empty file name for a plain value.
    let value = match parameter("filename").filter(|name| !name.is_empty()) {
        Some(name) => name,
        None => str::from_utf8(&content[4..]).ok()?,
    };
    Some((parameter("name")?.to_owned(), value.to_owned()))
}
