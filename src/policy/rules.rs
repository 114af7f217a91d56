//! A session's mode and policy, layered on the host's, and the questions that the gate asks of them.

use std::{net::IpAddr, path::Path, sync::Arc};

use super::{
    AnswerRule, Link, Match, Policy, Request, Rule, Section, builtin,
    decide::{Decision, Layer, is_host_allowed},
    protected::OwnFiles,
};
use crate::{
    body::overrides::{BodyKind, Overrides},
    model::{Action, Holder, Mode, Reason, Target, Verdict},
    protocol::SocketKind,
    redact::{Background, Masker, Shape},
};

/// Everything that decides a session's requests. The host's mode is the floor: no session may be looser.
pub struct Rules {
    floor: Mode,
    mode: Mode,
    /// In order: the host's policy, the session's own, the rules that the session has learnt, and then one
    /// policy for each rule that an approver has saved.
    pub(super) policies: Vec<Arc<Policy>>,
    digest: String,
    own_files: OwnFiles,
}

impl Rules {
    pub fn new(floor: Mode, host: Arc<Policy>, mode: Mode, own: Arc<Policy>) -> Self {
        Self::of(floor, mode, vec![host, own], None)
    }

    fn of(floor: Mode, mode: Mode, policies: Vec<Arc<Policy>>, home: Option<String>) -> Self {
        let calibrations = policies.iter().filter_map(|policy| policy.calibration.as_deref());
        let texts: Vec<_> = policies.iter().map(|policy| &*policy.text).chain(calibrations).collect();
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, texts.join("\0").as_bytes());
        Self {
            own_files: OwnFiles { home, names: policies.iter().flat_map(|it| it.files.clone()).collect() },
            floor,
            mode: mode.max(floor),
            policies,
            digest: hex::encode(&digest.as_ref()[..16]),
        }
    }

    /// The same rules, with these in place of those learnt so far.
    pub fn with_learnt(&self, learnt: Policy) -> Self {
        let saved = self.policies.get(3..).unwrap_or_default();
        let policies = [&self.policies[..2], &[Arc::new(learnt)], saved].concat();
        Self::of(self.floor, self.mode, policies, self.own_files.home.clone())
    }

    /// The same rules, with one that an approver has saved.
    pub fn with_saved(&self, saved: Policy) -> Self {
        let mut policies = self.policies.clone();
        policies.resize_with(policies.len().max(3), Arc::default);
        policies.push(Arc::new(saved));
        Self::of(self.floor, self.mode, policies, self.own_files.home.clone())
    }

    /// The names of the presets in use.
    pub fn presets(&self) -> Vec<String> {
        self.policies.iter().flat_map(|policy| policy.presets.clone()).collect()
    }

    /// Tells the rules where the gate's home is, since mode `auto` protects it.
    pub fn at_home(mut self, home: &Path) -> Self {
        self.own_files.home = Some(home.to_string_lossy().into_owned());
        self
    }

    /// The same session's rules under another policy of the host. `None` if that policy is already in use.
    pub fn under(&self, host: &Arc<Policy>) -> Option<Self> {
        (!Arc::ptr_eq(host, &self.policies[0])).then(|| {
            let policies = [std::slice::from_ref(host), &self.policies[1..]].concat();
            Self::of(self.floor, self.mode, policies, self.own_files.home.clone())
        })
    }

    /// The policy whose `[judge]` is used. Under a floor of `auto` only the host's counts, since a
    /// session's own judge could be more lenient.
    pub fn judging_policy(&self) -> Option<&Policy> {
        let counted = if self.floor >= Mode::Auto { &self.policies[..1] } else { &self.policies[..] };
        counted.iter().rev().map(|policy| &**policy).find(|policy| policy.judge.is_some())
    }

    /// The variables that no child may inherit: a judge's key, a credential, a certificate's password.
    pub fn secret_variables(&self) -> Vec<String> {
        let of = |policy: &Arc<Policy>| {
            let keys = policy.judge().into_iter().flat_map(|judge| &judge.key_variables);
            let passwords = policy.client_certs.iter().flat_map(|rule| &rule.password_env);
            keys.chain(policy.credentials.iter().map(|rule| &rule.env))
                .chain(passwords)
                .cloned()
                .collect::<Vec<_>>()
        };
        self.policies.iter().flat_map(of).collect()
    }

    /// The host's policy, and then the session's own.
    pub fn host_and_own(&self) -> [&Arc<Policy>; 2] {
        [&self.policies[0], &self.policies[1]]
    }

    /// A hash of the text of all the policies and calibrations in use.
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
            // A floor of `off` refuses nothing that the session's layer does not refuse too.
            return own;
        }
        let floor = Layer::new(self.floor, &self.policies[..1], &self.own_files, request).decide(holder);
        match if floor.verdict > own.verdict { floor } else { own } {
            // Only a session in mode `auto` calls a model. In any other, a person is asked.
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
            || self.turns_on_overrides(request.action)
            || self
                .layer(request)
                .candidates
                .iter()
                .any(|rule| counts(rule) && rule.matcher.wants_body(request))
    }

    /// Whether a method override in the body, which has not been read, could change the decision.
    pub fn turns_on_overrides(&self, action: Action) -> bool {
        let unread = Request::new(action, None);
        if !action.has_body
            || self.layer(&unread).candidates.is_empty()
            || BodyKind::of(action.headers) == BodyKind::Opaque
        {
            return false;
        }
        let mut with_no_override = Request::new(action, None);
        with_no_override.scanned = Some(Overrides::default());
        self.decide(&unread, Holder::Guard) != self.decide(&with_no_override, Holder::Guard)
    }

    /// Whether a duplicate of this tool call gets the first call's result instead of running again.
    pub fn replays(&self, request: &Request) -> bool {
        self.layer(request).loosening(Section::Writes).all(|rule| rule.replays)
    }

    /// Whether this tool call may be made again at once after an error.
    pub fn retries_errors(&self, request: &Request) -> bool {
        self.layer(request).loosening(Section::Writes).any(|rule| rule.retries_errors)
    }

    /// Whether a request that passes as a read may be a link that writes, and no rule says otherwise.
    pub fn doubts(&self, request: &Request) -> bool {
        self.mode != Mode::Off
            && matches!(request.link(), Link::Doubtful(_))
            && self.layer(request).loosening(Section::Reads).next().is_none()
    }

    /// The first `answers` rule that matches.
    pub fn answer(&self, request: &Request) -> Option<&AnswerRule> {
        let mut rules = self.policies.iter().flat_map(|policy| policy.section(Section::Answers));
        rules.find(|rule| rule.matcher.matches(request) == Match::Yes)?.answer.as_ref()
    }

    pub fn allows(&self, target: &Target) -> bool {
        is_host_allowed(&self.policies, target)
    }

    pub fn opens_local_network_to(&self, page: &Target) -> bool {
        self.policies.iter().flat_map(|policy| &policy.local_network_access).any(|host| host.matches(page))
    }

    /// Whether some write could be held for a person.
    pub fn may_ask(&self) -> bool {
        let has_an_ask_rule =
            || self.policies.iter().any(|policy| policy.section(Section::Ask).next().is_some());
        matches!(self.mode, Mode::Auto | Mode::Ask) || (self.mode == Mode::Record && has_an_ask_rule())
    }

    /// How the messages of this socket are to be read.
    pub fn socket_protocol(&self, request: &Request) -> Option<SocketKind> {
        self.layer(request).socket_rule().and_then(|rule| rule.socket)
    }

    /// The session's rules that the floor leaves without effect.
    pub fn idle_rules(&self) -> Vec<&str> {
        let idle = Section::ALL
            .into_iter()
            .filter(|section| section.loosens() && *section != Section::Vary && self.floor >= Mode::Auto);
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
        self.masker_with(key, &[])
    }

    /// A masker that also masks these `secrets`.
    pub fn masker_with(&self, key: &[u8; 32], secrets: &[String]) -> Masker {
        let names: Vec<_> = self.policies.iter().flat_map(|policy| &policy.secret_fields).cloned().collect();
        let values: Vec<_> =
            self.policies.iter().flat_map(|policy| policy.secrets.values()).chain(secrets).cloned().collect();
        Masker::new(key, &names, &values)
    }

    /// What the policy and the body add to the request's signature.
    pub fn shape(&self, request: &Request, masker: &Masker) -> Shape {
        let layer = self.layer(request);
        let rules: Vec<_> = layer
            .rules(Section::Signatures)
            .filter(|rule| rule.matcher.matches(request) == Match::Yes)
            .collect();
        let calls = request
            .calls()
            .find(|calls| calls.is_declared)
            .map(|calls| calls.names.clone())
            .unwrap_or_default();
        let vary = layer.rules(Section::Vary).filter(|rule| rule.matcher.matches(request) == Match::Yes);
        Shape {
            path: rules
                .iter()
                .find_map(|rule| rule.matcher.path.as_ref()?.template(&masker.url(request.action.path))),
            values: rules.iter().flat_map(|rule| &rule.values).cloned().collect(),
            calls,
            vary: vary.flat_map(|rule| &rule.values).cloned().collect(),
            issued: Vec::new(),
            background: Background {
                schemas: self.policies[0].schemas.and(&self.policies[1].schemas),
                comparison: None,
            },
        }
    }

    fn layer<'a>(&'a self, request: &'a Request<'a>) -> Layer<'a> {
        Layer::new(self.mode, &self.policies, &self.own_files, request)
    }
}
