//! Finds what varies by comparing two rehearsals of the same work.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::Serialize;

use super::{
    allocated, links,
    long::whole_fields,
    parts::differing_parts,
    vary::{Variation, differs_in_tokens_alone},
};
use crate::{
    body::{headers, names::is_timestamp},
    model::{Field, Pattern, Write},
    policy::advice,
    redact::PATH,
};

/// What was learnt of one point.
#[derive(Default, Serialize)]
pub struct Lesson {
    pub point: String,
    pub place: String,
    /// The fields, query names and headers in which something now varies.
    pub varies: BTreeSet<String>,
    /// The differences that look like real data. If there are any, nothing is learnt of this point.
    pub differs: Vec<String>,
    #[serde(skip)]
    masked_names: Vec<String>,
    #[serde(skip)]
    values: Vec<String>,
    /// The numbers that the site handed out in each rehearsal.
    #[serde(skip)]
    allocated: Vec<(String, String)>,
    /// The names that differ only by such numbers. They get no rule, which would let any number pass.
    #[serde(skip)]
    numbered: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Learnt {
    /// One for each point that differs in the other rehearsal.
    pub points: Vec<Lesson>,
    /// The `[[vary]]` rules that keep this for later plans, as TOML.
    pub rules: String,
}

/// Points are paired by their signatures, in order. A pair that also differs in real data may be
/// two different actions, so nothing is learnt of it.
pub fn learn(points: &mut [Write], other: &[Write]) -> Learnt {
    let (other, mut allocated) = (links::with_ids_of(points, other), Vec::new());
    let mut others = HashMap::<_, VecDeque<_>>::new();
    other.iter().for_each(|write| others.entry(&write.request.signature).or_default().push_back(write));
    let (mut lessons, mut rules) = (Vec::new(), BTreeMap::<String, (Write, BTreeSet<String>)>::new());
    for point in points {
        let mut lesson =
            Lesson { point: point.id.clone(), place: point.request.place(), ..Lesson::default() };
        match others.get_mut(&point.request.signature).and_then(VecDeque::pop_front) {
            Some(other) => {
                allocated.extend(allocated::in_urls(point, other).map(|(a, b)| (a.to_owned(), b.to_owned())));
                lesson.allocated = allocated.clone();
                lesson.compare(point, other);
            }
            None => lesson.differs.push("the other rehearsal has no such write".into()),
        }
        if !lesson.differs.is_empty() {
            lesson.varies.clear();
        } else if lesson.varies.is_empty() {
            continue;
        } else {
            let general = |name: &String| {
                lesson.values.iter().fold(name.clone(), |name, value| name.replace(value, "*"))
            };
            let rule = rules
                .entry(point.request.signature.clone())
                .or_insert_with(|| (point.clone(), BTreeSet::new()));
            rule.1.extend(lesson.varies.difference(&lesson.numbered).map(general));
            point.request.let_vary(lesson.masked_names.clone(), lesson.values.clone());
        }
        lessons.push(lesson);
    }
    let rules = rules
        .into_values()
        .filter(|(_, names)| !names.is_empty())
        .filter_map(|(write, names)| advice::vary_rule(&write, Vec::from_iter(names)));
    Learnt {
        points: lessons,
        rules: rules.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("\n"),
    }
}

impl Lesson {
    fn compare(&mut self, point: &Write, other: &Write) {
        let (a, b, variation) = (&*point.request, &*other.request, Variation::of(point, None));
        if point.user != other.user {
            self.differs.push("the user".into());
        }
        if a.origin() != b.origin() || a.path_digest != b.path_digest {
            self.differs.push("the URL".into());
        }
        self.text(PATH, a.path(), b.path());
        self.fields("query", &a.query, &b.query, &variation);
        self.fields("field", &whole_fields(a), &whole_fields(b), &variation);
        let names: BTreeSet<_> = a.headers.keys().chain(b.headers.keys()).collect();
        for name in names.into_iter().filter(|name| !headers::is_harmless(name) && !variation.is_named(name))
        {
            let [x, y] = [a, b]
                .map(|it| it.headers.get(name).map(|value| headers::comparable(name, value.as_bytes())));
            match x.zip(y).filter(|_| a.header_digests.get(name) == b.header_digests.get(name)) {
                Some((x, y)) => self.text(name, &String::from_utf8_lossy(&x), &String::from_utf8_lossy(&y)),
                None => self.differs.push(format!("header {name}")),
            }
        }
        let rest = |write: &Write| {
            let (body, unlisted) =
                (&write.request.body, write.identity.as_ref().and_then(|it| it.unlisted.clone()));
            unlisted.or_else(|| body.sha256.clone().or(body.hmac.clone()).filter(|_| body.fields_cut))
        };
        if rest(point) != rest(other) {
            self.differs.push("a part of the body that is not listed".into());
        }
    }

    fn fields(&mut self, part: &str, a: &[Field], b: &[Field], variation: &Variation) {
        if a.len() != b.len() {
            return self.differs.push(format!("the number of {part} values: {} and {}", a.len(), b.len()));
        }
        for (a, b) in a.iter().zip(b).filter(|(a, b)| a != b && !differs_in_tokens_alone(a, b)) {
            if variation.is_named(&a.name) && (a.name == b.name || is_timestamp(&b.name)) {
                continue;
            }
            self.text(&a.name, &a.name, &b.name);
            let is_generated = |pattern| {
                matches!(pattern, Pattern::Time | Pattern::Uuid | Pattern::Hex(_) | Pattern::Token(_))
            };
            match (&a.digest, &b.digest) {
                (None, None) if a.literal == b.literal => self.text(&a.name, &a.value, &b.value),
                _ if a.pattern.zip(b.pattern).is_some_and(|(x, y)| is_generated(x) && is_generated(y)) => {
                    self.varies.insert(a.name.clone());
                    self.masked_names.push(a.name.clone());
                }
                _ => self.differs.push(format!("{part} {}, in a part that is not shown", a.name)),
            }
        }
    }

    fn text(&mut self, name: &str, a: &str, b: &str) {
        let is_allocated = |pair: &(&str, &str)| self.allocated.iter().any(|(a, b)| (&**a, &**b) == *pair);
        let numbers =
            allocated::numbers(a, b).filter(|pairs| !pairs.is_empty() && pairs.iter().all(is_allocated));
        self.numbered.extend(numbers.as_ref().map(|_| name.into()));
        match numbers.or_else(|| differing_parts(a, b)) {
            Some(parts) if parts.is_empty() => {}
            Some(parts) => {
                self.varies.insert(name.into());
                self.values.extend(parts.into_iter().map(|(value, _)| value.to_owned()));
            }
            None => self.differs.push(format!("{name}: {a:.80} and {b:.80}")),
        }
    }
}
