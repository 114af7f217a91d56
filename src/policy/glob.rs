//! Patterns for names and values.

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

/// A pattern for a value: `*`, `?` and `[…]`. A number or a boolean stands for its text.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Glob {
    exact: GlobMatcher,
    any_case: GlobMatcher,
}

impl Glob {
    pub fn pattern(&self) -> &str {
        self.exact.glob().glob()
    }

    pub fn matches(&self, value: &str) -> bool {
        self.exact.is_match(value)
    }

    pub fn matches_in_any_case(&self, value: &str) -> bool {
        self.any_case.is_match(value)
    }
}

impl TryFrom<toml::Value> for Glob {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => value.to_string(),
            toml::Value::Table(_) => {
                return Err("quote a nested name as one key: { \"a.b\" = \"value\" }".into());
            }
            other => {
                return Err(format!(
                    "a pattern must be a string, a number or a boolean, not this {}",
                    other.type_str()
                ));
            }
        };
        // The glob crate gives `**` and braces a meaning that a value's pattern does not have.
        let mut pattern = String::new();
        let mut in_class = false;
        for symbol in text.chars() {
            match symbol {
                '*' if !in_class && pattern.ends_with('*') => {}
                '{' | '}' if !in_class => pattern.extend(['[', symbol, ']']),
                _ => pattern.push(symbol),
            }
            in_class = (in_class || symbol == '[') && symbol != ']';
        }
        let compile = |any_case| {
            let glob = GlobBuilder::new(&pattern).case_insensitive(any_case).backslash_escape(false).build();
            glob.map(|glob| glob.compile_matcher())
                .map_err(|error| format!("{text:?} is not a pattern: {}", error.kind()))
        };
        Ok(Self { exact: compile(false)?, any_case: compile(true)? })
    }
}
