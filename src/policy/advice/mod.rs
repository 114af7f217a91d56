//! Advice on a policy, from writes that were recorded. It sees masked writes alone, so it can hold
//! no secret.

mod apps;
mod compare;
mod draft;
mod guess;
mod hint;
mod replay;
mod schema;
mod suggest;

use std::collections::HashMap;

pub use self::{
    apps::App,
    compare::{Comparison, Replayed, Treatment, compare},
    draft::as_kind,
    guess::{Guess, RuleKind},
    replay::Replay,
    schema::schema,
    suggest::suggest,
};
use crate::model::Write;

/// The items that share a key, in order of first arrival.
fn grouped<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(T, usize)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some((_, count)) => *count += 1,
            None => groups.push((item, 1)),
        }
    }
    groups
}

/// The `[[vary]]` rule that lets these names vary in writes like this one, as TOML.
pub fn vary_rule(write: &Write, names: Vec<String>) -> Option<String> {
    Some(
        draft::Draft::at("vary", &Replay::of(write).ok().filter(|_| write.call.is_none())?)
            .with("names", names)
            .into_text(),
    )
}
