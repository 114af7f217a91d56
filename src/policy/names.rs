//! Values that a policy may give as one, or as a list.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::{glob::Glob, values::Values};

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

impl JsonSchema for Names {
    fn schema_name() -> Cow<'static, str> {
        "names".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array"], "items": {"type": "string"}, "minItems": 1})
    }
}

impl JsonSchema for Glob {
    fn schema_name() -> Cow<'static, str> {
        "glob".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

impl JsonSchema for Values {
    fn schema_name() -> Cow<'static, str> {
        "values".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<Glob>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]})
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
