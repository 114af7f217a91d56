//! Compares a raw request with a commit point, so that how it would be masked today plays no part.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use super::{
    links::Links,
    long,
    parts::differing_parts,
    vary::{Bindings, Matcher, Variation},
};
use crate::{
    body::{
        cutter::{Cut, FIELD_LIMIT, Query, RawField},
        headers,
    },
    model::{Action, Field, MASK, Write},
    redact::{Masker, PATH, Shape},
    simulate::{Context, RealId},
};

const MAX_DIFFERENCES: usize = 20;
/// How many characters of a value a difference quotes.
const SHOWN: usize = 80;

const REHEARSE: &str = "If that is meant, approve this write, or rehearse again.";
const LEARN: &str = "If it is new in each run, rehearse once more and run `writegate plan learn`, or name it in a [[vary]] rule.";
const KEEP_FORM: &str = "It may vary, but only to a value of the same form: a time must be near now, and an id must be the same wherever it appears. If this is meant, approve it.";
const UNLINKED: &str = "Check that the id in this write is the right one, and approve it.";
const SIGN_IN: &str = "Sign in as the plan's user, or rehearse again as this one.";

/// A write that has arrived: as it was sent, and as it is shown.
pub struct Actual<'a> {
    pub action: Action<'a>,
    pub query: &'a Query,
    pub cut: &'a Cut,
    pub write: &'a Write,
    pub shape: &'a Shape,
    pub masker: &'a Masker,
}

pub(super) struct Comparison {
    /// Each difference in words, with advice on what to do about it.
    pub differences: Vec<(String, &'static str)>,
    pub bindings: Bindings,
}

impl Comparison {
    pub fn with_nothing() -> Self {
        Self {
            differences: vec![("the plan has nothing like it".into(), REHEARSE)],
            bindings: Bindings::default(),
        }
    }

    pub fn of(actual: &Actual, point: &Write, earlier: &Bindings, real: &HashMap<String, RealId>) -> Self {
        let matcher = Matcher::new(Variation::of(point, Some(actual.shape)), actual.write, earlier);
        let links = Links { needs: &point.needs, real };
        let unmet = links.unmet().map(|need| {
            (
                format!(
                    "it needs the real id for {}, which the site has not given in its answer to {}",
                    need.id, need.from
                ),
                UNLINKED,
            )
        });
        let mut comparer = Comparer { actual, point, matcher, links, found: unmet.collect() };
        if point.request.body.complete && actual.cut.complete {
            comparer.user();
            comparer.url();
            comparer.headers();
            comparer.body();
        } else {
            comparer.found.push((
                "it can't be compared, because its body or the plan's is incomplete".into(),
                REHEARSE,
            ));
        }
        comparer.found.truncate(MAX_DIFFERENCES);
        Self { differences: comparer.found, bindings: comparer.matcher.bindings }
    }
}

struct Comparer<'a> {
    actual: &'a Actual<'a>,
    point: &'a Write,
    matcher: Matcher<'a>,
    links: Links<'a>,
    found: Vec<(String, &'static str)>,
}

impl Comparer<'_> {
    fn user(&mut self) {
        let (planned, actual) = (&self.point.user, &self.actual.write.user);
        // A plan from before users were recorded is bound to none.
        if self.point.identity.is_some()
            && planned.as_ref().map(|user| &user.digest) != actual.as_ref().map(|user| &user.digest)
        {
            let [planned, actual] = [planned, actual].map(|user| user.as_ref().map(ToString::to_string));
            self.found.push((difference("the user", planned, actual), SIGN_IN));
        }
    }

    fn url(&mut self) {
        let (planned, shown, action) =
            (&*self.point.request, &*self.actual.write.request, &self.actual.action);
        if planned.method != action.method {
            self.differs("method", "", Some(&planned.method), Some(&shown.method));
        }
        let path = self.links.text(planned.path(), Context::Url);
        let is_same_path = match &planned.path_digest {
            Some(digest) => *digest == self.actual.masker.path_digest(action.path),
            None if self.matcher.variation.is_named(PATH) && matches!(path, Cow::Borrowed(_)) => {
                self.matcher.named_text(&path, action.path)
            }
            None => self.matcher.text(&path, action.path),
        };
        if !is_same_path || ![&*action.origin(), shown.origin()].contains(&planned.origin()) {
            self.differs("URL", PATH, Some(&format!("{}{path}", planned.origin())), Some(shown.bare_url()));
        }
        // A nameless field at the end of a long query stands for the rest of it.
        let (listed, rest) = planned.query.split_at(planned.query.len().min(FIELD_LIMIT));
        self.fields("query", listed, &self.actual.query.fields, &shown.query);
        if rest != &shown.query[self.actual.query.fields.len()..] {
            self.differs("query", "", Some(""), Some(""));
        }
    }

    fn headers(&mut self) {
        let (planned, shown) = (&*self.point.request, &*self.actual.write.request);
        let raw = headers::meaningful(self.actual.action.headers);
        let names = planned.headers.keys().map(String::as_str).filter(|name| !headers::is_harmless(name));
        for name in names.chain(raw.keys().copied()).collect::<BTreeSet<_>>() {
            let is_same = planned.headers.get(name).zip(raw.get(name)).is_some_and(|(value, raw)| {
                let value = self.links.text(value, Context::Plain);
                let is_named = self.matcher.variation.is_named(name) && matches!(value, Cow::Borrowed(_));
                let value =
                    String::from_utf8_lossy(&headers::comparable(name, value.as_bytes())).into_owned();
                match (planned.header_digests.get(name), str::from_utf8(raw)) {
                    (Some(digest), _) => is_named || *digest == self.actual.masker.header_digest(raw),
                    // A point with no identity is in an older format, which has no digest of a masked header.
                    (None, _) if self.point.identity.is_none() && value.contains(MASK) => {
                        planned.headers.get(name) == shown.headers.get(name)
                    }
                    (None, Ok(raw)) if is_named => self.matcher.named_text(&value, raw),
                    (None, Ok(raw)) => self.matcher.text(&value, raw),
                    (None, Err(_)) => false,
                }
            });
            if !is_same {
                let [planned, actual] =
                    [planned, shown].map(|write| write.headers.get(name).map(String::as_str));
                self.differs(&format!("header {name}"), name, planned, actual);
            }
        }
    }

    fn body(&mut self) {
        let (planned, shown) = (&self.point.request.body, &self.actual.write.request.body);
        let unlisted = |write: &Write| write.identity.as_ref()?.unlisted.clone();
        let before = self.found.len();
        let is_rest_same = if (planned.fields_cut || shown.fields_cut) && unlisted(self.point).is_none() {
            self.actual.masker.is_body(planned, self.actual.cut)
        } else {
            if planned.fields.iter().any(long::is_long) {
                let (planned, raw, shown) = long::paired(&self.point.request, self.actual);
                self.fields("field", &planned, &raw, &shown);
            } else {
                self.fields("field", &planned.fields, &self.actual.cut.fields, &shown.fields);
            }
            unlisted(self.point) == unlisted(self.actual.write)
        };
        if !is_rest_same && self.found.len() == before {
            let [planned, actual] = [planned, shown].map(|body| Some(format!("{} bytes", body.size)));
            self.found.push((difference("body", planned, actual), REHEARSE));
        }
    }

    /// Only the plan and the policy say what may vary, so that a page can't hide a change under such a name.
    fn fields(&mut self, part: &str, planned: &[Field], raw: &[RawField], shown: &[Field]) {
        let is_literal = |at: usize| shown.get(at).is_some_and(|field| field.literal);
        let linked =
            |(at, field)| self.links.field(field, is_literal(at)).map_or(Cow::Borrowed(field), Cow::Owned);
        let planned: Vec<_> = planned.iter().enumerate().map(linked).collect();
        let (planned, actual): (Vec<_>, Vec<_>) = (planned.iter().collect(), raw.iter().zip(shown).collect());
        if self.are_same(&planned, &actual) {
            return;
        }
        let mut by_name = BTreeMap::<&str, (Vec<_>, Vec<_>)>::new();
        planned.into_iter().for_each(|field| by_name.entry(&field.name).or_default().0.push(field));
        actual.into_iter().for_each(|pair| by_name.entry(&pair.1.name).or_default().1.push(pair));
        let before = self.found.len();
        for (name, (planned, actual)) in by_name {
            if !self.are_same(&planned, &actual) {
                let values = planned
                    .first()
                    .zip(actual.first())
                    .map(|(planned, (_, shown))| (&*planned.value, &*shown.value));
                let skip = values.map_or(0, common_start);
                let text = difference(
                    &format!("{part} {name}"),
                    spell(planned.into_iter().map(|field| &**field), skip),
                    spell(actual.into_iter().map(|(_, shown)| shown), skip),
                );
                self.found.push((text, self.remedy(name, values)));
            }
        }
        if self.found.len() == before {
            self.found.push((format!("the {part} names come in another order than the plan's"), REHEARSE));
        }
    }

    fn are_same(&mut self, planned: &[&Cow<Field>], actual: &[(&RawField, &Field)]) -> bool {
        planned.len() == actual.len()
            && planned.iter().zip(actual).all(|(planned, (raw, shown))| {
                // A real id stands where the made-up one did, whatever may vary there.
                if let Cow::Owned(linked) = planned {
                    let is_same = |(name, value)| {
                        self.matcher.text(&linked.name, name) && self.matcher.text(&linked.value, value)
                    };
                    return linked.literal == shown.literal && raw.as_text().is_some_and(is_same);
                }
                // An id that varies is bound even where it has stayed the same.
                let variation = &self.matcher.variation;
                let holds_an_id = planned.digest.is_none()
                    && (variation.stands_in(&planned.value) || variation.stands_in(&planned.name));
                (!holds_an_id && self.actual.masker.is_field(planned, raw))
                    || self.matcher.field(planned, raw, shown)
            })
    }

    fn differs(&mut self, what: &str, name: &str, planned: Option<&str>, actual: Option<&str>) {
        let skip = planned.zip(actual).map_or(0, common_start);
        self.found.push((
            difference(what, planned.map(|it| quoted(it, skip)), actual.map(|it| quoted(it, skip))),
            self.remedy(name, planned.zip(actual)),
        ));
    }

    fn remedy(&self, name: &str, values: Option<(&str, &str)>) -> &'static str {
        match values {
            Some((planned, _))
                if self.matcher.variation.is_named(name) || self.matcher.variation.stands_in(planned) =>
            {
                KEEP_FORM
            }
            Some((planned, actual))
                if (planned != actual || planned.contains(MASK))
                    && differing_parts(planned, actual).is_some() =>
            {
                LEARN
            }
            _ => REHEARSE,
        }
    }
}

/// How many characters of two long values to leave out, so that their first difference is shown.
fn common_start((a, b): (&str, &str)) -> usize {
    let same = a.chars().zip(b.chars()).take_while(|(x, y)| x == y).count();
    if a != b && same > SHOWN - 20 { same - 20 } else { 0 }
}

fn quoted(text: &str, skip: usize) -> String {
    let shown: String = text.chars().skip(skip).take(SHOWN).collect();
    format!("\"{}{shown}\"", if skip > 0 { "…" } else { "" })
}

fn spell<'a>(fields: impl IntoIterator<Item = &'a Field>, skip: usize) -> Option<String> {
    let each = fields
        .into_iter()
        .map(|field| if field.literal { field.value.clone() } else { quoted(&field.value, skip) });
    Some(each.take(5).collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

fn difference(what: &str, planned: Option<String>, actual: Option<String>) -> String {
    let what = what.trim_end();
    match (planned, actual) {
        (Some(planned), Some(actual)) if planned == actual => {
            format!("{what} differs from the plan's in a part that is not shown")
        }
        (Some(planned), Some(actual)) => format!("{what} is {actual}, and the plan has {planned}"),
        (Some(planned), None) => format!("{what} is missing, and the plan has {planned}"),
        (None, actual) => format!("{what} is {}, and the plan has none", actual.unwrap_or_default()),
    }
}
