//! Small pieces of wording that the terminal, pages and Markdown share.

use std::fmt::Display;

/// A code such as `not_sent`, as words.
pub fn spaced(code: impl Display) -> String {
    code.to_string().replace('_', " ")
}

/// Such as `1 write` or `3 writes`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
