//! `multipart/form-data`.

use std::mem;

use memchr::{memchr, memmem::Finder, memrchr};

use super::{
    fields::{Fields, Kind},
    strip_prefix,
};

/// The most that one part's headers may take.
const HEAD_LIMIT: usize = 4096;

pub(super) struct Multipart {
    fields: Fields,
    /// `\r\n--` and the boundary. A header holds no `\r`, so a match can't start inside another.
    delimiter: Finder<'static>,
    /// How much of the delimiter the last bytes matched. They are held back until it is settled.
    matched: usize,
    state: State,
    head: Vec<u8>,
    name: Vec<u8>,
    kind: Kind,
    at: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Preamble,
    /// From the end of a delimiter to the blank line.
    Head,
    Content {
        start: u64,
    },
    Epilogue,
    Stopped,
}

impl Multipart {
    pub fn new(content_type: &[u8]) -> Option<Self> {
        let (_, boundary) = parameters(content_type).find(|(name, _)| name == b"boundary")?;
        Some(Self {
            fields: Fields::default(),
            delimiter: Finder::new(&[b"\r\n--", boundary.as_slice()].concat()).into_owned(),
            // The first delimiter needs no line break before it.
            matched: 2,
            state: State::Preamble,
            head: Vec::new(),
            name: Vec::new(),
            kind: Kind::Text,
            at: 0,
        })
    }

    pub fn feed(&mut self, mut chunk: &[u8]) {
        while let Some(&byte) = chunk.first() {
            let used = match self.state {
                State::Stopped => return,
                State::Preamble | State::Content { .. } if self.matched > 0 => self.resume(byte),
                State::Preamble | State::Content { .. } => self.content(chunk),
                State::Head => self.head(byte),
                State::Epilogue if byte.is_ascii_whitespace() => 1,
                State::Epilogue => self.stop(),
            };
            self.at += used as u64;
            chunk = &chunk[used..];
        }
    }

    pub fn finish(mut self) -> Fields {
        if self.state != State::Epilogue {
            self.release();
            self.close(self.at);
            self.stop();
        }
        self.fields
    }

    fn content(&mut self, chunk: &[u8]) -> usize {
        let delimiter = self.delimiter.needle();
        let end = self.delimiter.find(chunk).unwrap_or_else(|| {
            let tail = chunk.len().saturating_sub(delimiter.len());
            memrchr(b'\r', &chunk[tail..]).map_or(chunk.len(), |at| tail + at)
        });
        match self.state {
            State::Content { .. } => self.fields.push(&chunk[..end]),
            _ => self.fields.miss(),
        }
        self.matched = usize::from(end < chunk.len());
        end + self.matched
    }

    /// Goes on with a delimiter that may be one.
    fn resume(&mut self, byte: u8) -> usize {
        let delimiter = self.delimiter.needle();
        if delimiter.get(self.matched) != Some(&byte) {
            self.release();
            return 0;
        }
        self.matched += 1;
        if self.matched == delimiter.len() {
            let length = mem::take(&mut self.matched) as u64;
            self.close((self.at + 1).saturating_sub(length));
            self.head.clear();
            self.state = State::Head;
        }
        1
    }

    /// What was held back is content after all.
    fn release(&mut self) {
        let held = &self.delimiter.needle()[..mem::take(&mut self.matched)];
        match self.state {
            State::Content { .. } => self.fields.push(held),
            _ => self.fields.miss(),
        }
    }

    fn close(&mut self, end: u64) {
        if let State::Content { start } = self.state {
            self.fields.close(&self.name, mem::take(&mut self.kind), start..end);
        }
    }

    fn head(&mut self, byte: u8) -> usize {
        self.head.push(byte);
        if self.head == b"--" {
            self.state = State::Epilogue;
        } else if self.head.len() > HEAD_LIMIT {
            self.stop();
        } else if self.head.ends_with(b"\r\n\r\n") {
            if !self.fields.admit() {
                return self.stop();
            }
            let part = Part::parse(&self.head);
            if !part.is_exact() {
                self.fields.miss();
            }
            self.name = part.name.unwrap_or_default();
            self.kind =
                part.file.map_or(Kind::Text, |name| Kind::File { name, content_type: part.content_type });
            self.state = State::Content { start: self.at + 1 };
        }
        1
    }

    fn stop(&mut self) -> usize {
        self.fields.miss();
        self.state = State::Stopped;
        0
    }
}

#[derive(Default)]
struct Part {
    name: Option<Vec<u8>>,
    file: Option<Vec<u8>>,
    content_type: Option<Vec<u8>>,
    /// It has a header or parameter that is repeated, or that a field has no place for.
    more: bool,
}

impl Part {
    fn parse(head: &[u8]) -> Self {
        let mut part = Self::default();
        for line in head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
            if let Some(content_type) = strip_prefix(line, "content-type:") {
                part.more |= part.content_type.replace(content_type.trim_ascii().to_vec()).is_some();
            } else if let Some(disposition) = strip_prefix(line, "content-disposition:") {
                part.more |= strip_prefix(disposition.trim_ascii(), "form-data").is_none();
                for (name, value) in parameters(disposition) {
                    part.more |= match name.as_slice() {
                        b"name" => part.name.replace(value).is_some(),
                        b"filename" => part.file.replace(value).is_some(),
                        _ => true,
                    };
                }
            } else {
                part.more |= !line.is_empty();
            }
        }
        part
    }

    /// Whether a field says all that the part's headers do.
    fn is_exact(&self) -> bool {
        !self.more && self.name.is_some() && (self.file.is_some() || self.content_type.is_none())
    }
}

/// The `; name=value` pairs of a header, with names in lower case.
fn parameters(mut rest: &[u8]) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
    std::iter::from_fn(move || {
        rest = &rest[memchr(b';', rest)? + 1..];
        let equals = memchr(b'=', rest)?;
        let name = rest[..equals].trim_ascii().to_ascii_lowercase();
        rest = rest[equals + 1..].trim_ascii_start();
        let Some(quoted) = rest.strip_prefix(b"\"") else {
            return Some((name, rest[..memchr(b';', rest).unwrap_or(rest.len())].trim_ascii().to_vec()));
        };
        rest = quoted;
        let mut value = Vec::new();
        loop {
            // Browsers send a backslash as it is, so one before the last quote escapes nothing.
            let (byte, after) = match rest {
                [b'\\', b'"', after @ ..] if !matches!(after, [] | [b';', ..]) => (b'"', after),
                [] | [b'"', ..] => return Some((name, value)),
                [byte, after @ ..] => (*byte, after),
            };
            value.push(byte);
            rest = after;
        }
    })
}
