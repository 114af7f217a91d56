//! From a file's text to a checked [`Policy`].

use std::{collections::BTreeMap, ops::Range, path::Path, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::{
    AnswerRule, Error, Matcher, PRESETS, Policy, Rule, Section, Text,
    credential::{self, ClientCertTable, CredentialTable},
    judge,
    matcher::Secret,
    names::{Names, one_or_more},
    path::PathPattern,
    permit,
    values::Values,
};
use crate::{
    model::HostPattern,
    protocol::{ProtocolId, SocketKind},
};

type Entries = Vec<Spanned<RuleTable>>;

/// The keys that only some kinds of rule may have.
pub(super) const SPECIAL_KEYS: [(&str, &[Section]); 11] = [
    ("secret_env", &[Section::SignIn]),
    ("protocol", &[Section::Reads, Section::Sockets]),
    ("values", &[Section::Signatures]),
    ("names", &[Section::Vary]),
    ("replay", &[Section::Writes]),
    ("retry_errors", &[Section::Writes]),
    ("sql", &[Section::Reads]),
    ("cautious", &[Section::Reads, Section::SignIn, Section::Allow]),
    ("status", &[Section::Answers]),
    ("json", &[Section::Answers]),
    ("set_headers", &[Section::Answers]),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "writegate policy")]
pub(super) struct File {
    /// If given, any other host is refused before a DNS look-up.
    allowed_hosts: Option<Vec<HostPattern>>,
    /// Writes to these hosts are noise: blocked, but they stop no run.
    noise_hosts: Vec<HostPattern>,
    /// Public sites whose pages may reach this machine and its network, as if the browser had granted it.
    local_network_access: Vec<HostPattern>,
    /// Fields to mask, beside the built-in names.
    secret_fields: Vec<String>,
    /// Variables whose values are masked wherever they appear.
    #[schemars(with = "Vec<String>")]
    secret_env: Vec<Spanned<String>>,
    /// Schemas that name the fields of protobuf: .proto files or descriptor sets, relative to this file.
    protobuf: Vec<String>,
    /// Built-in presets. `writegate policy presets NAME` prints one.
    #[serde(rename = "use")]
    #[schemars(with = "Vec<String>")]
    presets: Vec<Spanned<String>>,
    /// Sent even in a rehearsal.
    #[schemars(with = "Vec<RuleTable>")]
    sign_in: Entries,
    /// Writes that look like reads or noise, such as a GET that deletes. It beats a reads rule.
    #[schemars(with = "Vec<RuleTable>")]
    writes: Entries,
    /// Requests that only read, whatever their method. They are sent, and not recorded.
    #[schemars(with = "Vec<RuleTable>")]
    reads: Entries,
    /// Blocked, but it stops no run.
    #[schemars(with = "Vec<RuleTable>")]
    noise: Entries,
    /// WebSockets that may open, by host, path and query. Any other is refused.
    #[schemars(with = "Vec<RuleTable>")]
    sockets: Entries,
    /// How writes are grouped: {name} marks the variable parts of a path.
    #[schemars(with = "Vec<RuleTable>")]
    signatures: Entries,
    /// Never sent, in any mode.
    #[schemars(with = "Vec<RuleTable>")]
    deny: Entries,
    /// Always held for a person: neither mode record nor a plan sends it.
    #[schemars(with = "Vec<RuleTable>")]
    ask: Entries,
    /// Sent without asking in modes ask and auto.
    #[schemars(with = "Vec<RuleTable>")]
    allow: Entries,
    /// Always held for a person in mode auto, beside the built-in cases.
    #[schemars(with = "Vec<RuleTable>")]
    protected: Entries,
    /// What may differ between a rehearsal and its commit.
    #[schemars(with = "Vec<RuleTable>")]
    vary: Entries,
    /// What a simulated or staged write is told, in place of the gate's own made-up answer.
    #[schemars(with = "Vec<RuleTable>")]
    answers: Entries,
    /// Once there is one, every MCP tool call needs one.
    #[schemars(with = "Vec<permit::PermitTable>")]
    permits: Vec<Spanned<permit::PermitTable>>,
    /// Secrets that operations get only as placeholders, and the one place where each becomes real.
    #[schemars(with = "Vec<CredentialTable>")]
    credentials: Vec<Spanned<CredentialTable>>,
    /// Certificates that the gate shows to a site which asks for one.
    #[schemars(with = "Vec<ClientCertTable>")]
    client_certs: Vec<Spanned<ClientCertTable>>,
    /// Hosts whose HttpOnly cookies the gate keeps. The browser gets stand-ins.
    hold_cookies: Vec<HostPattern>,
    /// The model that clears harmless writes in mode auto.
    #[schemars(with = "Option<judge::JudgeTable>")]
    judge: Option<Spanned<judge::JudgeTable>>,
}

/// All the matchers that are given must hold.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "rule")]
struct RuleTable {
    host: Option<HostPattern>,
    /// * or {name} stands for a segment or part of one, and ** for any number of segments.
    #[schemars(with = "Option<String>", extend("pattern" = r"^\s*/[^?#]*$"))]
    path: Option<PathPattern>,
    /// One method, or a list.
    #[schemars(with = "Names")]
    method: Methods,
    /// Query names, each with a glob for its value, or a list.
    query: BTreeMap<String, Values>,
    /// Headers, each with a glob for its value, or a list.
    headers: BTreeMap<Header, Values>,
    /// Body fields, each with a glob for its value, or a list. A nested name is "a.b[0]", and "a[*]" is every element.
    fields: BTreeMap<String, Values>,
    /// Body fields that must be absent.
    without: Vec<String>,
    /// The body's media type: a glob, or a list.
    content_type: Names,
    /// GraphQL root fields: a glob, or a list.
    graphql: Names,
    /// The methods, procedures or events of a protocol: a glob, or a list.
    calls: Names,
    /// MCP tools: a glob, or a list. A rule with it matches no HTTP request.
    tool: Names,
    /// Only on reads and sockets rules.
    #[schemars(with = "Option<String>")]
    protocol: Option<Spanned<String>>,
    /// Only on signatures rules. Fields or query names whose values tell actions apart.
    #[schemars(with = "Option<Vec<String>>")]
    values: Option<Spanned<Vec<String>>>,
    /// Only on vary rules. The fields, query names or headers that may vary; `:path` is the path.
    #[schemars(with = "Option<Vec<String>>")]
    names: Option<Spanned<Vec<String>>>,
    /// Only on writes rules. False for a tool whose equal calls are each meant.
    #[schemars(with = "Option<bool>")]
    replay: Option<Spanned<bool>>,
    /// Only on writes rules. True for a tool that has changed nothing when it reports an error.
    #[schemars(with = "Option<bool>")]
    retry_errors: Option<Spanned<bool>>,
    /// Only on sign_in rules. A variable. The request passes only if it carries that value.
    #[schemars(with = "Option<String>")]
    secret_env: Option<Spanned<String>>,
    /// Only on reads rules. A field. The request passes only if that holds SQL which only reads.
    #[schemars(with = "Option<String>")]
    sql: Option<Spanned<String>>,
    /// Only on reads, sign_in and allow rules. If true, no request passes that shows a sign of another change.
    #[schemars(with = "Option<bool>")]
    cautious: Option<Spanned<bool>>,
    /// Only on answers rules. From 200 to 399.
    #[schemars(with = "Option<u16>")]
    status: Option<Spanned<toml::Value>>,
    /// Only on answers rules. The answer's body, or a call's result. "{{id}}" stands for a made-up id.
    #[schemars(with = "Option<serde_json::Value>")]
    json: Option<Spanned<toml::Value>>,
    /// Only on answers rules. The answer's headers, in which "{{id}}" stands for the same id.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    set_headers: Option<Spanned<BTreeMap<String, String>>>,
}

/// A header's name, in lower case.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
struct Header(String);

impl TryFrom<String> for Header {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let name = http::HeaderName::try_from(typed.trim());
        name.map(|name| Self(name.as_str().into()))
            .map_err(|_| format!("{typed:?} is not the name of a header"))
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Methods(Vec<String>);

impl TryFrom<toml::Value> for Methods {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let one = |value: &toml::Value| {
            let is_method =
                |name: &&str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphabetic() || b == b'-');
            let name = value.as_str().map(str::trim).filter(is_method).map(str::to_ascii_uppercase);
            name.ok_or_else(|| {
                format!("{value} is not a method: write \"POST\", or a list such as [\"PUT\", \"PATCH\"]")
            })
        };
        one_or_more(&value, one).map(Self)
    }
}

/// Adds one file to a policy.
struct Compiler<'a> {
    text: &'a Text,
    env: &'a dyn Fn(&str) -> Option<String>,
    /// A preset is chosen by name and knows no host, so its rules need none.
    preset: Option<&'a str>,
    policy: &'a mut Policy,
}

impl Policy {
    /// `env` looks up the variables that the policy names.
    pub fn compile(text: &Text, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let mut policy = Self { files: vec![file_name(&text.name)], ..Self::default() };
        Compiler { text, env, preset: None, policy: &mut policy }.file()?;
        policy.index = super::index::Index::of(&policy.rules);
        Ok(policy)
    }
}

impl Compiler<'_> {
    fn file(&mut self) -> Result<(), Error> {
        let file: File = self.text.parse()?;
        self.policy.allowed_hosts = self.policy.allowed_hosts.take().or(file.allowed_hosts);
        self.policy.text += &self.text.text;
        self.policy.noise_hosts.extend(file.noise_hosts);
        self.policy.local_network_access.extend(file.local_network_access);
        self.policy.secret_fields.extend(trimmed(file.secret_fields));
        self.policy.protobuf.extend(file.protobuf);
        self.policy.hold_cookies.extend(file.hold_cookies);
        self.secret_rules(file.credentials, file.client_certs)?;
        for name in &file.secret_env {
            self.secret(name)?;
        }
        let sections = [
            file.sign_in,
            file.writes,
            file.reads,
            file.noise,
            file.sockets,
            file.signatures,
            file.deny,
            file.ask,
            file.allow,
            file.protected,
            file.vary,
            file.answers,
        ];
        for (section, entries) in Section::ALL.into_iter().zip(sections) {
            for entry in entries {
                let rule = self.rule(section, entry.span(), entry.into_inner())?;
                self.policy.rules.push(rule);
            }
        }
        for entry in file.permits {
            self.policy.permits.push(permit::Permit::new(self.label(&entry.span()), entry.into_inner()));
        }
        if let Some(entry) = file.judge {
            let span = entry.span();
            self.judge(entry.into_inner().check().map_err(|cause| self.text.error(span, cause))?);
        }
        // After the file's own rules, which are then the ones that are named.
        for name in &file.presets {
            let preset = name.get_ref().trim().to_lowercase();
            let text =
                Text { name: format!("preset {preset}"), text: self.choice("preset", name, PRESETS)?.into() };
            Compiler { text: &text, env: self.env, preset: Some(&preset), policy: self.policy }.file()?;
            self.policy.presets.push(preset);
        }
        Ok(())
    }

    fn secret_rules(
        &mut self,
        credentials: Vec<Spanned<CredentialTable>>,
        certs: Vec<Spanned<ClientCertTable>>,
    ) -> Result<(), Error> {
        let folder = Path::new(&self.text.name).with_file_name("");
        for entry in credentials {
            let (label, span) = (self.label(&entry.span()), entry.span());
            let rule = entry
                .into_inner()
                .check(label, &folder)
                .map_err(|cause| self.text.error(span.clone(), cause))?;
            let mut same = self.policy.credentials.iter().filter(|other| other.env == rule.env);
            if let Some(other) =
                same.find(|other| (&other.origin, other.is_totp) != (&rule.origin, rule.is_totp))
            {
                let cause =
                    format!("{} has another `file`, `command` or `totp` at {}", rule.env, other.label);
                return Err(self.text.error(span, cause));
            }
            self.policy.credentials.push(rule.into());
        }
        for entry in certs {
            let (label, span) = (self.label(&entry.span()), entry.span());
            let rule =
                entry.into_inner().check(label, &folder).map_err(|cause| self.text.error(span, cause))?;
            self.policy.client_certs.push(rule);
        }
        Ok(())
    }

    /// A key that is not set is no mistake in the policy: the writes then ask.
    fn judge(&mut self, config: judge::Config) {
        for name in &config.key_variables {
            let key = (self.env)(name).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            self.policy.secrets.extend(key.map(|key| (name.clone(), key)));
        }
        self.policy.files.extend(config.calibration.as_deref().map(file_name));
        self.policy.judge = Some(config);
    }

    fn rule(&mut self, section: Section, span: Range<usize>, entry: RuleTable) -> Result<Rule, Error> {
        self.check(section, &span, &entry)?;
        let protocol = entry.protocol.as_ref();
        let proof = protocol
            .filter(|_| section == Section::Reads)
            .map(|name| {
                self.choice(
                    "protocol",
                    name,
                    &Vec::from_iter(ProtocolId::all().map(|id| (id.about().name, id))),
                )
            })
            .transpose()?;
        let socket = protocol
            .filter(|_| section == Section::Sockets)
            .map(|name| self.choice("protocol", name, &SocketKind::all()))
            .transpose()?;
        if let Some(about) =
            proof.map(|id| id.about()).filter(|about| about.needs_names && entry.calls.0.is_empty())
        {
            return Err(self.text.error(
                span,
                format!(
                    "{} does not say which methods only read, so name them: calls = [\"get*\"]",
                    about.name.to_uppercase()
                ),
            ));
        }
        let answer = (section == Section::Answers).then(|| {
            let json = entry.json.map(|json| as_json(json.into_inner()));
            let headers = entry.set_headers.map(Spanned::into_inner).unwrap_or_default();
            AnswerRule::new(entry.status.map(Spanned::into_inner), json, headers, !entry.calls.0.is_empty())
        });
        let answer = answer.transpose().map_err(|cause| self.text.error(span.clone(), cause))?;
        let matcher = Matcher {
            secret: entry.secret_env.as_ref().map(|name| self.secret(name)).transpose()?,
            host: entry.host,
            path: entry.path,
            methods: entry.method.0,
            query: entry.query,
            headers: entry.headers.into_iter().map(|(name, values)| (name.0, values)).collect(),
            fields: entry.fields,
            sql: entry.sql.map(|name| name.get_ref().trim().to_owned()),
            is_cautious: entry.cautious.is_some_and(Spanned::into_inner),
            is_for_noise: section == Section::Noise,
            without: trimmed(entry.without),
            graphql: entry.graphql.0,
            calls: entry.calls.0,
            tools: entry.tool.0,
            content_types: entry.content_type.0,
            protocol: proof,
        };
        let values =
            entry.values.or(entry.names).map(|values| trimmed(values.into_inner())).unwrap_or_default();
        let replays = entry.replay.is_none_or(Spanned::into_inner);
        let retries_errors = entry.retry_errors.is_some_and(Spanned::into_inner);
        let is_open_to_agents = self.preset == Some("analytics");
        let label = self.label(&span);
        Ok(Rule {
            section,
            label,
            matcher,
            socket,
            values,
            replays,
            retries_errors,
            is_open_to_agents,
            answer,
        })
    }

    /// A page can read the label in a refusal, so it leaves out the folders.
    fn label(&self, span: &Range<usize>) -> Arc<str> {
        format!("{}:{}", file_name(&self.text.name), self.text.line(span.start)).into()
    }

    /// Finds the keys that this kind of rule lacks, or can't have.
    fn check(&self, section: Section, span: &Range<usize>, entry: &RuleTable) -> Result<(), Error> {
        let name = section.name();
        // In the order of `SPECIAL_KEYS`.
        let spans: [_; SPECIAL_KEYS.len()] = [
            entry.secret_env.as_ref().map(Spanned::span),
            entry.protocol.as_ref().map(Spanned::span),
            entry.values.as_ref().map(Spanned::span),
            entry.names.as_ref().map(Spanned::span),
            entry.replay.as_ref().map(Spanned::span),
            entry.retry_errors.as_ref().map(Spanned::span),
            entry.sql.as_ref().map(Spanned::span),
            entry.cautious.as_ref().map(Spanned::span),
            entry.status.as_ref().map(Spanned::span),
            entry.json.as_ref().map(Spanned::span),
            entry.set_headers.as_ref().map(Spanned::span),
        ];
        for ((key, sections), found) in SPECIAL_KEYS.into_iter().zip(spans) {
            if let Some(found) = found.filter(|_| !sections.contains(&section)) {
                let places: Vec<_> = sections.iter().map(|section| section.name()).collect();
                return Err(self.text.error(
                    found,
                    format!("`{key}` belongs on a {} rule, not on a {name} rule", places.join(" or ")),
                ));
            }
        }
        let is_about_a_body = !(entry.fields.is_empty()
            && entry.without.is_empty()
            && entry.content_type.0.is_empty()
            && entry.graphql.0.is_empty()
            && entry.calls.0.is_empty());
        let cause = match section {
            _ if section.loosens()
                && entry.host.is_none()
                && entry.tool.0.is_empty()
                && self.preset.is_none() =>
            {
                format!("a {name} rule lets requests pass, so it needs a `host`")
            }
            Section::Vary if entry.names.as_ref().is_none_or(|names| names.get_ref().is_empty()) => {
                "a vary rule needs `names`, such as names = [\"modified\"]".into()
            }
            Section::Sockets if entry.protocol.is_none() => {
                format!(
                    "a sockets rule needs a `protocol`: {}",
                    Vec::from_iter(SocketKind::all().into_iter().map(|(name, _)| name)).join(", ")
                )
            }
            Section::Sockets
                if is_about_a_body || !entry.method.0.is_empty() || !entry.headers.is_empty() =>
            {
                "a sockets rule matches by host, path and query alone".into()
            }
            _ => return Ok(()),
        };
        Err(self.text.error(span.clone(), cause))
    }

    fn choice<T: Copy>(
        &self,
        what: &str,
        typed: &Spanned<String>,
        choices: &[(&str, T)],
    ) -> Result<T, Error> {
        let name = typed.get_ref().trim();
        choices
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, choice)| *choice)
            .ok_or_else(|| {
                let known: Vec<_> = choices.iter().map(|(known, _)| *known).collect();
                self.text.error(
                    typed.span(),
                    format!("{name:?} is no {what} here; choose from {}", known.join(", ")),
                )
            })
    }

    fn secret(&mut self, spanned: &Spanned<String>) -> Result<Secret, Error> {
        let fail = |cause: String| self.text.error(spanned.span(), cause);
        let name = credential::variable("secret_env", spanned.get_ref()).map_err(fail)?;
        // A credential's value is loaded when a session opens, and requests carry its placeholder.
        if self.policy.credentials.iter().any(|rule| rule.env == name) {
            return Ok(Secret { name: name.into(), value: None });
        }
        let value = (self.env)(name).ok_or_else(|| fail(format!("the variable {name} is not set")))?;
        if value.is_empty() {
            return Err(fail(format!("the variable {name} is empty")));
        }
        self.policy.secrets.insert(name.to_owned(), value.clone());
        Ok(Secret { name: name.into(), value: Some(value) })
    }
}

/// JSON has no dates, so one becomes its text.
fn as_json(value: toml::Value) -> serde_json::Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect(),
        toml::Value::Table(keys) => keys.into_iter().map(|(key, value)| (key, as_json(value))).collect(),
        plain => serde_json::json!(plain),
    }
}

fn file_name(path: &str) -> String {
    Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn trimmed(names: Vec<String>) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}
