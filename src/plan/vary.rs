//! What may differ between a commit point and the write that is taken for it.

use std::collections::HashMap;

use super::{allocated::is_from_a_new_page, parts::differing_parts};
use crate::{
    body::{
        cutter::RawField,
        names::{is_cache_buster, is_timestamp, is_token, is_token_name, squash, was_token_name},
    },
    model::{
        Field, MASK, Pattern, Write,
        pattern::{looks_random, seconds_of},
    },
    redact::{PATH, Shape},
};

/// How far, in seconds, a timestamp may be from now, or from where the planned one would be now.
const NEAR: u64 = 15 * 60;

/// Which id stands for which planned one. No two planned ids share one.
#[derive(Default)]
pub(super) struct Bindings {
    actual_of: HashMap<String, String>,
    planned_of: HashMap<String, String>,
}

impl Bindings {
    pub fn extend(&mut self, other: Self) {
        self.actual_of.extend(other.actual_of);
        self.planned_of.extend(other.planned_of);
    }

    fn allows(&self, planned: &str, actual: &str) -> bool {
        self.actual_of.get(planned).is_none_or(|bound| bound == actual)
            && self.planned_of.get(actual).is_none_or(|bound| bound == planned)
    }
}

/// All that may vary in one point.
pub(super) struct Variation<'a> {
    point: &'a Write,
    /// What the rules of the committing session add.
    rules: Option<&'a Shape>,
    /// The values that may be replaced wherever they stand, each with whether it is a token.
    values: Vec<(&'a str, bool)>,
}

impl<'a> Variation<'a> {
    pub fn of(point: &'a Write, rules: Option<&'a Shape>) -> Self {
        let shown = &point.request;
        let mut variation =
            Self { point, rules, values: shown.vary_values.iter().map(|value| (&**value, false)).collect() };
        for field in shown.query.iter().chain(&shown.body.fields) {
            if field.digest.is_none() && variation.is_named(&field.name) && looks_random(&field.value) {
                variation.values.push((&field.value, variation.is_a_token(field)));
            }
        }
        variation.values.retain(|(value, _)| !value.is_empty());
        variation
    }

    pub fn is_named(&self, name: &str) -> bool {
        // A point with no identity is in an older format, whose looser list of names would let real data
        // vary.
        let is_disowned = || {
            let shown = &self.point.request;
            let is_still_guessed = |field: &Field| {
                field.name == name && (self.is_a_token(field) || is_cache_buster(name, &field.value))
            };
            let was_guessed = was_token_name(name) || ["cb", "rnd", "rand"].contains(&&*squash(name));
            self.point.identity.is_none()
                && was_guessed
                && !shown.query.iter().chain(&shown.body.fields).any(is_still_guessed)
        };
        self.rules.is_some_and(|rules| rules.lets_vary(name))
            || (self.point.request.vary.iter().any(|own| own == name) && !is_disowned())
    }

    pub fn stands_in(&self, text: &str) -> bool {
        self.next_value(text).is_some()
    }

    pub fn may_change_path(&self, path: &str) -> bool {
        self.is_named(PATH) || self.stands_in(path) || self.is_linked(path)
    }

    /// Whether a made-up id may stand in the text. Each ends in nine digits, which no encoding changes.
    pub fn is_linked(&self, text: &str) -> bool {
        self.point
            .needs
            .iter()
            .any(|need| need.id.get(need.id.len().saturating_sub(9)..).is_some_and(|end| text.contains(end)))
    }

    fn is_a_token(&self, field: &Field) -> bool {
        let is_guessed = match field.masked {
            true => !field.literal && (is_token_name(&field.name) || field.name.ends_with("[_token]")),
            false => !field.literal && is_token(&field.name, &field.value),
        };
        is_guessed || self.point.request.issued.contains(&field.name)
    }

    /// The first place at which a value that varies stands as a whole word.
    fn next_value(&self, text: &str) -> Option<(usize, &'a str, bool)> {
        let bytes = text.as_bytes();
        let is_apart = |at: usize| bytes.get(at).is_none_or(|byte| !byte.is_ascii_alphanumeric());
        let starts_a_word = |at: usize| at == 0 || is_apart(at - 1) || (at >= 3 && bytes[at - 3] == b'%');
        let places = self.values.iter().filter_map(|&(value, is_token)| {
            let (at, _) =
                text.match_indices(value).find(|(at, _)| starts_a_word(*at) && is_apart(at + value.len()))?;
            Some((at, value, is_token))
        });
        places.min_by_key(|(at, value, _)| (*at, std::cmp::Reverse(value.len())))
    }
}

/// Matches the parts of one write with those of one point.
pub(super) struct Matcher<'a> {
    pub variation: Variation<'a>,
    actual: &'a Write,
    /// What earlier writes of the session have bound, and what this one would.
    earlier: &'a Bindings,
    pub bindings: Bindings,
}

impl<'a> Matcher<'a> {
    pub fn new(variation: Variation<'a>, actual: &'a Write, earlier: &'a Bindings) -> Self {
        Self { variation, actual, earlier, bindings: Bindings::default() }
    }

    /// Whether `actual` is the planned text, with each value that varies replaced by one of its form.
    pub fn text(&mut self, mut planned: &str, mut actual: &str) -> bool {
        while let Some((at, value, is_token)) = self.variation.next_value(planned) {
            let Some(rest) = actual.strip_prefix(&planned[..at]) else { return false };
            planned = &planned[at + value.len()..];
            // A replacement brings no syntax of its own, or it could reach into the text round it.
            let is_plain = |byte: u8| {
                byte.is_ascii_alphanumeric()
                    || value.as_bytes().contains(&byte)
                    || (value.len() >= 16 && b"-_".contains(&byte))
            };
            let longest = rest.bytes().take_while(|&byte| is_plain(byte)).count();
            let is_followed = |length: &usize| rest.as_bytes().get(*length) == planned.as_bytes().first();
            let lengths = [value.len().min(longest)].into_iter().chain((0..=longest).rev());
            let Some((new, after)) =
                lengths.into_iter().find(is_followed).and_then(|length| rest.split_at_checked(length))
            else {
                return false;
            };
            if !self.replace(value, new, is_token) {
                return false;
            }
            actual = after;
        }
        planned == actual
    }

    /// Matches the value of a name that may vary. In a document or a path, only the generated parts may
    /// differ.
    pub fn named_text(&mut self, planned: &str, actual: &str) -> bool {
        match Pattern::of(planned) {
            Pattern::Text | Pattern::Token(_) if is_a_document(planned) => differing_parts(planned, actual)
                .is_some_and(|parts| parts.into_iter().all(|(old, new)| self.replace(old, new, false))),
            Pattern::Token(_) if !looks_random(planned) => {
                !matches!(Pattern::of(actual), Pattern::Empty | Pattern::Text)
            }
            Pattern::Number => Pattern::Number.admits(actual),
            Pattern::Text => true,
            _ => self.replace(planned, actual, false),
        }
    }

    /// Whether `raw` may stand for a planned field that it is not equal to. `shown` is how it is shown.
    pub fn field(&mut self, planned: &Field, raw: &RawField, shown: &Field) -> bool {
        let (name, value) = (String::from_utf8_lossy(&raw.name), String::from_utf8_lossy(&raw.value));
        let is_named = self.variation.is_named(&planned.name);
        if is_named && planned.value.is_empty() && is_timestamp(&planned.name) {
            return value.is_empty() && is_timestamp(&name);
        }
        if planned.literal != shown.literal
            || planned.file.is_some() != shown.file.is_some()
            || !self.text(&planned.name, &name)
        {
            return false;
        }
        let pattern = planned.pattern.or((planned.digest.is_none()).then(|| Pattern::of(&planned.value)));
        match (&planned.digest, raw.as_text()) {
            _ if is_named && self.variation.is_a_token(planned) => {
                let is_issued = self.actual.request.issued.contains(&shown.name);
                (raw.is_token() || is_issued) && pattern.is_none_or(|pattern| pattern.admits(&value))
            }
            (None, Some(_)) if is_named && is_cache_buster(&planned.name, &planned.value) => {
                is_cache_buster(&name, &value)
            }
            (None, Some(_)) if is_named => self.named_text(&planned.value, &value),
            (None, Some(_)) => self.text(&planned.value, &value),
            (None, None) => false,
            (Some(digest), _) if is_named && !is_a_document(&planned.value) => match pattern {
                Some(Pattern::Time) => self.is_near(None, &value),
                Some(pattern) => pattern.admits(&value) && self.bind(digest, &value),
                None => true,
            },
            (Some(_), _) => differs_in_tokens_alone(planned, shown),
        }
    }

    fn replace(&mut self, planned: &str, actual: &str, is_token: bool) -> bool {
        match Pattern::of(planned) {
            Pattern::Time => {
                planned == actual
                    || (planned.len().abs_diff(actual.len()) <= 2 || planned.contains('.'))
                        && self.is_near(seconds_of(planned), actual)
            }
            // A number that a site hands out must be a later one, and come from a page for a new thing.
            Pattern::Number
                if planned.parse::<u64>().is_ok()
                    && self.variation.point.request.vary_values.iter().any(|it| it == planned) =>
            {
                let is_later = actual.parse::<u64>().ok() >= planned.parse().ok();
                let is_known =
                    self.earlier.actual_of.contains_key(planned) || is_from_a_new_page(self.actual);
                is_later && is_known && self.bind(planned, actual)
            }
            pattern => pattern.admits(actual) && (is_token || self.bind(planned, actual)),
        }
    }

    fn is_near(&self, planned: Option<i64>, actual: &str) -> bool {
        let Some((actual, now)) = seconds_of(actual).zip(seconds_of(&self.actual.time)) else { return false };
        let shifted =
            planned.zip(seconds_of(&self.variation.point.time)).map(|(planned, then)| planned - then + now);
        [Some(now), shifted].into_iter().flatten().any(|expected| actual.abs_diff(expected) <= NEAR)
    }

    fn bind(&mut self, planned: &str, actual: &str) -> bool {
        let is_free = self.earlier.allows(planned, actual) && self.bindings.allows(planned, actual);
        if is_free {
            self.bindings.actual_of.insert(planned.into(), actual.into());
            self.bindings.planned_of.insert(actual.into(), planned.into());
        }
        is_free
    }
}

/// Whether it may hold generated parts among real data, as JSON, HTML, a URL or a sentence with a time does.
fn is_a_document(value: &str) -> bool {
    let is_telling = |symbol: char| symbol.is_ascii_digit() || "{[<=/".contains(symbol);
    value.starts_with('/') || (Pattern::of(value) == Pattern::Text && value.contains(is_telling))
}

/// Whether two values are shown the same, and all that is masked in them is a token, as in the URL
/// to go back to that a form carries.
pub(super) fn differs_in_tokens_alone(a: &Field, b: &Field) -> bool {
    let follows_a_token_name = |(at, _): (usize, &str)| {
        let before = a.value[..at].trim_end_matches("%3D").trim_end_matches(['=', ':', '"', ' ']);
        is_token_name(before.rsplit(['&', '?', ';', '"']).next().unwrap_or_default())
    };
    let is_whole_text = |field: &Field| {
        field.masked && !field.cut && field.file.is_none() && !field.value.contains('\u{fffd}')
    };
    is_whole_text(a)
        && is_whole_text(b)
        && a.value == b.value
        && a.value.match_indices(MASK).all(follows_a_token_name)
}
