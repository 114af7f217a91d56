//! Makes a made-up result fit a tool's output schema, since clients check that.

use serde_json::{Map, Value, json};

/// A schema may refer to itself.
const MAX_DEPTH: usize = 8;
const MAX_VALUES: usize = 10_000;

pub fn fitted(result: &Value, schema: &Value) -> Value {
    Fitter { root: schema, whole: result, left: MAX_VALUES }.fit(Some(result), schema, 0)
}

struct Fitter<'a> {
    root: &'a Value,
    whole: &'a Value,
    left: usize,
}

impl Fitter<'_> {
    fn fit(&mut self, known: Option<&Value>, schema: &Value, depth: usize) -> Value {
        self.left = self.left.saturating_sub(1);
        if depth > MAX_DEPTH || self.left == 0 {
            return Value::Null;
        }
        let referred = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        if let Some(other) =
            referred.or(["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].get(0)))
        {
            return self.fit(known, other, depth + 1);
        }
        if let Some(choices) =
            schema["enum"].as_array().cloned().or(schema.get("const").map(|it| vec![it.clone()]))
        {
            return known
                .filter(|known| choices.contains(known))
                .or(choices.first())
                .cloned()
                .unwrap_or_default();
        }
        match (schema["type"].as_str().or(schema["type"][0].as_str()), known) {
            (Some("object"), _) => self.object(known, schema, depth).into(),
            (Some("array"), Some(Value::Array(items))) => {
                items.iter().map(|item| self.fit(Some(item), &schema["items"], depth + 1)).collect()
            }
            (Some("array"), _) => json!([]),
            (Some("string"), Some(Value::String(text))) => text.as_str().into(),
            (Some("string"), Some(Value::Number(number))) => number.to_string().into(),
            (Some("string"), _) => "".into(),
            (Some("integer" | "number"), Some(Value::Number(number))) => number.clone().into(),
            (Some("integer" | "number"), _) => schema.get("minimum").cloned().unwrap_or(json!(0)),
            (Some("boolean"), _) => known.and_then(Value::as_bool).unwrap_or(true).into(),
            _ => known.cloned().unwrap_or_default(),
        }
    }

    /// If the result has no object here, the schema may only wrap it, so the whole result is used.
    fn object(&mut self, known: Option<&Value>, schema: &Value, depth: usize) -> Map<String, Value> {
        let known = known.filter(|known| known.is_object()).unwrap_or(self.whole);
        let Some(properties) = schema["properties"].as_object() else {
            return known.as_object().cloned().unwrap_or_default();
        };
        let mut object = Map::new();
        for (name, property) in properties {
            let is_an_id = name.ends_with("_id") || name.ends_with("Id");
            let own =
                known.get(name).or(known.get("id").filter(|_| is_an_id && !properties.contains_key("id")));
            if own.is_some()
                || schema["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
            {
                object.insert(name.clone(), self.fit(own, property, depth + 1));
            }
        }
        object
    }
}
