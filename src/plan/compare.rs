//! Compares a raw request with commit points, so that how it would be masked today plays no part.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    body::cutter::{Cut, Query, RawField},
    model::{Action, DECISIVE_HEADERS, Field, Planned, Write},
    redact::Masker,
};

const MAX_DIFFERENCES: usize = 20;

/// A write that has arrived: as it was sent, and as it is shown.
pub struct Actual<'a> {
    pub action: Action<'a>,
    pub cut: &'a Cut,
    pub write: &'a Write,
    pub masker: &'a Masker,
}

/// The points that a write is, in the plan's order; and how it differs from the nearest.
pub fn compare(actual: &Actual, plan: &[Write]) -> (Vec<String>, Planned) {
    let (shown, query) = (&actual.write.request, Query::of(actual.action.query));
    let is_kin = |point: &&Write| {
        point.request.signature == shown.signature
            || point.request.bare_url() == shown.bare_url()
            || actual.has_url_of(point)
    };
    let compared: Vec<_> = plan
        .iter()
        .filter(is_kin)
        .map(|point| (point.id.clone(), actual.differences(&query, point)))
        .collect();
    let equal =
        compared.iter().filter(|(_, differences)| differences.is_empty()).map(|(id, _)| id.clone()).collect();
    let (point, differences) = compared.into_iter().min_by_key(|(_, differences)| differences.len()).unzip();
    let mut differences = differences.unwrap_or_else(|| vec!["the plan has nothing like it".into()]);
    differences.truncate(MAX_DIFFERENCES);
    (equal, Planned { point, differences, is_claimed: false })
}

impl Actual<'_> {
    fn has_url_of(&self, point: &Write) -> bool {
        let (planned, origin) = (&point.request, self.action.origin());
        let is_same_path = match &planned.path_digest {
            Some(digest) => *digest == self.masker.path_digest(self.action.path),
            None => planned.bare_url()[planned.origin().len()..] == *self.action.path,
        };
        is_same_path && [&*origin, self.write.request.origin()].contains(&planned.origin())
    }

    fn differences(&self, query: &Query, point: &Write) -> Vec<String> {
        let (planned, shown) = (&*point.request, &*self.write.request);
        if !planned.body.complete || !self.cut.complete {
            return vec!["it can't be compared, because a body is not whole".into()];
        }
        let mut found = Vec::new();
        let mut differs = |what: &str, planned: Option<&str>, actual: Option<&str>| {
            found.push(difference(what, planned.map(quoted), actual.map(quoted)));
        };
        if planned.method != self.action.method {
            differs("method", Some(&planned.method), Some(&shown.method));
        }
        if !self.has_url_of(point) {
            differs("URL", Some(planned.bare_url()), Some(shown.bare_url()));
        }
        for name in DECISIVE_HEADERS {
            let [planned, actual] = [planned, shown].map(|write| write.decisive_header(name));
            if planned != actual {
                differs(&format!("header {name}"), planned, actual);
            }
        }
        // A nameless field at the end of a long query stands for the rest of it.
        let (listed, rest) =
            planned.query.split_at(planned.query.len().min(crate::body::cutter::FIELD_LIMIT));
        found.extend(self.field_differences("query", listed, &query.fields, &shown.query, &planned.vary));
        if rest != &shown.query[query.fields.len()..] {
            found.push(difference("query", Some(String::new()), Some(String::new())));
        }
        found.extend(self.body_differences(point));
        found
    }

    fn body_differences(&self, point: &Write) -> Vec<String> {
        let (planned, shown) = (&point.request.body, &self.write.request.body);
        let unlisted = |write: &Write| write.identity.as_ref()?.unlisted.clone();
        let is_all_listed = !planned.fields_cut && !shown.fields_cut;
        let sizes = || {
            difference("body", Some(format!("{} bytes", planned.size)), Some(format!("{} bytes", shown.size)))
        };
        if !is_all_listed && unlisted(point).is_none() {
            return Vec::from_iter((!self.masker.is_body(planned, self.cut)).then(sizes));
        }
        let mut found = self.field_differences(
            "field",
            &planned.fields,
            &self.cut.fields,
            &shown.fields,
            &point.request.vary,
        );
        if found.is_empty() && unlisted(point) != unlisted(self.write) {
            found.push(sizes());
        }
        found
    }

    /// Only the plan says what may vary, so that a page can't hide a change under such a name.
    fn field_differences(
        &self,
        part: &str,
        planned: &[Field],
        raw: &[RawField],
        shown: &[Field],
        vary: &[String],
    ) -> Vec<String> {
        let planned: Vec<_> = planned.iter().filter(|field| !vary.contains(&field.name)).collect();
        let actual: Vec<_> = raw
            .iter()
            .zip(shown)
            .filter(|(raw, _)| !vary.iter().any(|name| name.as_bytes() == raw.name))
            .collect();
        let are_equal = |planned: &[&Field], actual: &[(&RawField, &Field)]| {
            planned.len() == actual.len()
                && planned.iter().zip(actual).all(|(planned, (raw, _))| self.masker.is_field(planned, raw))
        };
        if are_equal(&planned, &actual) {
            return Vec::new();
        }
        let mut by_name = BTreeMap::<&str, (Vec<_>, Vec<_>)>::new();
        planned.into_iter().for_each(|field| by_name.entry(&field.name).or_default().0.push(field));
        actual.into_iter().for_each(|pair| by_name.entry(&pair.1.name).or_default().1.push(pair));
        let differing = by_name.into_iter().filter(|(_, (planned, actual))| !are_equal(planned, actual));
        let found: BTreeSet<_> = differing
            .map(|(name, (planned, actual))| {
                difference(
                    &format!("{part} {name}"),
                    spell(planned),
                    spell(actual.into_iter().map(|(_, shown)| shown)),
                )
            })
            .collect();
        if found.is_empty() {
            vec![format!("the {part} names come in another order than the plan's")]
        } else {
            Vec::from_iter(found)
        }
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.chars().take(80).collect::<String>())
}

fn spell<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Option<String> {
    let each = fields
        .into_iter()
        .map(|field| if field.literal { field.value.clone() } else { quoted(&field.value) });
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
