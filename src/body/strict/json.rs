//! JSON in which no object has two keys that any origin could take for one.

use std::{collections::HashSet, fmt};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{Fields, LIMIT};

pub fn parse(bytes: &[u8]) -> Option<Value> {
    serde_json::from_slice(bytes).ok().map(|Strict(value)| value)
}

/// Lists the leaves by their nested names. `None` if repeating long keys would make the names too large.
pub fn flatten(value: &Value) -> Option<Fields> {
    fn walk(value: &Value, name: &str, fields: &mut Fields, budget: &mut usize) -> Option<()> {
        *budget = budget.checked_sub(name.len() + size_of::<(String, String)>())?;
        match value {
            Value::Object(map) if !map.is_empty() || name.is_empty() => {
                map.iter().try_for_each(|(key, value)| {
                    let dot = if name.is_empty() { "" } else { "." };
                    walk(value, &format!("{name}{dot}{key}"), fields, budget)
                })?
            }
            Value::Array(items) if !items.is_empty() => (0..)
                .zip(items)
                .try_for_each(|(index, item)| walk(item, &format!("{name}[{index}]"), fields, budget))?,
            Value::String(text) => fields.push((name.to_owned(), text.clone())),
            literal => fields.push((name.to_owned(), literal.to_string())),
        }
        Some(())
    }
    let mut fields = Fields::new();
    walk(value, "", &mut fields, &mut (8 * LIMIT))?;
    Some(fields)
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Strict(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let (mut map, mut seen) = (Map::new(), HashSet::new());
        while let Some((key, Strict(value))) = access.next_entry::<String, _>()? {
            if !seen.insert(super::fold(&key).into_owned()) {
                return Err(de::Error::custom("duplicate key"));
            }
            map.insert(key, value);
        }
        Ok(map.into())
    }
}
