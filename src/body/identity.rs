//! A write's identity, computed from the raw request before any masking.
//!
//! An identity answers two questions, which treat doubt in opposite ways. Anything that may be a repeat must
//! count as one, so the `repeat` hash ignores much. Only the very same write may use an approval, so the
//! `exact` hash ignores little.

use http::header;

use super::{
    cutter::{Cut, Format, Kind, Query, RawField},
    headers,
    names::{self, is_cache_buster},
    overrides::is_override_header,
};
use crate::model::{Action, BodyStart, DECISIVE_HEADERS, Identity};

/// Any change to what is hashed needs a new context here, so that old hashes are not compared with new.
const CONTEXT: &str = "writegate identity, ledger format 3";
/// How much of a body's start is compared when one of two bodies is not known whole.
const START_BYTES: usize = 4096;
/// A body that breaks off may do so inside a name or an escape, which then reads differently.
const UNSURE_BYTES: usize = 16;
/// How far the lengths of a write and its retry may differ, by their tokens and boundaries.
const LENGTH_SLACK: u64 = 4096;

#[derive(Clone)]
pub struct IdentityKey {
    key: [u8; 32],
    id: String,
}

/// A write that has just arrived, with what it takes to compare it with one that is on record.
#[derive(Clone)]
pub struct Probe {
    pub identity: Identity,
    key: IdentityKey,
    length: Option<u64>,
    raw_start: Vec<u8>,
    fields_start: Vec<u8>,
}

impl IdentityKey {
    pub fn new(home_key: &[u8; 32]) -> Self {
        let key = blake3::derive_key(CONTEXT, home_key);
        Self { key, id: hex::encode(&blake3::keyed_hash(&key, b"id").as_bytes()[..4]) }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// [`Identity::head`], which needs no body.
    pub fn head(&self, action: &Action) -> String {
        self.head_with(action, &Query::of(action.query), Question::Repeat).finish()
    }

    pub fn probe(&self, action: &Action, cut: &Cut) -> Probe {
        let query = Query::of(action.query);
        let head = self.head_with(action, &query, Question::Repeat);
        // The raw bytes of a multipart body hold its boundary, so they would hide a repeat.
        let can_tell_a_repeat = cut.complete && (cut.unlisted.is_some() || cut.format != Format::Multipart);
        let declared = || action.header(header::CONTENT_LENGTH.as_str())?.parse().ok();
        let mut probe = Probe {
            identity: Identity {
                key: self.id.clone(),
                head: head.finish(),
                repeat: can_tell_a_repeat.then(|| head.clone().body(cut, Question::Repeat).finish()),
                exact: cut.complete.then(|| {
                    self.head_with(action, &query, Question::Exact).body(cut, Question::Exact).finish()
                }),
                unlisted: cut.unlisted.filter(|_| cut.fields_cut).map(|hash| self.hash("unlisted", &hash)),
                start: None,
            },
            key: self.clone(),
            length: if cut.complete { Some(cut.size) } else { declared() },
            raw_start: cut.head[..cut.head.len().min(START_BYTES)].to_vec(),
            fields_start: if may_change_format(action, cut) { Vec::new() } else { fields_start(cut) },
        };
        if !can_tell_a_repeat {
            let of_fields = !matches!(cut.format, Format::Unknown | Format::Compressed);
            let start = probe.start(of_fields);
            let hash = self.hash("start", start);
            probe.identity.start =
                Some(BodyStart { length: probe.length, of_fields, bytes: start.len(), hash });
        }
        probe
    }

    fn head_with(&self, action: &Action, query: &Query, question: Question) -> Hash {
        let mut hash = self.begin(if question == Question::Repeat { "repeat" } else { "exact" });
        hash.add(action.method).add(action.origin()).add(action.path);
        let is_decisive = |name: &str| DECISIVE_HEADERS.contains(&name) || is_override_header(name);
        for (name, value) in headers::meaningful(action.headers) {
            match question {
                Question::Exact => hash.add(name).add(value),
                Question::Repeat if name == "content-type" => {
                    hash.add(value.split(|&byte| byte == b';').next().unwrap_or_default())
                }
                Question::Repeat if is_decisive(name) => hash.add(name).add(value),
                Question::Repeat => continue,
            };
        }
        let text = String::from_utf8_lossy;
        hash.fields(
            query.fields.iter().filter(|field| !is_cache_buster(&text(&field.name), &text(&field.value))),
            question,
        );
        if !query.is_whole {
            hash.add(
                query.unlisted.as_ref().map_or(action.query.unwrap_or_default().as_bytes(), |hash| hash),
            );
        }
        hash
    }

    fn hash(&self, purpose: &str, bytes: &[u8]) -> String {
        self.begin(purpose).add(bytes).finish()
    }

    fn begin(&self, purpose: &str) -> Hash {
        let mut hash = Hash(blake3::Hasher::new_keyed(&self.key));
        hash.add(purpose);
        hash
    }
}

impl Probe {
    /// Whether this may be a retry of `earlier`, a write of `size` bytes under the same key.
    pub fn may_repeat(&self, earlier: &Identity, size: u64) -> bool {
        let lengths_differ =
            |length: Option<u64>, slack| self.length.zip(length).is_some_and(|(a, b)| a.abs_diff(b) > slack);
        earlier.head == self.identity.head
            && match (&earlier.start, &self.identity.repeat) {
                (None, Some(repeat)) => earlier.repeat.as_ref() == Some(repeat),
                (None, None) => !lengths_differ(Some(size), LENGTH_SLACK),
                (Some(start), _) => {
                    let starts_differ = match self.start(start.of_fields).get(..start.bytes) {
                        Some(own) => self.key.hash("start", own) != start.hash,
                        None => self.identity.repeat.is_some(),
                    };
                    !starts_differ
                        && !lengths_differ(start.length, if start.of_fields { LENGTH_SLACK } else { 0 })
                }
            }
    }

    fn start(&self, of_fields: bool) -> &[u8] {
        if of_fields { &self.fields_start } else { &self.raw_start }
    }
}

/// Under a form's content type, only its end shows whether a body that starts as JSON is JSON or a form.
fn may_change_format(action: &Action, cut: &Cut) -> bool {
    let content_type =
        action.headers.get(header::CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
    !cut.complete
        && content_type.is_some_and(|it| it.starts_with(b"application/x-www-form-urlencoded"))
        // 0xef begins a byte order mark.
        && matches!(cut.head.trim_ascii_start(), [b'[' | 0xef, ..])
}

/// The first fields, without their syntax and tokens. The result for a body that broke off is a prefix of the
/// result for the whole body.
fn fields_start(cut: &Cut) -> Vec<u8> {
    let is_short = |last: &&RawField| !cut.complete && last.value.len() < UNSURE_BYTES;
    let sure = cut.fields.len() - usize::from(cut.fields.last().filter(is_short).is_some());
    let mut start = Vec::new();
    for field in cut.fields[..sure].iter().filter(|field| !may_be_new_in_a_retry(field)) {
        let file = if let Kind::File { name, .. } = &field.kind { &name[..] } else { &[] };
        start.extend([&field.name[..], file, &field.value].join(&0));
        if start.len() > START_BYTES + UNSURE_BYTES {
            break;
        }
    }
    start.truncate(start.len().saturating_sub(if cut.complete { 0 } else { UNSURE_BYTES }).min(START_BYTES));
    start
}

/// It goes by the name alone, so that a value which broke off counts as its whole would.
fn may_be_new_in_a_retry(field: &RawField) -> bool {
    let name = String::from_utf8_lossy(&field.name);
    let is_named =
        names::is_token_name(&name) || names::was_token_name(&name) || ["token", "nonce"].contains(&&*name);
    is_named && !matches!(field.kind, Kind::File { .. })
}

#[derive(Clone, Copy, PartialEq)]
enum Question {
    Exact,
    /// A client that builds its retry anew may put the keys of a map in another order.
    Repeat,
}

#[derive(Clone)]
struct Hash(blake3::Hasher);

impl Hash {
    /// Each part is framed by its length, so that no two lists of parts give the same input.
    fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&(part.as_ref().len() as u64).to_le_bytes()).update(part.as_ref());
        self
    }

    fn fields<'a>(&mut self, fields: impl Iterator<Item = &'a RawField>, question: Question) -> &mut Self {
        let mut fields: Vec<_> =
            fields.filter(|field| question == Question::Exact || !may_be_new_in_a_retry(field)).collect();
        if question == Question::Repeat {
            fields.sort_by_key(|field| &field.name);
        }
        self.add(fields.len().to_string());
        for field in fields {
            self.add(&field.name).add(if field.is_token() { [0; 32] } else { field.hash() });
            match &field.kind {
                Kind::Text => self.add("text"),
                Kind::Literal => self.add("literal"),
                Kind::File { name, content_type } => {
                    self.add("file").add(name).add(content_type.as_deref().unwrap_or_default())
                }
            };
        }
        self
    }

    fn body(&mut self, cut: &Cut, question: Question) -> &mut Self {
        match cut.unlisted {
            _ if cut.size == 0 => self,
            Some(unlisted) if cut.fields_cut => {
                self.add("cut").fields(cut.fields.iter(), question).add(unlisted)
            }
            Some(_) => self.add("fields").fields(cut.fields.iter(), question),
            None => self.add("bytes").add(cut.sha256),
        }
    }

    fn finish(&self) -> String {
        hex::encode(&self.0.finalize().as_bytes()[..16])
    }
}
