//! The order of precedence.

use std::{net::IpAddr, path::Path, sync::Arc};

use super::{
    Match, Policy, Request, Rule, Section, builtin,
    describe::{Masker, Shape},
    matcher::Proof,
    protected::{self, OwnFiles},
};
use crate::{
    inspect::{
        graphql::Reading,
        socket::{Meaning, Protocol},
    },
    model::{Channel, Holder, Kind, Mode, Reason, Target, Verdict},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub verdict: Verdict,
    /// `None` for what is no write: a read, or the browser's own call.
    pub kind: Option<Kind>,
    pub reason: Reason,
    pub rule: Option<Arc<str>>,
}

impl Decision {
    fn new(verdict: Verdict, kind: Option<Kind>, reason: Reason, rule: Option<&Rule>) -> Self {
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

/// All that decides a session's requests: its mode and policy, above the host's.
pub struct Rules {
    floor: Mode,
    mode: Mode,
    /// The host's policy, then the session's.
    pub(super) policies: [Arc<Policy>; 2],
    digest: String,
    own_files: OwnFiles,
}

impl Rules {
    pub fn new(floor: Mode, host: Arc<Policy>, mode: Mode, own: Arc<Policy>) -> Self {
        let calibrations = [&host, &own].into_iter().filter_map(|policy| policy.calibration.as_deref());
        let texts: Vec<_> = [&*host.text, &*own.text].into_iter().chain(calibrations).collect();
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, texts.join("\0").as_bytes());
        Self {
            own_files: OwnFiles { home: None, names: [&host.files[..], &own.files].concat() },
            floor,
            mode: mode.max(floor),
            policies: [host, own],
            digest: hex::encode(&digest.as_ref()[..16]),
        }
    }

    /// With the gate's home, which mode `auto` protects.
    pub fn at_home(mut self, home: &Path) -> Self {
        self.own_files.home = Some(home.to_string_lossy().into_owned());
        self
    }

    /// The same session's rules under another policy of the host. `None` if they have that one.
    pub fn under(&self, host: &Arc<Policy>) -> Option<Self> {
        (!Arc::ptr_eq(host, &self.policies[0])).then(|| {
            let mut rules = Self::new(self.floor, host.clone(), self.mode, self.policies[1].clone());
            rules.own_files.home = self.own_files.home.clone();
            rules
        })
    }

    /// The policy whose `[judge]` counts. Under a floor of `auto`, a session's own would loosen.
    pub fn judging_policy(&self) -> Option<&Policy> {
        let counted = if self.floor >= Mode::Auto { &self.policies[..1] } else { &self.policies[..] };
        counted.iter().rev().map(|policy| &**policy).find(|policy| policy.judge.is_some())
    }

    /// The variables that hold the key of a judge of either policy.
    pub fn key_variables(&self) -> Vec<String> {
        self.policies
            .iter()
            .filter_map(|policy| policy.judge())
            .flat_map(|judge| judge.key_variables.clone())
            .collect()
    }

    /// Names this version of the two policies.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The stricter of two verdicts: the floor's with the host's policy, and the mode's with both.
    pub fn decide(&self, request: &Request, holder: Holder) -> Decision {
        if request.tool.is_none() && builtin::is_browser_call(&request.action) {
            return Decision::new(Verdict::Block, None, Reason::BrowserCall, None);
        }
        let own = self.layer(request).decide(holder);
        if self.floor == Mode::Off {
            // Such a floor refuses only what the layer above it refuses too.
            return own;
        }
        let floor = Layer::new(self.floor, &self.policies[..1], &self.own_files, request).decide(holder);
        match if floor.verdict > own.verdict { floor } else { own } {
            // No other mode calls a model.
            judged if judged.verdict == Verdict::Judge && self.mode != Mode::Auto => {
                Decision { verdict: Verdict::Ask, ..judged }
            }
            decision => decision,
        }
    }

    /// Whether some rule's verdict on this request could turn on its body.
    pub fn wants_body(&self, request: &Request) -> bool {
        let counts = |rule: &Rule| self.mode != Mode::Off || rule.section == Section::Deny;
        self.mode == Mode::Auto
            || self.floor == Mode::Auto
            || self
                .layer(request)
                .candidates
                .iter()
                .any(|rule| counts(rule) && rule.matcher.wants_body(request))
    }

    /// Whether a twin of this tool call is to get its result.
    pub fn replays(&self, request: &Request) -> bool {
        self.layer(request).loosening(Section::Writes).all(|rule| rule.replays)
    }

    pub fn allows(&self, target: &Target) -> bool {
        allow(&self.policies, target)
    }

    /// How the messages of this socket are to be read.
    pub fn socket_protocol(&self, request: &Request) -> Option<Protocol> {
        self.layer(request).socket_rule().and_then(|rule| rule.socket)
    }

    /// The session's rules that the floor leaves without effect.
    pub fn idle_rules(&self) -> Vec<&str> {
        let idle = Section::ALL.into_iter().filter(|section| section.loosens() && self.floor >= Mode::Auto);
        idle.flat_map(|section| self.policies[1].section(section)).map(|rule| &*rule.label).collect()
    }

    /// Whether an `allowed_hosts` names this very address.
    pub fn names_address(&self, ip: IpAddr) -> bool {
        self.policies
            .iter()
            .flat_map(|policy| policy.allowed_hosts.iter().flatten())
            .any(|host| host.names(ip))
    }

    pub fn masker(&self, key: &[u8; 32]) -> Masker {
        let names: Vec<_> = self.policies.iter().flat_map(|policy| &policy.secret_fields).cloned().collect();
        let values: Vec<_> =
            self.policies.iter().flat_map(|policy| policy.secrets.values()).cloned().collect();
        Masker::new(key, &names, &values)
    }

    /// What the policy and the body add to the request's signature.
    pub fn shape(&self, request: &Request, masker: &Masker) -> Shape {
        let layer = self.layer(request);
        let rules: Vec<_> = layer
            .rules(Section::Signatures)
            .filter(|rule| rule.matcher.matches(request) == Match::Yes)
            .collect();
        let calls = match request.graphql() {
            Reading::Clear(calls) => calls.roots.clone(),
            _ => request
                .calls()
                .filter(|_| request.names_its_protocol())
                .map(<[_]>::to_vec)
                .unwrap_or_default(),
        };
        Shape {
            path: rules
                .iter()
                .find_map(|rule| rule.matcher.path.as_ref()?.template(&masker.url(request.action.path))),
            values: rules.iter().flat_map(|rule| &rule.values).cloned().collect(),
            calls,
        }
    }

    fn layer<'a>(&'a self, request: &'a Request<'a>) -> Layer<'a> {
        Layer::new(self.mode, &self.policies, &self.own_files, request)
    }
}

fn allow(policies: &[Arc<Policy>], target: &Target) -> bool {
    let mut lists = policies.iter().filter_map(|policy| policy.allowed_hosts.as_ref());
    lists.all(|hosts| hosts.iter().any(|host| host.matches(target)))
}

/// One mode with its policies, looking at one request.
struct Layer<'a> {
    mode: Mode,
    policies: &'a [Arc<Policy>],
    own_files: &'a OwnFiles,
    request: &'a Request<'a>,
    /// The rules that may match, in order.
    candidates: Vec<&'a Rule>,
}

impl<'a> Layer<'a> {
    fn new(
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

    fn decide(&self, holder: Holder) -> Decision {
        let action = &self.request.action;
        let declared = self.tightening(Section::Writes);
        let read = declared.is_none().then(|| self.as_read()).flatten();
        let asked = read.is_none().then(|| self.tightening(Section::Ask)).flatten();
        let noise =
            (read.is_none() && declared.is_none() && asked.is_none()).then(|| self.as_noise()).flatten();
        let kind = read.is_none().then_some(if noise.is_some() { Kind::Noise } else { Kind::Work });
        let decision = |verdict, reason, rule| Decision::new(verdict, kind, reason, rule);

        if action.channel != Channel::Tool && !allow(self.policies, action.target) {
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
        if let Some(rule) = self.loosening(Section::SignIn).find(|rule| self.opens_one_thing(rule)) {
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

    /// `Some` for a read, with the rule that says so if it takes one.
    fn as_read(&self) -> Option<Option<&'a Rule>> {
        let request = self.request;
        let by_rule = || self.loosening(Section::Reads).next().map(Some);
        let by_socket = |proves: &dyn Fn(Protocol) -> bool| {
            self.socket_rule().filter(|rule| rule.socket.is_some_and(proves)).map(Some)
        };
        match (request.action.channel, request.message) {
            (Channel::Http, _) if request.is_plain_read() && !self.hides_an_operation() => Some(None),
            (Channel::Http, _) => by_rule().or_else(|| {
                by_socket(&|protocol| protocol == Protocol::SocketIo && request.is_idle_polling())
            }),
            (Channel::Tool, _) => by_rule(),
            (Channel::Socket, _) if request.is_plain_handshake() => by_socket(&|_| true),
            (Channel::Message, Some(message)) => {
                let is_harmless = match message.meaning {
                    Meaning::Control => true,
                    Meaning::Operation { .. } => {
                        matches!(request.graphql(), Reading::Clear(calls) if calls.is_read)
                    }
                    Meaning::Event { .. } | Meaning::Opaque => false,
                };
                let is_listening =
                    self.socket_rule().is_some_and(|rule| rule.socket == Some(Protocol::Listen));
                by_socket(&|protocol| {
                    protocol == Protocol::Unguarded || (is_harmless && Some(protocol) == message.protocol)
                })
                .or_else(|| by_rule().filter(|_| !is_listening))
            }
            _ => None,
        }
    }

    /// Whether a GET carries a mutation, or, at a GraphQL endpoint, what could be one.
    fn hides_an_operation(&self) -> bool {
        self.request.may_hold_graphql()
            && match self.request.graphql() {
                Reading::Absent => false,
                Reading::Clear(calls) => !calls.is_read,
                Reading::Unclear { may_mutate: true } => true,
                Reading::Unclear { .. } | Reading::HashOnly(_) => self.is_graphql_endpoint(),
            }
    }

    fn is_graphql_endpoint(&self) -> bool {
        self.rules(Section::Reads).any(|rule| {
            rule.matcher.proof == Some(Proof::Graphql) && rule.matcher.place(self.request) != Match::No
        })
    }

    fn can_ask_for_the_text(&self) -> bool {
        self.request.action.channel == Channel::Http
            && matches!(self.request.graphql(), Reading::HashOnly(_))
            && self.is_graphql_endpoint()
    }

    /// Every mutation shares a GraphQL endpoint with the sign-in, so there a rule opens one field.
    fn opens_one_thing(&self, rule: &Rule) -> bool {
        let matcher = &rule.matcher;
        let looks_like_graphql = || {
            self.is_graphql_endpoint() || self.request.action.path.to_ascii_lowercase().contains("graphql")
        };
        match self.request.graphql() {
            Reading::Clear(calls) => {
                calls.roots.len() == 1 && (!matcher.graphql.is_empty() || matcher.secret.is_some())
            }
            Reading::HashOnly(_) | Reading::Unclear { may_mutate: true } => false,
            Reading::Absent | Reading::Unclear { .. } => !looks_like_graphql(),
        }
    }

    /// `Some` for noise, with the rule that says so if it takes one.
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

    /// The strictest of those that name this place.
    fn socket_rule(&self) -> Option<&'a Rule> {
        self.rules(Section::Sockets)
            .filter(|rule| rule.matcher.matches(self.request) == Match::Yes)
            .max_by_key(|rule| rule.socket)
    }

    fn tightening(&self, section: Section) -> Option<&'a Rule> {
        self.rules(section).find(|rule| rule.matcher.matches(self.request) >= Match::Maybe)
    }

    /// A rule about a place says nothing of a socket there, nor of messages that it does not look into.
    fn loosening(&self, section: Section) -> impl Iterator<Item = &'a Rule> {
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

    fn rules(&self, section: Section) -> impl Iterator<Item = &'a Rule> {
        self.candidates.iter().copied().filter(move |rule| rule.section == section)
    }
}
