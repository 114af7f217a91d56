//! A rule in the making, as TOML.

use std::sync::Arc;

use super::Replay;
use crate::{
    model::{Channel, Hint, Holder, Kind, Mode, Verdict},
    policy::{Policy, Rules, Text},
    redact::template_path,
};

pub struct Draft(String);

impl Draft {
    pub fn new(section: &str) -> Self {
        Self(format!("[[{section}]]\n"))
    }

    /// A rule for this request's host and path, with its ids as wildcards.
    pub fn at(section: &str, request: &Replay) -> Self {
        let action = request.action();
        let template = template_path(action.path);
        let segments =
            template.split('/').map(|segment| if segment.contains(['*', '{', '}']) { "*" } else { segment });
        Self::new(section)
            .with("host", action.target.authority())
            .with("path", segments.collect::<Vec<_>>().join("/"))
    }

    pub fn into_text(self) -> String {
        self.0
    }

    pub fn with(self, key: &str, value: impl Into<toml::Value>) -> Self {
        Self(format!("{}{key} = {}\n", self.0, value.into()))
    }

    /// `None` unless the rule loads, and then lets the request pass or makes it noise.
    pub fn proved(self, request: &Replay, why: &str) -> Option<Hint> {
        let mut text = Text { name: "hint".into(), text: self.0.clone() };
        let socket = request.protocol_by_head().filter(|_| request.action().channel == Channel::Message);
        if let Some(name) = socket.and_then(|protocol| protocol.about().socket_name) {
            // The user's policy has this rule already, or the socket would not have opened.
            text.text += &Self::at("sockets", request).with("protocol", name).0;
        }
        let policy = Arc::new(Policy::compile(&text, &|_| None).ok()?);
        let decision =
            request.decide(&Rules::new(Mode::Off, Arc::default(), Mode::Rehearse, policy), Holder::Guard);
        let works = decision.verdict != Verdict::Block || decision.kind == Some(Kind::Noise);
        works.then(|| Hint { why: format!("{why}, add this to your policy"), rule: self.0 })
    }
}
