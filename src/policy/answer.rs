//! What an `answers` rule says that a write is to be told.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::Value;

#[derive(Debug)]
pub struct AnswerRule {
    pub status: Option<StatusCode>,
    pub json: Option<Value>,
    pub headers: Vec<(HeaderName, String)>,
    /// Whether the rule names calls, so that `json` is the result of each and not the whole answer.
    pub names_calls: bool,
}

impl AnswerRule {
    /// Stands for a made-up id.
    pub const ID: &str = "{{id}}";

    pub(super) fn new(
        status: Option<toml::Value>,
        json: Option<Value>,
        headers: BTreeMap<String, String>,
        names_calls: bool,
    ) -> Result<Self, String> {
        if status.is_none() && json.is_none() && headers.is_empty() {
            return Err("an answers rule needs `status`, `json` or `set_headers`".into());
        }
        let check = |typed: toml::Value| {
            let text = typed.as_str().map_or_else(|| typed.to_string(), |text| text.trim().into());
            let status = text.parse::<StatusCode>().ok().filter(|it| it.is_success() || it.is_redirection());
            status.ok_or_else(|| {
                format!("a made-up answer is a success, so its `status` must be from 200 to 399, not {typed}")
            })
        };
        let texts = headers.values().cloned().chain(json.iter().filter_map(first_with_braces));
        if let Some(text) = texts.into_iter().find(|text| text.replace(Self::ID, "").contains("{{")) {
            return Err(format!("{text:?} has an unknown placeholder; the only one is {}", Self::ID));
        }
        let header = |(name, value): (String, String)| {
            let frames = |name: &HeaderName| {
                ["connection", "content-encoding", "content-length", "transfer-encoding"]
                    .contains(&name.as_str())
            };
            match (HeaderName::try_from(name.trim()), HeaderValue::try_from(&value)) {
                (Ok(name), Ok(_)) if !frames(&name) => Ok((name, value)),
                _ => Err(format!("the gate can't set the header {name:?} to {value:?}")),
            }
        };
        Ok(Self {
            status: status.map(check).transpose()?,
            json,
            headers: headers.into_iter().map(header).collect::<Result<_, _>>()?,
            names_calls,
        })
    }
}

/// The first string that has a placeholder other than the id's.
fn first_with_braces(json: &Value) -> Option<String> {
    match json {
        Value::String(text) => text.replace(AnswerRule::ID, "").contains("{{").then(|| text.clone()),
        Value::Array(items) => items.iter().find_map(first_with_braces),
        Value::Object(keys) => keys.values().find_map(first_with_braces),
        _ => None,
    }
}
