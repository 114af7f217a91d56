//! All that is secret in one request, and the means to hide it.

use std::{collections::BTreeSet, ops::Range, sync::Arc, time::Instant};

use super::{
    MASK, Masker,
    fields::Named,
    layers::layers,
    names::is_password_name,
    pairs,
    typed::Passwords,
    values::{SPELLED, Values},
};
use crate::body::names::segments;

/// A value from a request that is shorter than this is masked only where it stands.
const MIN_LEARNT: usize = 8;
const MIN_PASSWORD: usize = 6;
/// Of a longer value, only the start is sought elsewhere.
const MAX_LEARNT: usize = 2048;
/// Bounds the searcher's memory. Past it, everything is masked.
const BUDGET: usize = 128 * 1024;

/// Collects the values that the request's own names mark as secret.
pub(super) struct Learner<'a> {
    pub masker: &'a Masker,
    values: BTreeSet<Vec<u8>>,
    size: usize,
    /// GraphQL variables that are passed to a secret argument, as in `password: $p`.
    variables: BTreeSet<String>,
}

pub(super) struct Secrets<'a> {
    pub masker: &'a Masker,
    learnt: Values,
    pub typed: Arc<Passwords>,
}

impl<'a> Learner<'a> {
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, values: BTreeSet::new(), size: 0, variables: BTreeSet::new() }
    }

    /// Learns the value of a secret name.
    pub fn value(&mut self, name: &str, value: &[u8]) {
        let value = &value[..value.len().min(MAX_LEARNT)];
        // Placeholders such as `undefined` are not secrets, and the value `password` would mask its own name.
        let blank = value == b"undefined" || value.eq_ignore_ascii_case(name.as_bytes());
        let length = value.trim_ascii().len();
        if (length >= MIN_LEARNT || length >= MIN_PASSWORD && is_password_name(name))
            && !blank
            && self.size <= BUDGET
            && self.values.insert(value.to_vec())
        {
            self.size += value.len();
        }
    }

    /// Learns the values of the secret pairs in a text.
    pub fn pairs(&mut self, text: &[u8]) {
        for layer in layers(text) {
            for range in pairs::find(&layer.bytes, &self.masker.names) {
                match &layer.bytes[range] {
                    [b'$', rest @ ..] => {
                        let name =
                            rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_');
                        self.variables.insert(name.map(|&byte| char::from(byte)).collect());
                    }
                    value => self.value("", value),
                }
            }
        }
    }

    /// Whether the field is such a variable, or holds one as JSON text, as in a form or a query string.
    pub fn is_secret_variable(&self, name: &str, value: &[u8]) -> bool {
        let mut steps = segments(name).skip_while(|&step| step != "variables");
        match (steps.next(), steps.next()) {
            (Some(_), Some(variable)) => self.variables.contains(variable),
            (Some(_), None) => {
                String::from_utf8_lossy(value).split('"').any(|key| self.variables.contains(key))
            }
            _ => false,
        }
    }

    pub fn finish(self) -> Secrets<'a> {
        let each = || self.values.iter().map(Vec::as_slice);
        let learnt = match self.size {
            1..=SPELLED if let Some(index) = self.masker.recent.index(each()) => Values::Indexed(index),
            size if size > BUDGET => Values::All,
            _ => Values::new(each()),
        };
        Secrets { masker: self.masker, learnt, typed: self.masker.typed.passwords(Instant::now()) }
    }
}

impl Secrets<'_> {
    /// Whether the whole value of a field is a secret.
    pub fn covers(&self, field: &Named<'_>) -> bool {
        field.secret || self.typed.is_field(field.raw)
    }

    /// The byte ranges of known secret values.
    pub fn known(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let searchers = [&self.masker.values, &self.learnt, &self.typed.anywhere];
        if !searchers.iter().all(|values| values.is_empty()) {
            for layer in layers(text).map(|layer| layer.folded()) {
                searchers.iter().for_each(|values| values.find(&layer, &mut found));
            }
        }
        self.typed.find(text, &mut found);
        found
    }

    /// The byte ranges of the values of secret names.
    pub fn paired(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for layer in layers(text) {
            found
                .extend(pairs::find(&layer.bytes, &self.masker.names).into_iter().map(|at| layer.locate(at)));
        }
        found
    }

    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = self.known(text);
        found.extend(self.paired(text));
        found
    }

    pub fn mask(&self, text: &[u8]) -> String {
        hide(text, self.find(text), text.len())
    }
}

/// The text up to `limit`, with a mask for each run of secrets.
pub(super) fn hide(text: &[u8], secrets: Vec<Range<usize>>, limit: usize) -> String {
    String::from_utf8_lossy(&splice(text, secrets.into_iter().map(|at| (at, MASK)).collect(), limit))
        .into_owned()
}

/// The text up to `limit`, with ranges replaced. Where they overlap, the first stands for them all.
pub(super) fn splice(text: &[u8], mut edits: Vec<(Range<usize>, &str)>, limit: usize) -> Vec<u8> {
    let mut limit = limit.min(text.len());
    // A character is not cut in two.
    for _ in 0..3 {
        if limit > 0 && text.get(limit).is_some_and(|byte| byte & 0xC0 == 0x80) {
            limit -= 1;
        }
    }
    edits.retain(|(range, _)| !range.is_empty() && range.start < limit);
    edits.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
    let (mut out, mut at) = (Vec::with_capacity(limit), 0);
    for (range, replacement) in edits {
        if range.start > at || at == 0 {
            out.extend(&text[at..range.start]);
            out.extend(replacement.bytes());
        }
        at = at.max(range.end);
    }
    out.extend(text.get(at..limit).unwrap_or_default());
    out
}

pub(super) fn shift(ranges: Vec<Range<usize>>, by: usize) -> impl Iterator<Item = Range<usize>> {
    ranges.into_iter().map(move |range| range.start + by..range.end + by)
}
