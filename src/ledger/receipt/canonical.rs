//! The JSON Canonicalization Scheme (RFC 8785).

pub fn canonical(value: &serde_json::Value) -> String {
    serde_json_canonicalizer::to_string(value).expect("a JSON value has only finite numbers and string keys")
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
