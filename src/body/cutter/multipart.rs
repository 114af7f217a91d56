//! `multipart/*`, with any multipart bodies that are nested in it.

use std::mem;

use memchr::{
    memchr,
    memmem::{self, Finder},
    memrchr,
};

use super::{
    fields::{Fields, Kind},
    strip_prefix,
};

/// The most that one part's headers may take, and the same for a preamble and an epilogue.
const HEAD_LIMIT: usize = 4096;
const MAX_DEPTH: usize = 3;

#[derive(Clone)]
pub(super) struct Multipart {
    fields: Fields,
    scanner: Scanner,
    /// Counts `--` plus the boundary anywhere in the body, since some origins split at every occurrence.
    boundaries: Counter,
}

#[derive(Clone)]
struct Scanner {
    /// `\r\n--` and the boundary. A header holds no `\r`, so a match can't start inside another.
    delimiter: Finder<'static>,
    /// How much of the delimiter the last bytes matched. They are held back until it matches or fails to.
    matched: usize,
    delimiters: u64,
    state: State,
    /// The current part's headers, the preamble or the epilogue.
    head: Vec<u8>,
    name: Vec<u8>,
    kind: Kind,
    /// Reads the current part, if that is multipart itself.
    nested: Option<Box<Scanner>>,
    depth: usize,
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
        let scanner = Scanner::new(content_type, 0, 0)?;
        let boundaries = Counter::new(&scanner.delimiter.needle()[2..]);
        Some(Self { fields: Fields::default(), scanner, boundaries })
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        self.boundaries.feed(chunk);
        self.scanner.feed(chunk, &mut self.fields);
    }

    pub fn finish(mut self) -> Fields {
        self.scanner.finish(&mut self.fields);
        if self.boundaries.count != self.scanner.delimiters {
            self.fields.doubt();
        }
        self.fields
    }
}

impl Scanner {
    fn new(content_type: &[u8], depth: usize, at: u64) -> Option<Self> {
        Some(Self {
            delimiter: Finder::new(&[b"\r\n--", &boundary(content_type)?[..]].concat()).into_owned(),
            // The first delimiter needs no line break before it.
            matched: 2,
            delimiters: 0,
            state: State::Preamble,
            head: Vec::new(),
            name: Vec::new(),
            kind: Kind::Text,
            nested: None,
            depth,
            at,
        })
    }

    fn feed(&mut self, mut chunk: &[u8], fields: &mut Fields) {
        while let Some(&byte) = chunk.first() {
            let used = match self.state {
                State::Stopped => return,
                State::Preamble | State::Content { .. } if self.matched > 0 => self.resume(byte, fields),
                State::Preamble | State::Content { .. } => self.content(chunk, fields),
                State::Head => self.head(byte, fields),
                State::Epilogue => {
                    self.take(chunk, fields);
                    chunk.len()
                }
            };
            self.at += used as u64;
            chunk = &chunk[used..];
        }
    }

    fn finish(&mut self, fields: &mut Fields) {
        if self.state != State::Epilogue {
            self.release(fields);
            self.close(self.at, fields);
            return self.stop(fields);
        }
        if !self.head.trim_ascii().is_empty() {
            fields.miss();
        }
        fields.note(&[b"--", self.head.trim_ascii()].concat());
    }

    fn content(&mut self, chunk: &[u8], fields: &mut Fields) -> usize {
        let delimiter = self.delimiter.needle();
        let end = self.delimiter.find(chunk).unwrap_or_else(|| {
            let tail = chunk.len().saturating_sub(delimiter.len());
            memrchr(b'\r', &chunk[tail..]).map_or(chunk.len(), |at| tail + at)
        });
        self.take(&chunk[..end], fields);
        self.matched = usize::from(end < chunk.len());
        end + self.matched
    }

    /// Takes bytes that are no delimiter.
    fn take(&mut self, bytes: &[u8], fields: &mut Fields) {
        match (self.state, &mut self.nested) {
            (State::Content { .. }, Some(nested)) => nested.feed(bytes, fields),
            (State::Content { .. }, None) => fields.push(bytes),
            _ if self.head.len() + bytes.len() > HEAD_LIMIT => self.stop(fields),
            _ => self.head.extend_from_slice(bytes),
        }
    }

    /// Continues a partial match of the delimiter.
    fn resume(&mut self, byte: u8, fields: &mut Fields) -> usize {
        let delimiter = self.delimiter.needle();
        if delimiter.get(self.matched) != Some(&byte) {
            self.release(fields);
            return 0;
        }
        self.matched += 1;
        if self.matched == delimiter.len() {
            let length = mem::take(&mut self.matched) as u64;
            self.close((self.at + 1).saturating_sub(length), fields);
            self.head.clear();
            self.delimiters += 1;
            self.state = State::Head;
        }
        1
    }

    /// What was held back as a possible delimiter is content after all.
    fn release(&mut self, fields: &mut Fields) {
        let held = self.delimiter.needle()[..mem::take(&mut self.matched)].to_vec();
        self.take(&held, fields);
    }

    fn close(&mut self, end: u64, fields: &mut Fields) {
        match (self.state, self.nested.take()) {
            (_, Some(mut nested)) => nested.finish(fields),
            (State::Content { start }, None) => {
                fields.close(&self.name, mem::take(&mut self.kind), start..end)
            }
            (State::Preamble, None) if !self.head.is_empty() => {
                fields.miss();
                fields.note(&self.head);
            }
            _ => {}
        }
    }

    fn head(&mut self, byte: u8, fields: &mut Fields) -> usize {
        self.head.push(byte);
        if self.head == b"--" {
            self.head.clear();
            self.state = State::Epilogue;
        } else if self.head.len() > HEAD_LIMIT {
            self.stop(fields);
        } else if self.head.ends_with(b"\r\n\r\n") {
            self.begin_part(fields);
        }
        1
    }

    fn begin_part(&mut self, fields: &mut Fields) {
        let (part, start) = (Part::parse(&self.head), self.at + 1);
        if !part.is_exact() {
            fields.miss();
        }
        if part.may_hide_its_name(&self.head) {
            fields.doubt();
        }
        let is_multipart = |content_type: &&[u8]| strip_prefix(content_type, "multipart/").is_some();
        let inner = part
            .content_type
            .as_deref()
            .filter(is_multipart)
            .filter(|_| self.depth < MAX_DEPTH && part.file.is_none());
        self.nested = inner.and_then(|inner| Scanner::new(inner, self.depth + 1, start)).map(Box::new);
        // A nested boundary is as arbitrary as the outer one, so it is left out of the hash.
        let boundary = inner.and_then(boundary).unwrap_or_default();
        match memmem::rfind(&self.head, &boundary) {
            Some(at) => fields.note(&[&self.head[..at], &self.head[at + boundary.len()..]].concat()),
            None => fields.note(&self.head),
        }
        self.name = part.name.unwrap_or_default();
        self.kind = part.file.map_or(Kind::Text, |name| Kind::File { name, content_type: part.content_type });
        self.state = State::Content { start };
    }

    fn stop(&mut self, fields: &mut Fields) {
        fields.lose();
        self.state = State::Stopped;
    }
}

/// Counts the occurrences of a byte string in a stream.
#[derive(Clone)]
struct Counter {
    finder: Finder<'static>,
    /// The end of the previous chunk, too short to hold a whole match.
    carry: Vec<u8>,
    count: u64,
}

impl Counter {
    fn new(text: &[u8]) -> Self {
        Self { finder: Finder::new(text).into_owned(), carry: Vec::new(), count: 0 }
    }

    fn feed(&mut self, chunk: &[u8]) {
        let overlap = self.finder.needle().len() - 1;
        self.carry.extend_from_slice(&chunk[..chunk.len().min(overlap)]);
        self.count +=
            (self.finder.find_iter(&self.carry).count() + self.finder.find_iter(chunk).count()) as u64;
        if chunk.len() > overlap {
            self.carry.clear();
            self.carry.extend_from_slice(&chunk[chunk.len() - overlap..]);
        }
        self.carry.drain(..self.carry.len().saturating_sub(overlap));
    }
}

#[derive(Default)]
struct Part {
    name: Option<Vec<u8>>,
    file: Option<Vec<u8>>,
    content_type: Option<Vec<u8>>,
    /// The part has a header or parameter that is repeated, or that a field can't represent.
    has_extras: bool,
}

impl Part {
    fn parse(head: &[u8]) -> Self {
        let mut part = Self::default();
        for line in head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
            if let Some(content_type) = strip_prefix(line, "content-type:") {
                part.has_extras |= part.content_type.replace(content_type.trim_ascii().to_vec()).is_some();
            } else if let Some(disposition) = strip_prefix(line, "content-disposition:") {
                part.has_extras |= strip_prefix(disposition.trim_ascii(), "form-data").is_none();
                for (name, value) in parameters(disposition) {
                    part.has_extras |= match name.as_slice() {
                        b"name" => part.name.replace(value).is_some(),
                        b"filename" => part.file.replace(value).is_some(),
                        _ => true,
                    };
                }
            } else {
                part.has_extras |= !line.is_empty();
            }
        }
        part
    }

    /// Whether an origin could find a method override in headers that are not all understood here.
    fn may_hide_its_name(&self, head: &[u8]) -> bool {
        let head = String::from_utf8_lossy(head).to_ascii_lowercase().replace("filename*", "");
        self.has_extras && ["method", "name*", "=?", "\\"].iter().any(|sign| head.contains(sign))
    }

    /// Whether a field says all that the part's headers do.
    fn is_exact(&self) -> bool {
        !self.has_extras && self.name.is_some() && (self.file.is_some() || self.content_type.is_none())
    }
}

fn boundary(content_type: &[u8]) -> Option<Vec<u8>> {
    parameters(content_type).find(|(name, _)| name == b"boundary").map(|(_, boundary)| boundary)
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
