//! TOML files as people save them, and errors that name the line.

mod expected;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::expected::Expected;

/// The keys that stand above the first rule.
const TOP_LEVEL_KEYS: [&str; 7] = [
    "allowed_hosts",
    "hold_cookies",
    "local_network_access",
    "noise_hosts",
    "protobuf",
    "secret_fields",
    "use",
];

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct Error {
    pub file: String,
    pub line: usize,
    pub cause: String,
}

/// A TOML file's text, with the name to blame in errors.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Policy")]
pub struct Text {
    /// The file's name, for errors and for a write's `rule`.
    pub name: String,
    /// TOML.
    pub text: String,
}

impl Text {
    /// Turns each kind of line ending into a line feed.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.replace("\r\n", "\n").replace('\r', "\n") }
    }

    /// Reads the TOML, and blames a line if it does not fit `T`.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        let blame = |error: &toml::de::Error, expected| {
            let span = error.span().unwrap_or_default();
            let line = self.text.lines().nth(self.line(span.start) - 1).unwrap_or_default();
            let cause = if line.contains(['“', '”', '‘', '’']) {
                "curly quotes are not quotes in TOML: use \" in their place".into()
            } else if line.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
                "this line has a no-break or zero-width space: type it again".into()
            } else if line.trim_start().starts_with("```") {
                "this is a Markdown code fence, not TOML: remove it, and the one at the end".into()
            } else {
                let found = self.text.get(span.clone()).unwrap_or_default();
                advice(expected, found, line.trim()).unwrap_or_else(|| error.message().into())
            };
            self.error(span, cause)
        };
        let document =
            toml::Deserializer::parse(&self.text).map_err(|error| blame(&error, Expected::Other))?;
        serde_path_to_error::deserialize(document)
            .map_err(|error| blame(error.inner(), Expected::at::<T>(error.path())))
    }

    pub(super) fn line(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }

    pub(super) fn error(&self, span: Range<usize>, cause: impl Into<String>) -> Error {
        Error { file: self.name.clone(), line: self.line(span.start), cause: cause.into() }
    }
}

/// Says what is wrong with the text `found`, in the terms of someone who writes a policy.
fn advice(expected: Expected, found: &str, line: &str) -> Option<String> {
    match expected {
        Expected::Key { unknown, known } => {
            let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
            Some(match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
                _ if known.contains(&"path") && TOP_LEVEL_KEYS.contains(&&*unknown) => {
                    format!("unknown key `{unknown}` in a rule; move it above the first [[rule]]")
                }
                Some(best) if likeness(best) > 0.85 => {
                    format!("unknown key `{unknown}`; did you mean `{best}`?")
                }
                _ => format!("unknown key `{unknown}`; the keys here are {}", known.join(", ")),
            })
        }
        Expected::List if line.starts_with('[') => Some(format!("a rule takes double brackets: [{line}]")),
        Expected::List => {
            let kind = found.parse::<toml::Value>().ok().filter(|value| !value.is_array())?.type_str();
            Some(format!("invalid type: {kind} {found}, expected a list such as [\"one\", \"two\"]"))
        }
        Expected::Other => None,
    }
}
