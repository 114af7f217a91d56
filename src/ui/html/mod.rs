//! The pages that the gate draws. Whatever came from a client goes in through [`Text`].

mod card;
mod fields;
mod report;
mod sheet;

use std::fmt::{self, Display};

pub use self::{card::Card, report::report};
use crate::model::{State, Write, format};

pub const STYLE: &str = include_str!("style.css");

/// Text that stays text in HTML, with control characters made visible.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, mut from) = (visible_lines(self.0), 0);
        for (at, symbol) in text.match_indices(['&', '<', '>', '"', '\'']) {
            write!(f, "{}&#{};", &text[from..at], symbol.as_bytes()[0])?;
            from = at + 1;
        }
        f.write_str(&text[from..])
    }
}

/// Text with URLs in it, which may break between their segments.
struct Url<'a>(&'a str);

impl Display for Url<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains("://") {
            return Text(self.0).fmt(f);
        }
        // The title has it in one piece, for whoever reads the markup.
        write!(f, "<span title=\"{}\">", Text(self.0))?;
        let mut pieces = self.0.split_inclusive(['/', '?', '&']).peekable();
        while let Some(piece) = pieces.next() {
            write!(
                f,
                "{}{}",
                Text(piece),
                if pieces.peek().is_some_and(|next| *next != "/") { "<wbr>" } else { "" }
            )?;
        }
        f.write_str("</span>")
    }
}

/// The gate's own sentences, in which backticks mark a command or a name.
struct Prose<'a>(&'a str);

impl Display for Prose<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some((before, (code, after))) =
            rest.split_once('`').and_then(|(before, rest)| Some((before, rest.split_once('`')?)))
        {
            write!(f, "{}<code>{}</code>", Text(before), Text(code))?;
            rest = after;
        }
        Text(rest).fmt(f)
    }
}

/// Spells out every control character but the line break.
fn visible_lines(text: &str) -> String {
    text.replace("\r\n", "\n").split('\n').map(format::visible).collect::<Vec<_>>().join("\n")
}

pub fn page(title: &str, body: &str) -> String {
    fmt::from_fn(|f| document(f, "", title, &body)).to_string()
}

fn document(f: &mut fmt::Formatter<'_>, head: &str, title: &str, body: &dyn Display) -> fmt::Result {
    write!(
        f,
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
    let rest = match write.filter(|write| write.state == State::Unknown) {
        Some(Write { id, .. }) => format!(
            "<p class=lead><b>Check the site first, and do not send it again.</b> Then say what you found, in the \
             console or with <code>writegate resolve {} --applied</code> or <code>--not-applied</code>.</p>{card}",
            Text(id)
        ),
        None => format!("{card}<p class=faint>{back} to carry on.</p>"),
    };
    page(title, &format!("<h1>{}</h1><p class=lead>{}</p>{rest}", Text(title), Prose(sentence)))
}
