//! Decides one request under one mode. [`Layer::decide`] is the order of precedence among the kinds of rule.

use std::sync::Arc;

use super::{
    Link, Match, Policy, Request, Rule, Section, builtin,
    protected::{self, OwnFiles},
};
use crate::{
    model::{Channel, Holder, Kind, Mode, Reason, Target, Verdict},
    protocol::{Effect, ProtocolId, Reading, SocketKind},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    /// `None` if the request is not a write, but a read or the browser's own call.
    pub kind: Option<Kind>,
    pub reason: Reason,
    pub rule: Option<Arc<str>>,
}

impl Decision {
    pub(super) fn new(verdict: Verdict, kind: Option<Kind>, reason: Reason, rule: Option<&Rule>) -> Self {
        Self { verdict, kind, reason, rule: rule.map(|rule| rule.label.clone()) }
    }

    /// Refuses the request for a cause that lies outside the policy.
    pub fn refused(self, reason: Reason) -> Self {
        match self.reason {
            Reason::BrowserCall => self,
            _ => Self { verdict: Verdict::Block, reason, rule: None, kind: self.kind },
        }
    }
}

pub(super) fn is_host_allowed(policies: &[Arc<Policy>], target: &Target) -> bool {
    let mut lists = policies.iter().filter_map(|policy| policy.allowed_hosts.as_ref());
    lists.all(|hosts| hosts.iter().any(|host| host.matches(target)))
}

/// One mode with its policies, looking at one request.
pub(super) struct Layer<'a> {
    mode: Mode,
    policies: &'a [Arc<Policy>],
    own_files: &'a OwnFiles,
    request: &'a Request<'a>,
    /// The rules that may match, in order.
    pub candidates: Vec<&'a Rule>,
}

impl<'a> Layer<'a> {
    pub(super) fn new(
        mode: Mode,
        policies: &'a [Arc<Policy>],
        own_files: &'a OwnFiles,
        request: &'a Request<'a>,
    ) -> Self {
        let of = |policy: &'a Arc<Policy>| {
            policy.index.candidates(request).into_iter().map(|number| &policy.rules[number])
        };
        Self { mode, policies, own_files, request, candidates: policies.iter().flat_map(of).collect() }
    }

    pub(super) fn decide(&self, holder: Holder) -> Decision {
        let action = &self.request.action;
        let declared = self.tightening(Section::Writes);
        let read = declared.is_none().then(|| self.as_read()).flatten();
        let asked = read.is_none().then(|| self.tightening(Section::Ask)).flatten();
        let noise =
            (read.is_none() && declared.is_none() && asked.is_none()).then(|| self.as_noise()).flatten();
        let kind = read.is_none().then_some(if noise.is_some() { Kind::Noise } else { Kind::Work });
        let decision = |verdict, reason, rule| Decision::new(verdict, kind, reason, rule);

        if action.channel != Channel::Tool && !is_host_allowed(self.policies, action.target) {
            return decision(Verdict::Block, Reason::HostNotAllowed, None);
        }
        if let Some(rule) = self.tightening(Section::Deny) {
            return decision(Verdict::Block, Reason::DenyRule, Some(rule));
        }
        if let Some(rule) = read {
            return decision(Verdict::Pass, Reason::Read, rule);
        }
        if self.mode == Mode::Off {
            return decision(Verdict::Pass, Reason::Off, None);
        }
        if let Some(rule) = self.loosening(Section::SignIn).find(|rule| self.opens_one_call(rule)) {
            return Decision::new(Verdict::Send, Some(Kind::SignIn), Reason::SignIn, Some(rule));
        }
        if holder == Holder::Person {
            return decision(Verdict::Send, Reason::Person, None);
        }
        if declared.is_none() && (self.mode > Mode::Record || asked.is_some()) && self.can_ask_for_the_text()
        {
            return Decision::new(Verdict::Block, Some(Kind::Noise), Reason::PersistedQuery, None);
        }
        if self.mode == Mode::Rehearse {
            let reason =
                if action.channel == Channel::Socket { Reason::SocketRefused } else { Reason::Rehearse };
            return decision(Verdict::Block, reason, declared.or(noise.flatten()));
        }
        if asked.is_some() {
            return decision(Verdict::Ask, Reason::AskRule, asked);
        }
        if self.mode == Mode::Record {
            return decision(Verdict::Send, Reason::Record, declared);
        }
        let allowed = self.loosening(Section::Allow).next();
        if let (None, Some(rule)) = (allowed, noise) {
            return decision(Verdict::Block, Reason::Noise, rule);
        }
        if let Some(rule) = (self.mode == Mode::Auto).then(|| self.protection()).flatten() {
            return Decision { rule: Some(rule), ..decision(Verdict::Ask, Reason::Protected, None) };
        }
        match allowed {
            Some(rule) => decision(Verdict::Send, Reason::AllowRule, Some(rule)),
            // What a socket will carry can't be judged when it opens.
            None if self.mode == Mode::Auto && action.channel != Channel::Socket => {
                decision(Verdict::Judge, Reason::Ask, declared)
            }
            None => decision(Verdict::Ask, Reason::Ask, declared),
        }
    }

    /// The rule, or the built-in case, that keeps a write from the judge.
    fn protection(&self) -> Option<Arc<str>> {
        let by_rule = self.tightening(Section::Protected).map(|rule| rule.label.clone());
        by_rule.or_else(|| protected::case(self.request, self.own_files).map(Into::into))
    }

    /// `Some` for a read, holding the rule that makes it one, if a rule was needed.
    fn as_read(&self) -> Option<Option<&'a Rule>> {
        let request = self.request;
        let by_rule = || self.loosening(Section::Reads).next().map(Some);
        let by_socket = |proves: &dyn Fn(SocketKind) -> bool| {
            self.socket_rule().filter(|rule| rule.socket.is_some_and(proves)).map(Some)
        };
        let is_harmless = |kind: SocketKind| {
            let effect = kind.protocol().and_then(|protocol| request.reading(protocol).effect());
            match request.message {
                Some(message) => {
                    message.protocol == kind.protocol()
                        && matches!(effect, Some(Effect::Control | Effect::Read))
                }
                None => effect == Some(Effect::Control) && !request.is_overridden(),
            }
        };
        let is_a_link_that_writes = || matches!(request.link(), Link::Writes(_));
        match request.action.channel {
            Channel::Http if request.is_plain_read() && !self.hides_a_call() && !is_a_link_that_writes() => {
                Some(None)
            }
            Channel::Http => by_rule().or_else(|| by_socket(&is_harmless)),
            Channel::Tool => by_rule(),
            Channel::Socket if request.action.is_websocket() && request.can_be_a_handshake() => {
                by_socket(&|_| true)
            }
            Channel::Message => {
                let is_listening =
                    self.socket_rule().is_some_and(|rule| rule.socket == Some(SocketKind::Listen));
                by_socket(&|kind| kind == SocketKind::Unguarded || is_harmless(kind))
                    .or_else(|| by_rule().filter(|_| !is_listening))
            }
            _ => None,
        }
    }

    /// Whether a GET carries a call that writes. At a protocol's known endpoint, an unreadable call counts
    /// too.
    fn hides_a_call(&self) -> bool {
        self.request.telling_readings().any(|(protocol, reading)| match reading {
            Reading::Unclear { .. } | Reading::HashOnly(_) if self.is_endpoint_of(protocol) => true,
            _ => reading.shows_a_write(),
        })
    }

    fn is_endpoint_of(&self, protocol: ProtocolId) -> bool {
        self.rules(Section::Reads).any(|rule| {
            rule.matcher.protocol == Some(protocol) && rule.matcher.place(self.request) != Match::No
        })
    }

    fn can_ask_for_the_text(&self) -> bool {
        self.request.action.channel == Channel::Http
            && (self.request.telling_readings()).any(|(protocol, reading)| {
                matches!(reading, Reading::HashOnly(_)) && self.is_endpoint_of(protocol)
            })
    }

    /// Whether this `sign_in` rule lets no other call through. Where all writes share the sign-in's URL, as
    /// in GraphQL, the rule may allow only a single call.
    fn opens_one_call(&self, rule: &Rule) -> bool {
        let (matcher, path) = (&rule.matcher, self.request.action.path.to_ascii_lowercase());
        let telling = self.request.readings().filter(|(protocol, _)| protocol.about().tells_effects);
        telling.into_iter().all(|(protocol, reading)| match reading {
            Reading::Clear(calls) => {
                calls.names.len() == 1
                    && (!matcher.names(protocol.about().key).is_empty() || matcher.secret.is_some())
            }
            Reading::HashOnly(_) | Reading::Unclear { may_write: true } => false,
            Reading::Absent | Reading::Unclear { .. } => {
                !self.is_endpoint_of(protocol) && !path.contains(protocol.about().name)
            }
        })
    }

    /// `Some` for noise, holding the rule that makes it so, if a rule was needed.
    fn as_noise(&self) -> Option<Option<&'a Rule>> {
        let action = &self.request.action;
        let mut hosts = self.policies.iter().flat_map(|policy| &policy.noise_hosts);
        if self.request.is_beacon
            || builtin::is_noise(action)
            || (action.channel != Channel::Tool && hosts.any(|host| host.matches(action.target)))
        {
            return Some(None);
        }
        self.rules(Section::Noise).find(|rule| rule.matcher.matches(self.request) == Match::Yes).map(Some)
    }

    /// The strictest `sockets` rule that matches this URL.
    pub(super) fn socket_rule(&self) -> Option<&'a Rule> {
        self.rules(Section::Sockets)
            .filter(|rule| rule.matcher.matches(self.request) == Match::Yes)
            .max_by_key(|rule| rule.socket)
    }

    fn tightening(&self, section: Section) -> Option<&'a Rule> {
        self.rules(section).find(|rule| rule.matcher.matches(self.request) >= Match::Maybe)
    }

    /// The matching rules that loosen. A rule that matches on the URL alone applies neither to a
    /// socket at that URL nor to its messages.
    pub(super) fn loosening(&self, section: Section) -> impl Iterator<Item = &'a Rule> {
        self.rules(section).filter(|rule| {
            let applies = match self.request.action.channel {
                Channel::Http => true,
                Channel::Tool => !rule.matcher.tools.is_empty(),
                Channel::Message => rule.matcher.looks_into_messages(),
                _ => false,
            };
            applies && rule.matcher.matches(self.request) == Match::Yes
        })
    }

    pub(super) fn rules(&self, section: Section) -> impl Iterator<Item = &'a Rule> {
        self.candidates.iter().copied().filter(move |rule| rule.section == section)
    }
}
