//! Values that a policy may give as one, or as a list.

use serde::Deserialize;

use super::matcher::Glob;

/// One pattern, or a list of them.
#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Names(pub Vec<Glob>);

impl TryFrom<toml::Value> for Names {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let one = |value: &toml::Value| match value.as_str().map(str::trim) {
            Some(name) if !name.is_empty() => Glob::try_from(toml::Value::from(name)),
            _ => Err(format!("{value} is not a name: write one in quotes, or a list of them")),
        };
        one_or_more(&value, one).map(Self)
    }
}

pub(super) fn one_or_more<T>(
    value: &toml::Value,
    one: impl Fn(&toml::Value) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    match value.as_array() {
        Some(list) if !list.is_empty() => list.iter().map(one).collect(),
        _ => Ok(vec![one(value)?]),
    }
}
