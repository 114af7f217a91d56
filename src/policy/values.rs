//! Conditions on the value of a field, which an origin may find under more than one spelling.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Match, glob::Glob, names::one_or_more, sql};
use crate::body::strict::fold;

/// In a field's name, it stands for each element of an array.
const EVERY: &str = "[*]";

/// A name and its value.
pub type Pair<'a> = (&'a str, &'a str);

/// One pattern for a value, or a list of which any may fit.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Values(Vec<Glob>);

impl TryFrom<toml::Value> for Values {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        one_or_more(&value, |one| Glob::try_from(one.clone())).map(Self)
    }
}

impl Values {
    /// A pattern such as `SELECT *` is meant to allow queries, so it matches SQL for certain only if that SQL
    /// only reads.
    pub fn fit(&self, value: &str) -> Match {
        let is_meant = |glob: &Glob| {
            !sql::is_query_pattern(glob.pattern()) || !sql::may_be_sql(value) || sql::only_reads(value)
        };
        let may_fit = |glob: &Glob| glob.matches_in_any_case(value) || glob.matches_in_any_case(value.trim());
        Match::of(self.0.iter().any(may_fit), self.0.iter().any(|glob| glob.matches(value) && is_meant(glob)))
    }
}

pub fn pairs(fields: &[(String, String)]) -> Vec<Pair<'_>> {
    fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}

/// Whether the field is there, and its value fits. Many frameworks merge the query with the body, so
/// a value `elsewhere` raises doubt.
pub fn holds(name: &str, fit: &dyn Fn(&str) -> Match, fields: &[Pair], elsewhere: &[Pair]) -> Match {
    let Some((array, rest)) = name.split_once(EVERY) else {
        let found = related(name, fields).chain(related(name, elsewhere)).map(|(_, value)| fit(value));
        return Match::all(found).min(Match::of(true, fields.iter().any(|(own, _)| *own == name)));
    };
    let (elements, is_regular) = elements(array, fields);
    let here = Match::all(elements.iter().map(|element| holds(rest, fit, element, &[])));
    if is_regular && related(array, elsewhere).next().is_none() {
        return here;
    }
    let others = related(array, fields).chain(related(array, elsewhere));
    here.max(Match::all(others.map(|(_, value)| fit(value)))).min(Match::Maybe)
}

/// Whether the field is absent.
pub fn lacks(name: &str, fields: &[Pair], elsewhere: &[Pair]) -> Match {
    let Some((array, rest)) = name.split_once(EVERY) else {
        let is_anywhere = related(name, fields).chain(related(name, elsewhere)).next().is_some();
        return Match::of(fields.iter().all(|(own, _)| *own != name), !is_anywhere);
    };
    let (elements, is_regular) = elements(array, fields);
    let here = match elements.is_empty() {
        true => Match::Yes,
        false => Match::all(elements.iter().map(|element| lacks(rest, element, &[]))),
    };
    here.min(Match::of(true, is_regular && related(array, elsewhere).next().is_none()))
}

/// The fields of each element of an array, with their names relative to the element. The flag is false if
/// some other field could also be filed under the array's name.
fn elements<'a>(array: &str, fields: &[Pair<'a>]) -> (Vec<Vec<Pair<'a>>>, bool) {
    let (mut elements, mut is_regular) = (BTreeMap::<_, Vec<_>>::new(), true);
    for &(name, value) in related(array, fields) {
        match name.strip_prefix(array).and_then(|rest| rest.strip_prefix('[')?.split_once(']')) {
            Some((index, rest)) => elements.entry(index).or_default().push((rest, value)),
            None => is_regular &= (name, value) == (array, "[]"),
        }
    }
    (elements.into_values().collect(), is_regular)
}

/// The fields that some origin would file under `name`: in another case, or nested below it.
fn related<'a, 'b>(name: &str, fields: &'a [Pair<'b>]) -> impl Iterator<Item = &'a Pair<'b>> + use<'a, 'b> {
    let name = fold(name).into_owned();
    fields.iter().filter(move |(own, _)| {
        fold(own.trim())
            .strip_prefix(&name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    })
}
