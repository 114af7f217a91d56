//! The JSON Canonicalization Scheme (RFC 8785).

use serde::{Serialize, Serializer, ser::Error};
use serde_json::{Value, value::RawValue};

/// The largest integer that is spelled as it is.
const EXACT: i64 = 1 << 53;

pub fn canonical(value: &Value) -> String {
    serde_json::to_string(&Sorted(value)).expect("a JSON value has only finite numbers and string keys")
}

/// Serialises with sorted keys. The canonicalising library is slow, since it buffers each member, so it is
/// used only for the numbers that need it.
struct Sorted<'a>(&'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(members) => {
                let mut members = Vec::from_iter(members);
                members.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
                serializer.collect_map(members.into_iter().map(|(name, value)| (name, Self(value))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            Value::Number(number) if !number.as_i64().is_some_and(|it| (-EXACT..=EXACT).contains(&it)) => {
                let spelled = serde_json_canonicalizer::to_string(number).and_then(RawValue::from_string);
                spelled.map_err(S::Error::custom)?.serialize(serializer)
            }
            plain => plain.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::canonical;

    #[test]
    fn names_are_sorted_by_utf16_at_every_depth() {
        let value = json!([{"\u{fb33}": 1, "😀": {"b": null, "a": []}, "ö": true, "1": {}, "\r": 2}]);
        let sorted = "[{\"\\r\":2,\"1\":{},\"ö\":true,\"😀\":{\"a\":[],\"b\":null},\"\u{fb33}\":1}]";
        assert_eq!(canonical(&value), sorted);
    }

    #[test]
    fn it_agrees_with_the_library_on_every_character() {
        let all = ('\0'..=char::MAX)
            .step_by(97)
            .chain('\0'..'\u{100}')
            .map(|it| (it.to_string(), json!([it, -1, 0.1])));
        let value = serde_json::Value::from_iter(all);
        assert!(canonical(&value) == serde_json_canonicalizer::to_string(&value).unwrap());
    }

    #[test]
    fn strings_and_numbers_are_spelled_as_ecmascript_does() {
        assert_eq!(canonical(&json!("€\u{f}\n\"\\/\u{7f}")), "\"€\\u000f\\n\\\"\\\\/\u{7f}\"");
        assert_eq!(
            canonical(&json!([-0.0, 4.50, 56.0, 1e-6, 1e-7, 1e30, 1_u64 << 53, u64::MAX])),
            "[0,4.5,56,0.000001,1e-7,1e+30,9007199254740992,18446744073709552000]"
        );
    }
}
