//! Reads the fields inside an opaque body or value, for display alone. Nothing here is masked yet.

mod batch;
mod frames;
mod json;
mod msgpack;
mod output;
mod protobuf;
mod schema;
#[cfg(test)]
mod tests;
mod xml;

use http::HeaderMap;
pub use output::Contents;
use output::Output;
pub(super) use output::child;
use prost_reflect::MessageDescriptor;
pub use schema::Schemas;

use super::cutter::{Cut, Format, Kind};
use crate::model::{Action, Encoding};

/// What was found in a body, or in one of its fields.
pub struct Part {
    pub format: Encoding,
    /// An index into the fields of the [`Cut`].
    pub field: Option<usize>,
    /// The protobuf message that the schema names.
    pub message: Option<String>,
    pub contents: Contents,
}

/// Gives one part for a whole body in a format that the cutter can't read. Otherwise it gives one part for
/// each value that has fields inside it.
pub fn decode(action: &Action, cut: &Cut, schemas: &Schemas) -> Vec<Part> {
    let mut output = Output::default();
    let is_read = cut.format == Format::Form || (cut.format == Format::Json && !cut.fields_cut);
    if !is_read && !cut.head.is_empty() {
        let message = schemas.input_of(action.path);
        let is_whole = cut.complete && !cut.is_partly_packed() && cut.content_size() == cut.head.len() as u64;
        let body = Packed { headers: action.headers, bytes: &cut.head, is_whole, message: message.as_ref() };
        let format = body.read("", &mut output);
        let mut contents = output.take();
        if let Some(format) = format.filter(|_| !contents.fields.is_empty()) {
            contents.is_cut |= !is_whole;
            let message = message.filter(|_| contents.has_schema).map(|it| it.full_name().to_owned());
            return vec![Part { format, field: None, message, contents }];
        }
    }
    let texts = cut.fields.iter().enumerate().filter(|(_, field)| field.kind == Kind::Text);
    let parts = texts.filter(|(_, field)| json::may_be_inside(&field.value)).filter_map(|(at, field)| {
        let whole = field.whole_value(cut.format, &cut.head);
        let name = String::from_utf8_lossy(&field.name);
        let format =
            json::inside(&name, whole.as_deref().unwrap_or(&field.value), whole.is_some(), &mut output)?;
        Some(Part { format, field: Some(at), message: None, contents: output.take() })
    });
    parts.collect()
}

/// The fields inside one value, which is whole.
pub fn decode_value(name: &str, value: &[u8]) -> Option<Contents> {
    let mut output = Output::default();
    json::inside(name, value, true, &mut output).map(|_| output.take())
}

/// A body, or that of a request in a batch.
struct Packed<'a> {
    headers: &'a HeaderMap,
    bytes: &'a [u8],
    is_whole: bool,
    message: Option<&'a MessageDescriptor>,
}

impl Packed<'_> {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// `None`, with nothing added, if it is in no format that is known here.
    fn read(&self, name: &str, output: &mut Output) -> Option<Encoding> {
        let content_type = self.header("content-type");
        let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match media_type.strip_prefix("application/").unwrap_or(&media_type) {
            subtype if subtype.starts_with("grpc") || subtype.starts_with("connect+") => {
                frames::read(self, subtype, name, output)
            }
            subtype if subtype.ends_with("proto") || subtype.ends_with("protobuf") => {
                protobuf::read(name, self.bytes, self.message, output);
                Some(Encoding::Protobuf)
            }
            subtype if subtype.contains("msgpack") || subtype.contains("messagepack") => {
                msgpack::read(name, self.bytes, output)
            }
            "multipart/mixed" => batch::read(content_type, self.bytes, name, output),
            _ if !self.is_whole => None,
            "xml" | "text/xml" | "soap+xml" | "atom+xml" => xml::read(name, self.bytes, output),
            _ if self.bytes.starts_with(b"<?xml") && !media_type.starts_with("image/") => {
                xml::read(name, self.bytes, output)
            }
            "" | "octet-stream" => self.guess(name, output),
            _ => None,
        }
    }

    /// Bytes of no declared format, as on a socket, count only if all of them parse.
    fn guess(&self, name: &str, output: &mut Output) -> Option<Encoding> {
        if msgpack::is_one_container(self.bytes) {
            return msgpack::read(name, self.bytes, output);
        }
        protobuf::looks_like_a_message(self.bytes).then(|| {
            protobuf::read(name, self.bytes, self.message, output);
            Encoding::Protobuf
        })
    }
}
