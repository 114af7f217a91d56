//! The JSON Schema of a policy, generated from the types and tables that the loader uses.

use schemars::{generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{
    model::schema::forbid_null_where_optional,
    policy::{
        PRESETS, Section,
        file::{File, SPECIAL_KEYS},
    },
    protocol::{ProtocolId, SocketKind},
};

pub fn schema() -> Value {
    let mut settings = SchemaSettings::draft07();
    // TOML has no null. This goes first, since the draft's own transforms rewrite references.
    settings.transforms.insert(0, Box::new(RecursiveTransform(forbid_null_where_optional)));
    let mut schema = json!(settings.into_generator().into_root_schema_for::<File>());
    let properties = &mut schema["properties"];
    properties["use"]["items"] = json!({"enum": Vec::from_iter(PRESETS.iter().map(|(name, _)| name))});
    for section in Section::ALL {
        let items = &mut properties[section.name()]["items"];
        *items = narrowed(items.take(), section);
    }
    schema
}

/// Adds what one kind of rule must have, and what it can't have, to the schema of any rule.
fn narrowed(rule: Value, section: Section) -> Value {
    let foreign = SPECIAL_KEYS.iter().filter(|(_, sections)| !sections.contains(&section));
    let foreign = Vec::from_iter(foreign.map(|(key, _)| key));
    let mut rule = json!({"allOf": [rule], "propertyNames": {"not": {"enum": foreign}}});
    if section.loosens() {
        rule["anyOf"] = json!([{"required": ["host"]}, {"required": ["tool"]}]);
    }
    if section == Section::Reads {
        rule["properties"]["protocol"] = json!({
            "description": "A read only where the body proves it. A protocol that does not say which calls read needs `calls`.",
            "enum": Vec::from_iter(ProtocolId::all().map(|id| id.about().name)),
        });
    }
    if section == Section::Vary {
        rule["required"] = json!(["names"]);
    }
    if section == Section::Sockets {
        rule["required"] = json!(["protocol"]);
        rule["propertyNames"] = json!({"enum": ["host", "path", "query", "tool", "protocol"]});
        rule["properties"]["protocol"] = json!({
            "description": "A protocol decides each message. Under listen the page only \
                            receives. Under unguarded all passes, writes too.",
            "enum": Vec::from_iter(SocketKind::all().into_iter().map(|(name, _)| name)),
        });
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::schema::assert_committed,
        policy::{Policy, Text},
    };

    fn load(text: &str) -> Result<Policy, String> {
        let text = Text { name: "test".into(), text: text.into() };
        Policy::compile(&text, &|_| Some("set".into())).map_err(|error| error.cause)
    }

    fn at(pointer: &str) -> Value {
        schema().pointer(pointer).cloned().unwrap_or_default()
    }

    /// An object's keys, or a list's strings.
    fn names(pointer: &str) -> Vec<String> {
        match at(pointer) {
            Value::Object(object) => object.keys().cloned().collect(),
            list => serde_json::from_value(list).unwrap_or_default(),
        }
    }

    #[test]
    fn the_committed_schema_is_the_generated_one() {
        assert_committed("policy/schema.json", &format!("{:#}\n", schema()));
    }

    #[test]
    fn it_lists_what_the_loader_says_it_knows() {
        for (pointer, wrong) in [
            ("/properties", "zzz = 1"),
            ("/definitions/rule/properties", "[[deny]]\nzzz = 1"),
            ("/properties/permits/items/properties", "[[permits]]\nzzz = 1"),
            ("/properties/judge/properties", "[judge]\nzzz = 1"),
            ("/properties/use/items/enum", "use = ['zzz']"),
            ("/properties/reads/items/properties/protocol/enum", "[[reads]]\nhost = 'a'\nprotocol = 'zzz'"),
            (
                "/properties/sockets/items/properties/protocol/enum",
                "[[sockets]]\nhost = 'a'\nprotocol = 'zzz'",
            ),
        ] {
            let cause = load(wrong).err().unwrap();
            let known = cause.split_once(" are ").or(cause.split_once(" from ")).unwrap().1;
            assert_eq!(names(pointer).join(", "), known);
        }
    }

    #[test]
    fn a_key_loads_just_where_it_is_allowed() {
        for key in names("/properties") {
            let empty = if key == "judge" { "{}" } else { "[]" };
            assert_eq!(load(&format!("{key} = {empty}")).err(), None);
        }
        for section in Section::ALL.map(Section::name) {
            let items = format!("/properties/{section}/items");
            let [only, never] =
                ["enum", "not/enum"].map(|list| names(&format!("{items}/propertyNames/{list}")));
            for key in names("/definitions/rule/properties") {
                let mut rule = toml::toml! { host = "a.test" };
                if section == "sockets" {
                    rule.insert("protocol".into(), "listen".into());
                }
                if section == "vary" {
                    rule.insert("names".into(), vec!["a"].into());
                }
                if section == "answers" {
                    rule.insert("status".into(), 200.into());
                }
                rule.entry(&key).or_insert(match key.as_str() {
                    "path" => "/a".into(),
                    "status" => 200.into(),
                    "query" | "headers" | "set_headers" | "fields" => toml::toml! { a = "b" }.into(),
                    "without" | "values" | "names" => vec!["a"].into(),
                    "replay" | "retry_errors" | "cautious" => false.into(),
                    _ => "graphql".into(),
                });
                let text = format!("{section} = [{}]", toml::Value::from(rule));
                let is_allowed = only.contains(&key) || (only.is_empty() && !never.contains(&key));
                assert_eq!(load(&text).is_ok(), is_allowed, "{text}");
            }
        }
    }
}
