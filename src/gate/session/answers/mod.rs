//! The latest pages, JSON and texts that a session's sites sent, as they came. They stay in memory,
//! and are parsed only when a write needs them.

mod documents;
mod shown;

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use documents::Reading;
use html5gum::{Token, Tokenizer};
use http::{HeaderMap, header};
use memchr::memmem;
use parking_lot::Mutex;
pub use shown::Document;

use crate::{
    body::{
        budget::{ANSWERS, Share},
        compare::Syntax,
        decompress,
        names::is_token_name,
    },
    model::{Host, Target},
};

/// How many answers each ring keeps. The rings are separate, so that polling for JSON does not push out a
/// page.
const MAX_KEPT: usize = 16;
const MAX_ANSWER_BYTES: usize = 512 << 10;
const MAX_DECODED_BYTES: usize = 4 << 20;
#[rustfmt::skip]
const TEXTS: [&str; 8] = [
    "text/plain", "text/markdown", "text/csv", "text/calendar", "text/vcard", "text/xml", "application/xml",
    "application/yaml",
];

#[derive(Default)]
pub struct Answers([Mutex<VecDeque<Arc<Answer>>>; 3]);

#[derive(Clone, Copy, PartialEq)]
enum Ring {
    Json,
    Pages,
    /// Documents in which no token is sought.
    Others,
}

struct Answer {
    target: Target,
    ring: Ring,
    syntax: Syntax,
    reading: Option<Reading>,
    coding: Option<String>,
    bytes: Vec<u8>,
    /// Whether it came to its end, and all of it was kept.
    is_whole: bool,
    share: Option<Share>,
}

/// Copies an answer's body as it passes, and keeps it when it is dropped.
pub struct Recorder {
    answers: Arc<Answers>,
    answer: Option<Answer>,
}

impl Answers {
    /// `read` is the path and query of a GET that was answered with 200. `None` for an answer of another type.
    pub fn recorder(
        self: &Arc<Self>,
        target: &Target,
        read: Option<&str>,
        headers: &HeaderMap,
    ) -> Option<Recorder> {
        let (ring, syntax) = match headers.get(header::CONTENT_TYPE)?.to_str().ok()?.split(';').next()? {
            "text/html" | "application/xhtml+xml" => (Ring::Pages, Syntax::Html),
            "application/json" => (Ring::Json, Syntax::Json),
            other if read.is_some() && other.ends_with("+json") => (Ring::Others, Syntax::Json),
            other if read.is_some() && TEXTS.contains(&other) => (Ring::Others, Syntax::Text),
            _ => return None,
        };
        let coding = headers.get(header::CONTENT_ENCODING).and_then(|coding| coding.to_str().ok());
        let length =
            headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let answer = Answer {
            target: target.clone(),
            ring,
            syntax,
            reading: read.map(Reading::new),
            coding: coding.map(str::to_owned),
            // A buffer that grows is copied each time.
            bytes: Vec::with_capacity(length.unwrap_or(0).min(MAX_ANSWER_BYTES)),
            is_whole: false,
            share: None,
        };
        Some(Recorder { answers: self.clone(), answer: Some(answer) })
    }

    /// Whether `host` gave this value as a token: in a hidden input of this name, or under a token's name.
    pub fn has_issued(&self, host: &Host, name: &str, value: &str) -> bool {
        let kept =
            [Ring::Json, Ring::Pages].into_iter().flat_map(|ring| self.0[ring as usize].lock().clone());
        let kept: Vec<_> = kept.filter(|it| it.target.host == *host).collect();
        // Each syntax escapes punctuation in its own way, and none escapes letters or digits.
        let run = value
            .split(|symbol: char| !symbol.is_ascii_alphanumeric())
            .max_by_key(|run| run.len())
            .unwrap_or(value);
        kept.iter().any(|answer| {
            let text = &answer.decoded().0;
            memmem::find(text, run.as_bytes()).is_some()
                && ((answer.ring == Ring::Pages && is_hidden_input(text, name, value))
                    || follows_a_token_name(text, value))
        })
    }
}

impl Answer {
    /// Its content, and whether all that was kept could be decompressed.
    fn decoded(&self) -> (Cow<'_, [u8]>, bool) {
        let Some(coding) = &self.coding else { return (Cow::Borrowed(&self.bytes), true) };
        let decoded = decompress::decode(coding, &self.bytes, MAX_DECODED_BYTES).unwrap_or_default();
        (decoded.bytes.into(), decoded.is_whole)
    }
}

impl Recorder {
    /// Notes that the body has come to its end.
    pub fn end(&mut self) {
        if let Some(answer) = &mut self.answer {
            answer.is_whole = answer.bytes.len() < MAX_ANSWER_BYTES;
        }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        if let Some(answer) = &mut self.answer {
            answer.bytes.extend_from_slice(&bytes[..bytes.len().min(MAX_ANSWER_BYTES - answer.bytes.len())]);
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let Some(mut answer) = self.answer.take() else { return };
        let size = answer.bytes.capacity() + answer.reading.as_ref().map_or(0, Reading::size);
        let mut ring = self.answers.0[answer.ring as usize].lock();
        let mut oldest = (ring.len() >= MAX_KEPT).then(|| ring.pop_back()).flatten();
        // All threads contend for the budget, so the evicted answer's share is reused if its size is about
        // right.
        let spare = oldest.as_mut().and_then(Arc::get_mut).and_then(|oldest| oldest.share.take());
        answer.share = spare.filter(|share| (size..=2 * size).contains(&share.bytes()));
        while answer.share.is_none() {
            answer.share = ANSWERS.try_take(size);
            if answer.share.is_none() && ring.pop_back().is_none() {
                return;
            }
        }
        ring.push_front(Arc::new(answer));
        // The oldest is freed with no lock held.
        drop(ring);
    }
}

/// A form that a page repeats with another value each time, as in a list of keys to revoke, holds data there.
fn is_hidden_input(page: &[u8], name: &str, value: &str) -> bool {
    let mut forms = vec![(BTreeSet::new(), None)];
    for token in Tokenizer::new(page).flatten() {
        let Token::StartTag(tag) = token else { continue };
        let attribute = |name: &str| tag.attributes.get(name.as_bytes()).map(|value| value.to_vec());
        if tag.name.as_slice() == b"form" {
            forms.push(Default::default());
        } else if let Some(((names, held), own)) = forms.last_mut().zip(attribute("name")) {
            if own == name.as_bytes()
                && attribute("type").is_some_and(|kind| kind.eq_ignore_ascii_case(b"hidden"))
            {
                *held = attribute("value");
            }
            names.insert(own);
        }
    }
    let mut by_form = HashMap::<_, BTreeSet<_>>::new();
    forms
        .into_iter()
        .filter_map(|(names, held)| Some((names, held?)))
        .for_each(|(names, held)| _ = by_form.entry(names).or_default().insert(held));
    by_form.values().any(|values| values.len() == 1 && values.contains(value.as_bytes()))
}

/// As in `"csrftoken":"…"` of JSON, `nonce = '…'` of a script, or `<meta name="csrf-token" content="…">`.
fn follows_a_token_name(text: &[u8], value: &str) -> bool {
    memmem::find_iter(text, value.trim_end_matches('\\').as_bytes()).any(|at| {
        let before = String::from_utf8_lossy(&text[at.saturating_sub(80)..at]).to_ascii_lowercase();
        let mut words = before
            .split(['"', '\'', ':', '=', ' ', '{', ','])
            .filter(|word| !word.is_empty() && *word != "content");
        words.next_back().is_some_and(|name| is_token_name(name) || name.ends_with("nonce"))
    })
}
