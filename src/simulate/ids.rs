//! Made-up ids: making them, finding them in a request, and putting the real ones in their place.
//!
//! Each id has a core of nine digits: a 9, four digits that are the session's own, and a count. So it fits a
//! 32-bit number, one search finds it in any encoding of text, and other data is unlikely to hold it.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    ops::Range,
    sync::atomic::{
        AtomicUsize,
        Ordering::{Acquire, Release},
    },
};

use memchr::memmem;
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::sample::Shape;
use crate::{
    body::cutter::{Cut, Query},
    model::{Action, Need},
    redact::PATH,
    sys::random,
};

const MAX_IDS: usize = 10_000;
/// The number of digits in an id's core.
pub(super) const CORE: usize = 9;
/// How an escape starts, and how many hex digits follow.
const ESCAPES: [(&str, usize); 3] = [("%", 2), ("%25", 2), ("\\u", 4)];
const MAX_PLACES: usize = 20;
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Ids {
    /// The first five digits of each core. Only the first is a 9, so two matches never overlap.
    start: String,
    issued: RwLock<Vec<Issued>>,
    /// The length of `issued`, for a read to load with no lock.
    count: AtomicUsize,
}

struct Issued {
    text: String,
    write: String,
    real: Option<RealId>,
}

/// An id from a site's own answer. It holds nothing that would need an escape in JSON or a header.
#[derive(Clone, Debug, PartialEq)]
pub struct RealId {
    pub text: String,
    pub is_number: bool,
}

/// The syntax round an id.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    /// A path, a query or a form.
    Url,
    Json,
    Plain,
}

impl Default for Ids {
    fn default() -> Self {
        let own = random::bytes::<4>().map(|byte| char::from(b'0' + byte % 9));
        Self { start: format!("9{}", String::from_iter(own)), issued: RwLock::default(), count: 0.into() }
    }
}

impl RealId {
    pub fn spelled(&self, context: Context) -> Cow<'_, str> {
        if context == Context::Url {
            utf8_percent_encode(&self.text, IN_URL).into()
        } else {
            (&self.text).into()
        }
    }
}

impl Ids {
    /// How many bytes round a piece of a stream must be searched with it.
    pub const OVERLAP: usize = CORE + 6;

    pub fn is_empty(&self) -> bool {
        self.count.load(Acquire) == 0
    }

    /// Makes a new id for the answer to this write. `None` once there are too many.
    pub(super) fn issue(&self, shape: &Shape, write: &str) -> Option<Value> {
        let mut issued = self.issued.write();
        let id =
            (issued.len() < MAX_IDS).then(|| shape.around(&format!("{}{:04}", self.start, issued.len())))?;
        issued.push(Issued { text: super::names::text_of(&id), write: write.into(), real: None });
        self.count.store(issued.len(), Release);
        Some(id)
    }

    /// Where each core starts, with its id's number.
    fn cores<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (usize, usize)> + 'a {
        let count = self.count.load(Acquire);
        memmem::find_iter(bytes, &self.start).filter_map(move |at| {
            let digits = str::from_utf8(bytes.get(at + self.start.len()..at + CORE)?).ok()?;
            let number = digits.parse().ok().filter(|&number| number < count && !digits.starts_with('+'))?;
            let follows_an_escape = ESCAPES.iter().any(|(start, length)| {
                let (before, code) = bytes[..at].split_at(at.saturating_sub(*length));
                before.ends_with(start.as_bytes()) && code.iter().all(u8::is_ascii_hexdigit)
            });
            let is_a_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
            let is_apart =
                !is_a_digit(bytes.get(at + CORE)) && (follows_an_escape || !is_a_digit(bytes[..at].last()));
            is_apart.then_some((at, number))
        })
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        !self.is_empty() && self.cores(bytes).next().is_some()
    }

    /// The ids in some bytes, as they were given.
    pub fn found_in(&self, bytes: &[u8]) -> Vec<String> {
        let numbers: BTreeSet<_> = self.cores(bytes).map(|(_, number)| number).collect();
        let issued = self.issued.read();
        numbers.into_iter().map(|number| issued[number].text.clone()).collect()
    }

    pub fn is_in_url(&self, action: &Action) -> bool {
        self.is_in(action.url().as_bytes())
    }

    /// The ids that a write holds, with their places. `in_body` are those that a search of all of its body found.
    pub fn needs(&self, action: &Action, cut: &Cut, in_body: &BTreeSet<String>) -> Vec<Need> {
        if self.is_empty() {
            return Vec::new();
        }
        let (query, headers) = (Query::of(action.query), crate::body::headers::meaningful(action.headers));
        let fields = query.fields.iter().chain(&cut.fields);
        let named = fields.flat_map(|field| [&field.name, &field.value].map(|part| (&*field.name, &**part)));
        let places = [(PATH.as_bytes(), action.path.as_bytes())].into_iter().chain(named);
        let places = places.chain(headers.iter().map(|(name, value)| (name.as_bytes(), &**value)));
        let unlisted = [action.query.unwrap_or_default().as_bytes(), &cut.head];
        let unlisted = unlisted.into_iter().chain(in_body.iter().map(String::as_bytes));
        let mut found = std::collections::BTreeMap::<usize, Vec<String>>::new();
        for (name, bytes) in places {
            for (_, number) in self.cores(bytes) {
                let (places, name) = (found.entry(number).or_default(), String::from_utf8_lossy(name).into());
                places.extend((places.len() < MAX_PLACES && !places.contains(&name)).then_some(name));
            }
        }
        unlisted
            .flat_map(|bytes| self.cores(bytes))
            .for_each(|(_, number)| _ = found.entry(number).or_default());
        let issued = self.issued.read();
        let need = |(number, places): (usize, _)| Need {
            id: issued[number].text.clone(),
            from: issued[number].write.clone(),
            places,
        };
        found.into_iter().map(need).collect()
    }

    pub fn note_real(&self, id: &str, real: RealId) {
        if let Some((_, number)) = self.cores(id.as_bytes()).next() {
            self.issued.write()[number].real = Some(real);
        }
    }

    pub fn real(&self, id: &str) -> Option<RealId> {
        let (_, number) = self.cores(id.as_bytes()).next()?;
        self.issued.read()[number].real.clone()
    }

    /// Whether each id in the bytes is whole, so that it can be replaced.
    pub fn are_whole(&self, bytes: &[u8]) -> bool {
        let issued = self.issued.read();
        self.cores(bytes).all(|(at, number)| self.whole(&issued[number].text, bytes, at).is_some())
    }

    /// The bytes with real ids in place of made-up ones. `None` if one is not known, or not whole.
    pub fn replace(&self, bytes: &[u8], context: Context) -> Option<Vec<u8>> {
        let (issued, mut replaced) = (self.issued.read(), Vec::with_capacity(bytes.len()));
        let (mut copied, mut in_string, mut is_escaped) = (0, false, false);
        for (at, number) in self.cores(bytes) {
            let (place, is_encoded) = self.whole(&issued[number].text, bytes, at)?;
            let (real, before) = (issued[number].real.as_ref()?, bytes.get(copied..place.start)?);
            for &byte in before {
                in_string ^= byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
            }
            let quote = if context == Context::Json && !in_string && !real.is_number { "\"" } else { "" };
            let text = real.spelled(if is_encoded { Context::Url } else { context });
            replaced.extend([before, quote.as_bytes(), text.as_bytes(), quote.as_bytes()].concat());
            copied = place.end;
        }
        replaced.extend(&bytes[copied..]);
        Some(replaced)
    }

    /// Where the id stands whose core starts at `at`, and whether it is percent-encoded there.
    fn whole(&self, id: &str, bytes: &[u8], at: usize) -> Option<(Range<usize>, bool)> {
        let place_of = |spelled: &str| {
            let start = at.checked_sub(spelled.rfind(&self.start)?)?;
            let place = start..start + spelled.len();
            bytes.get(place.clone())?.eq_ignore_ascii_case(spelled.as_bytes()).then_some(place)
        };
        let encoded = || place_of(&utf8_percent_encode(id, IN_URL).to_string());
        place_of(id).map(|place| (place, false)).or_else(|| Some((encoded()?, true)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn one(sample: Value, real: &str) -> (Ids, String) {
        let ids = Ids::default();
        let id = crate::simulate::names::text_of(&ids.issue(&Shape::like(&sample), "w").unwrap());
        ids.note_real(&id, RealId { text: real.into(), is_number: real.parse::<u64>().is_ok() });
        (ids, id)
    }

    #[test]
    fn an_id_is_found_behind_any_escape_and_not_in_a_longer_number() {
        let (ids, id) = one(json!(1), "41");
        for text in ["#", "/orders/#/lines", "a%2F#", "%2522#", r"\u0022#", "order-#.pdf"] {
            assert!(ids.is_in(text.replace('#', &id).as_bytes()), "{text}");
        }
        for text in ["1#", "#0", r"\u; a1#", ""] {
            assert!(!ids.is_in(text.replace('#', &id).as_bytes()), "{text}");
        }
    }

    #[test]
    fn a_real_id_stays_one_value() {
        for (sample, real, context, before, after) in [
            (json!(1), "41", Context::Json, r##"{"a":#,"b":"#"}"##, r#"{"a":41,"b":"41"}"#),
            (json!(1), "a,b", Context::Json, r#"["\"",#,"\\",#]"#, r#"["\"","a,b","\\","a,b"]"#),
            (json!(1), "a/b&c", Context::Url, "/x/#?y=#", "/x/a%2Fb%26c?y=a%2Fb%26c"),
            (json!("ord_8Hk2mQ9xLp4Z"), "ord_1", Context::Plain, "#.", "ord_1."),
        ] {
            let (ids, id) = one(sample, real);
            assert_eq!(ids.replace(before.replace('#', &id).as_bytes(), context).unwrap(), after.as_bytes());
        }
    }

    #[test]
    fn an_id_that_the_client_has_cut_is_found_and_not_replaced() {
        let (ids, id) = one(json!("88274fc0-0e53-412a-9b48-ea7d3a8303f0"), "x");
        let cut = id.replace('-', "");
        assert!(ids.is_in(cut.as_bytes()) && !ids.are_whole(cut.as_bytes()));
        assert_eq!(ids.replace(cut.as_bytes(), Context::Plain), None);
        assert!(ids.are_whole(id.to_uppercase().as_bytes()));
    }
}
