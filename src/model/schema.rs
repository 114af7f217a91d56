//! What the generated JSON Schemas share.

use schemars::Schema;
use serde_json::{Value, json};

/// Makes an object's optional properties absent or set, and never null.
pub fn forbid_null_where_optional(schema: &mut Schema) {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, property) in properties.filter(|(name, _)| !required.contains(&json!(name))) {
        let Some(property) = property.as_object_mut() else { continue };
        property.retain(|key, value| key != "default" || !value.is_null());
        if let Some(Value::Array(values)) = property.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(Value::Array(types)) = property.get_mut("type") {
            types.retain(|name| name != "null");
            if let [only] = &types[..] {
                property["type"] = only.clone();
            }
        }
        if let Some([Value::Object(set), null]) =
            property.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
            && null["type"] == "null"
        {
            let set = set.clone();
            property.shift_remove("anyOf");
            for (key, value) in set {
                property.entry(key).or_insert(value);
            }
        }
    }
}

/// Fails unless the repository's file at `path` holds `generated`. With `REWRITE_SCHEMAS`, writes it first.
#[cfg(test)]
pub fn assert_committed(path: &str, generated: &str) {
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("REWRITE_SCHEMAS").is_some() {
        std::fs::write(&file, generated).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == generated, "{path} is out of date: run `make schemas`");
}
