//! The JSON Canonicalization Scheme (RFC 8785).
//!
//! serde_json already spells strings as the scheme does, which leaves the order of names, and numbers.

use serde_json::Value;

pub fn canonical(value: &Value) -> String {
    let mut text = Vec::with_capacity(1024);
    spell(value, &mut text);
    String::from_utf8(text).expect("JSON is UTF-8")
}

fn spell(value: &Value, text: &mut Vec<u8>) {
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            list(*b"{}", members, text, |(name, value), text| {
                plain(name, text);
                text.push(b':');
                spell(value, text);
            });
        }
        Value::Array(items) => list(*b"[]", items, text, spell),
        Value::Number(number) => text.extend(as_ecmascript(number.as_f64().unwrap_or_default()).bytes()),
        other => plain(other, text),
    }
}

fn list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    text: &mut Vec<u8>,
    each: impl Fn(T, &mut Vec<u8>),
) {
    text.push(open);
    for (at, item) in items.into_iter().enumerate() {
        if at > 0 {
            text.push(b',');
        }
        each(item, text);
    }
    text.push(close);
}

fn plain(value: &impl serde::Serialize, text: &mut Vec<u8>) {
    serde_json::to_writer(text, value).expect("a vector takes any JSON");
}

fn as_ecmascript(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        ..1e-6 => format!("{number:e}"),
        1e21.. => format!("{number:e}").replace('e', "e+"),
        _ => number.to_string(),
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
    fn strings_and_numbers_are_spelled_as_ecmascript_does() {
        assert_eq!(canonical(&json!("€\u{f}\n\"\\/\u{7f}")), "\"€\\u000f\\n\\\"\\\\/\u{7f}\"");
        assert_eq!(
            canonical(&json!([-0.0, 4.50, 56.0, 1e-6, 1e-7, 1e30, 1_u64 << 53, u64::MAX])),
            "[0,4.5,56,0.000001,1e-7,1e+30,9007199254740992,18446744073709552000]"
        );
    }
}
