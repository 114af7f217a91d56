//! `multipart/form-data` exactly as browsers write it. Origins differ on all else.

use memchr::memmem;

use super::{Fields, Parsed, parameter, split_header};

/// A file's value is its name.
pub(super) fn parse(bytes: &[u8], boundary: &str) -> Option<Parsed> {
    let delimiter = format!("--{boundary}");
    let finder = memmem::Finder::new(&delimiter);
    let mut rest = bytes.strip_prefix(delimiter.as_bytes()).filter(|_| !boundary.is_empty())?;
    let (mut fields, mut files) = (Fields::new(), Vec::new());
    while !matches!(rest, b"--" | b"--\r\n") {
        let (part, tail) = rest.split_at(finder.find(rest)?);
        let (name, value, is_file) = field(part.strip_prefix(b"\r\n")?.strip_suffix(b"\r\n")?)?;
        files.extend(is_file.then(|| name.clone()));
        fields.push((name, value));
        rest = &tail[delimiter.len()..];
    }
    Some(Parsed { json: None, fields, files })
}

/// The name, the value, and whether it is a file.
fn field(part: &[u8]) -> Option<(String, String, bool)> {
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
    // Some origins take a part with an empty file name for a plain value.
    let file = parameter(&parameters, "filename").filter(|name| !name.is_empty());
    let value = match file {
        Some(name) => name,
        None => str::from_utf8(&content[4..]).ok()?,
    };
    Some((parameter(&parameters, "name")?.to_owned(), value.to_owned(), file.is_some()))
}
