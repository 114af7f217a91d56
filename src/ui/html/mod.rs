//! The pages that the gate draws. Whatever came from a client goes in through [`Text`].

mod card;
mod report;

use std::fmt::{self, Display, Write as _};

pub use self::{card::Card, report::report};
use crate::model::{Write, format};

pub const STYLE: &str = include_str!("style.css");

/// Text that stays text in HTML, with control characters made visible.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        visible_lines(self.0).chars().try_for_each(|symbol| match symbol {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(symbol)),
            _ => f.write_char(symbol),
        })
    }
}

/// Spells out every control character but the line break.
fn visible_lines(text: &str) -> String {
    text.replace("\r\n", "\n").split('\n').map(format::visible).collect::<Vec<_>>().join("\n")
}

pub fn page(title: &str, body: &str) -> String {
    document("", title, body)
}

fn document(head: &str, title: &str, body: &str) -> String {
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8>{head}<meta name=viewport content='width=device-width,initial-scale=1'>\
         <link rel=icon href=data:,><title>{} · writegate</title><style>{STYLE}</style>\
         <main><p class=brand>writegate</p>{body}</main></html>",
        Text(title)
    )
}

/// What a navigation shows in place of the origin's page. `back` is the URL of the page that it left.
pub fn notice(title: &str, sentence: &str, write: Option<&Write>, back: Option<&str>) -> String {
    let card = write.map(|write| Card::of(write).to_string()).unwrap_or_default();
    let back = match back.filter(|url| url.starts_with("http://") || url.starts_with("https://")) {
        Some(url) => format!("<a href=\"{}\">Go back</a>", Text(url)),
        None => "Go back".into(),
    };
    page(
        title,
        &format!(
            "<h1>{}</h1><p class=lead>{}</p>{card}<p class=faint>{back} to carry on.</p>",
            Text(title),
            Text(sentence)
        ),
    )
}
