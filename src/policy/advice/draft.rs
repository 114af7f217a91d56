//! A rule in the making, as TOML with one key a line.

use std::sync::Arc;

use super::Replay;
use crate::{
    model::{Channel, Holder, Kind, MASK, Mode, Verdict},
    policy::{
        Policy, Rules, Text,
        signs::{DASH_TRIGGERS, Place, Selector},
    },
    redact::template_path,
};

#[derive(Default)]
pub struct Draft {
    head: String,
    /// The conditions on the query, on headers and on fields.
    tables: [toml::Table; 3],
    is_cautious: bool,
}

impl Draft {
    pub fn new(section: &str) -> Self {
        Self::of(format!("[[{section}]]\n"))
    }

    pub fn of(text: String) -> Self {
        Self { head: text, ..Self::default() }
    }

    /// A rule for this request's host and path, with its ids as wildcards.
    pub fn at(section: &str, request: &Replay) -> Self {
        let action = request.action();
        let template = template_path(action.path).replace("{id}", "*");
        let is_odd = |segment: &str| segment.contains("**") || segment.contains(['{', '}']);
        let segments = template.split('/').map(|segment| if is_odd(segment) { "*" } else { segment });
        Self::new(section)
            .with("host", action.target.authority())
            .with("path", segments.collect::<Vec<_>>().join("/"))
    }

    pub fn with(mut self, key: &str, value: impl Into<toml::Value>) -> Self {
        self.head += &format!("{key} = {}\n", value.into());
        self
    }

    /// Adds the condition that this name has a value that fits `pattern`.
    pub fn needing(mut self, place: Place, name: &str, pattern: &str) -> Self {
        self.tables[place as usize].insert(name.into(), pattern.into());
        self
    }

    /// Adds the condition that each selector has the same value again. A selector that holds a secret or free
    /// text need only be present.
    pub fn pinning(self, selectors: &[Selector]) -> Self {
        selectors.iter().fold(self, |draft, Selector { place, name, value }| {
            let name = if name.starts_with(DASH_TRIGGERS) { "changedPropIds[*]" } else { name };
            let is_a_name = value.len() <= 100 && !value.contains(MASK) && !value.contains(char::is_control);
            draft.needing(*place, name, &if is_a_name { literal(value) } else { "*".into() })
        })
    }

    pub fn cautious(self) -> Self {
        Self { is_cautious: true, ..self }
    }

    pub fn into_text(mut self) -> String {
        for (key, table) in ["query", "headers", "fields"].into_iter().zip(std::mem::take(&mut self.tables)) {
            if !table.is_empty() {
                self = self.with(key, table);
            }
        }
        if self.is_cautious { self.with("cautious", true).head } else { self.head }
    }

    /// The rule's text, if the rule loads and then lets the request pass or makes it noise.
    pub fn proved(self, request: &Replay) -> Option<String> {
        let rule = self.into_text();
        let mut text = Text { name: "draft".into(), text: rule.clone() };
        let socket = request.socket_protocol().filter(|_| request.action().channel == Channel::Message);
        if let Some(name) = socket.and_then(|protocol| protocol.about().socket_name) {
            // The user's policy has this rule already, or the socket would not have opened.
            text.text += &Self::at("sockets", request).with("protocol", name).head;
        }
        let policy = Arc::new(Policy::compile(&text, &|_| None).ok()?);
        let decision =
            request.decide(&Rules::new(Mode::Off, Arc::default(), Mode::Rehearse, policy), Holder::Guard);
        let is_noise = decision.kind == Some(Kind::Noise) && decision.rule.is_some();
        (decision.verdict != Verdict::Block || is_noise).then_some(rule)
    }
}

/// A pattern that fits this text alone.
pub fn literal(text: &str) -> String {
    let escape =
        |symbol: char| if "*?[".contains(symbol) { format!("[{symbol}]") } else { symbol.to_string() };
    text.chars().map(escape).collect()
}

/// The rule of another kind with the same conditions, as far as that kind can have them.
pub fn as_kind(rule: &str, section: &str) -> String {
    let is_special =
        |line: &&str| ["protocol =", "sql =", "cautious ="].iter().any(|key| line.starts_with(key));
    let conditions = rule.lines().skip(1).filter(|line| !is_special(line));
    let caution = (section == "reads").then_some("cautious = true");
    conditions.chain(caution).fold(format!("[[{section}]]\n"), |text, line| text + line + "\n")
}
