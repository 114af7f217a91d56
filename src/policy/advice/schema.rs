//! The JSON Schema of a policy. It is written by hand, and the tests hold it against the loader.

pub const SCHEMA: &str = include_str!("../../../policy/schema.json");

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::policy::{Policy, Section, Text};

    fn load(text: &str) -> Result<Policy, String> {
        let text = Text { name: "test".into(), text: text.into() };
        Policy::compile(&text, &|_| Some("set".into())).map_err(|error| error.cause)
    }

    fn at(pointer: &str) -> Value {
        serde_json::from_str::<Value>(SCHEMA).unwrap().pointer(pointer).cloned().unwrap_or_default()
    }

    /// An object's keys, or a list's strings.
    fn names(pointer: &str) -> Vec<String> {
        match at(pointer) {
            Value::Object(object) => object.keys().cloned().collect(),
            list => serde_json::from_value(list).unwrap_or_default(),
        }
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
            let own = format!("/properties/{section}/items");
            let items = at(&format!("{own}/$ref")).as_str().map_or(own, |to| to.replace('#', ""));
            let [only, never] =
                ["enum", "not/enum"].map(|list| names(&format!("{items}/propertyNames/{list}")));
            for key in names("/definitions/rule/properties") {
                let mut rule = toml::toml! { host = "a.test" };
                if section == "sockets" {
                    rule.insert("protocol".into(), "listen".into());
                }
                rule.entry(&key).or_insert(match key.as_str() {
                    "path" => "/a".into(),
                    "query" | "fields" => toml::toml! { a = "b" }.into(),
                    "without" | "values" => vec!["a"].into(),
                    "replay" => false.into(),
                    _ => "graphql".into(),
                });
                let text = format!("{section} = [{}]", toml::Value::from(rule));
                let is_allowed = only.contains(&key) || (only.is_empty() && !never.contains(&key));
                assert_eq!(load(&text).is_ok(), is_allowed, "{text}");
            }
        }
    }
}
