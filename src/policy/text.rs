//! TOML files as people save them, and errors that name the line.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The keys that stand above the first rule.
const LISTS: [&str; 4] = ["allowed_hosts", "noise_hosts", "secret_fields", "use"];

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
    /// Takes UTF-8 or UTF-16 as editors save it: with a byte order mark or without, and any line end.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let encoding = match bytes {
            [1..=255, 0, ..] => encoding_rs::UTF_16LE,
            [0, 1..=255, ..] => encoding_rs::UTF_16BE,
            _ => encoding_rs::UTF_8,
        };
        let (text, _, damaged) = encoding.decode(bytes);
        let text = Self { name: name.to_owned(), text: text.replace("\r\n", "\n").replace('\r', "\n") };
        match text.text.find(['\u{fffd}', '\0']).filter(|_| damaged || text.text.contains('\0')) {
            Some(at) => Err(text.error(at..at, "this is not UTF-8; save the file as UTF-8")),
            None => Ok(text),
        }
    }

    /// Reads the TOML, and blames a line if it does not fit `T`.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let line = self.text.lines().nth(self.line(span.start) - 1).unwrap_or_default();
            let cause = if line.contains(['“', '”', '‘', '’']) {
                "curly quotes are not quotes in TOML: use \" in their place".into()
            } else if line.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
                "this line has a no-break or zero-width space: type it again".into()
            } else if line.trim_start().starts_with("```") {
                "this is a Markdown code fence, not TOML: remove it, and the one at the end".into()
            } else {
                reword(error.message(), line)
            };
            self.error(span, cause)
        })
    }

    pub(super) fn line(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }

    pub(super) fn error(&self, span: Range<usize>, cause: impl Into<String>) -> Error {
        Error { file: self.name.clone(), line: self.line(span.start), cause: cause.into() }
    }
}

/// Puts serde's complaints in a policy writer's terms.
fn reword(message: &str, line: &str) -> String {
    let line = line.trim();
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let unknown = names.next().unwrap_or_default();
        let known: Vec<_> = names.collect();
        let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
        return match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            _ if known.contains(&"path") && LISTS.contains(&unknown) => {
                format!("unknown key `{unknown}` in a rule; move it above the first [[rule]]")
            }
            Some(best) if likeness(best) > 0.85 => format!("unknown key `{unknown}`; did you mean `{best}`?"),
            _ => format!("unknown key `{unknown}`; the keys here are {}", known.join(", ")),
        };
    }
    match message.strip_suffix("expected a sequence") {
        Some(_) if line.starts_with('[') => format!("a rule takes double brackets: [{line}]"),
        Some(found) => format!("{found}expected a list such as [\"one\", \"two\"]"),
        None => message.to_owned(),
    }
}
