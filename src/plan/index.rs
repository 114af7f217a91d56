//! Finds the few points that a write could match, so that ten thousand cost no more than a hundred.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use super::{Actual, vary::Variation};
use crate::{
    body::cutter::{FIELD_LIMIT, Kind, RawField},
    model::{Field, MASK, Write},
};

/// How much of a value is hashed. It is less than any shown value is cut to.
const HASHED: usize = 256;

/// Which parts of a point are fixed and shown. Points with the same template share a table.
#[derive(PartialEq, Eq, Hash)]
struct Template {
    method: String,
    has_fixed_path: bool,
    /// For each field, whether both its name and its value are fixed and shown.
    query: Vec<bool>,
    fields: Vec<bool>,
}

#[derive(Default)]
pub(super) struct Index {
    hasher: RandomState,
    tables: HashMap<Template, HashMap<u64, Vec<usize>>>,
    /// The points under each whole URL, each URL without its query, and each signature.
    alike: HashMap<String, Vec<usize>>,
}

impl Index {
    pub fn of<'a>(points: impl Iterator<Item = &'a Write>) -> Self {
        let mut index = Self::default();
        for (number, point) in points.enumerate() {
            let (shown, variation) = (&point.request, Variation::of(point, None));
            let is_fixed = |field: &Field| {
                let is_shown = |text: &str| {
                    !text.contains(MASK)
                        && !text.contains('\u{fffd}')
                        && !variation.stands_in(text)
                        && !variation.is_linked(text)
                };
                !field.masked
                    && !variation.is_named(&field.name)
                    && is_shown(&field.name)
                    && is_shown(&field.value)
            };
            // A point with no identity is in an older format, which lists such a body differently, so it is
            // compared whole.
            let fields =
                if shown.body.fields_cut && point.identity.is_none() { &[][..] } else { &shown.body.fields };
            let template = Template {
                method: shown.method.clone(),
                has_fixed_path: shown.path_digest.is_none() && !variation.may_change_path(shown.path()),
                query: shown.query.iter().take(FIELD_LIMIT).map(is_fixed).collect(),
                fields: fields.iter().map(is_fixed).collect(),
            };
            let pair = |field: &'a Field| (field.name.as_bytes(), field.value.as_bytes());
            let key =
                index.key(&template, shown.path(), shown.query.iter().map(pair), fields.iter().map(pair));
            index.tables.entry(template).or_default().entry(key).or_default().push(number);
            let mut names = vec![&*shown.url, shown.bare_url(), &shown.signature];
            names.dedup();
            names.into_iter().for_each(|name| index.alike.entry(name.into()).or_default().push(number));
        }
        index
    }

    /// Every point that the write matches, and perhaps a few more.
    pub fn candidates<'a>(
        &'a self,
        actual: &Actual,
    ) -> impl DoubleEndedIterator<Item = usize> + Clone + use<'a> {
        fn pair(field: &RawField) -> (&[u8], &[u8]) {
            (&field.name, if let Kind::File { name, .. } = &field.kind { name } else { &field.value })
        }
        let (query, fields) = (&actual.query.fields, &actual.cut.fields);
        let fits = |template: &Template| {
            template.method == actual.action.method
                && template.query.len() == query.len()
                && [0, fields.len()].contains(&template.fields.len())
        };
        let lists =
            self.tables.iter().filter(|(template, _)| fits(template)).filter_map(|(template, table)| {
                table.get(&self.key(
                    template,
                    actual.action.path,
                    query.iter().map(pair),
                    fields.iter().map(pair),
                ))
            });
        let mut lists: Vec<_> = lists.collect();
        lists.sort();
        lists.into_iter().flatten().copied()
    }

    /// The points with the write's URL or signature, the likeliest first. One may come more than once.
    pub fn neighbours<'a>(&'a self, actual: &Actual<'a>) -> impl Iterator<Item = usize> + use<'a> {
        let shown = &actual.write.request;
        let mut names = vec![&*shown.url, shown.bare_url(), &shown.signature];
        names.dedup();
        names.into_iter().filter_map(|name| self.alike.get(name)).flatten().copied()
    }

    fn key<'a>(
        &self,
        template: &Template,
        path: &str,
        query: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        fields: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> u64 {
        let start = |bytes: &'a [u8]| &bytes[..bytes.len().min(HASHED)];
        let all = query.zip(&template.query).chain(fields.zip(&template.fields));
        let fixed: Vec<_> = all
            .filter(|(_, is_fixed)| **is_fixed)
            .map(|((name, value), _)| (start(name), start(value)))
            .collect();
        self.hasher.hash_one((template.has_fixed_path.then_some(path), fixed))
    }
}
