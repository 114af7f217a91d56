//! Checks a policy file and turns it into a [`Policy`]. Each error names the line that caused it.

use std::{ops::Range, path::Path, sync::Arc};

use toml::Spanned;

use super::{File, RuleTable, SPECIAL_KEYS};
use crate::{
    policy::{
        AnswerRule, Error, Matcher, PRESETS, Policy, Rule, Section, Text,
        credential::{self, ClientCertTable, CredentialTable},
        index::Index,
        judge,
        matcher::Secret,
        permit::Permit,
    },
    protocol::{ProtocolId, SocketKind},
};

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
        policy.index = Index::of(&policy.rules);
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
        self.credentials_and_certs(file.credentials, file.client_certs)?;
        for name in &file.secret_env {
            self.secret(name)?;
        }
        let sections: [_; Section::ALL.len()] = [
            (Section::SignIn, file.sign_in),
            (Section::Writes, file.writes),
            (Section::Reads, file.reads),
            (Section::Noise, file.noise),
            (Section::Sockets, file.sockets),
            (Section::Signatures, file.signatures),
            (Section::Deny, file.deny),
            (Section::Ask, file.ask),
            (Section::Allow, file.allow),
            (Section::Protected, file.protected),
            (Section::Vary, file.vary),
            (Section::Answers, file.answers),
        ];
        for (section, entries) in sections {
            for entry in entries {
                let rule = self.rule(section, entry.span(), entry.into_inner())?;
                self.policy.rules.push(rule);
            }
        }
        for entry in file.permits {
            self.policy.permits.push(Permit::new(self.label(&entry.span()), entry.into_inner()));
        }
        if let Some(entry) = file.judge {
            let span = entry.span();
            self.judge(entry.into_inner().check().map_err(|cause| self.text.error(span, cause))?);
        }
        // Presets come last, so that a verdict names the file's own rule where both match.
        for name in &file.presets {
            let preset = name.get_ref().trim().to_lowercase();
            let text =
                Text { name: format!("preset {preset}"), text: self.choice("preset", name, PRESETS)?.into() };
            Compiler { text: &text, env: self.env, preset: Some(&preset), policy: self.policy }.file()?;
            self.policy.presets.push(preset);
        }
        Ok(())
    }

    fn credentials_and_certs(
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
                let cause = format!(
                    "the credential {} is also defined at {}, with a different `file`, `command` or `totp`",
                    rule.env, other.label
                );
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

    /// An API key that is not set is no mistake in the policy: a person is then asked about each write.
    fn judge(&mut self, config: judge::Config) {
        for name in &config.key_variables {
            let key = (self.env)(name).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            self.policy.secrets.extend(key.map(|key| (name.clone(), key)));
        }
        self.policy.files.extend(config.calibration.as_deref().map(file_name));
        self.policy.judge = Some(config);
    }

    fn rule(&mut self, section: Section, span: Range<usize>, entry: RuleTable) -> Result<Rule, Error> {
        self.check_keys(section, &span, &entry)?;
        let protocol_on = |wanted| entry.protocol.as_ref().filter(|_| section == wanted);
        let read_protocol = protocol_on(Section::Reads).map(|name| self.read_protocol(name, &span, &entry));
        let read_protocol = read_protocol.transpose()?;
        let socket =
            protocol_on(Section::Sockets).map(|name| self.choice("protocol", name, &SocketKind::all()));
        let socket = socket.transpose()?;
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
            protocol: read_protocol,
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
            is_of_a_preset: self.preset.is_some(),
            matcher,
            socket,
            values,
            replays,
            retries_errors,
            is_open_to_agents,
            answer,
        })
    }

    /// The protocol that a `reads` rule names. Fails if such a rule could never match without `calls`.
    fn read_protocol(
        &self,
        name: &Spanned<String>,
        span: &Range<usize>,
        entry: &RuleTable,
    ) -> Result<ProtocolId, Error> {
        let known = Vec::from_iter(ProtocolId::all().map(|id| (id.about().name, id)));
        let protocol = self.choice("protocol", name, &known)?;
        if protocol.about().needs_names && entry.calls.0.is_empty() {
            let cause = format!(
                "the protocol {} does not say which calls only read, so list them in the rule, as in calls = [\"get*\"]",
                protocol.about().name
            );
            return Err(self.text.error(span.clone(), cause));
        }
        Ok(protocol)
    }

    /// A rule's `FILE:LINE`. A page can read this in a refusal, so it leaves out the file's folders.
    fn label(&self, span: &Range<usize>) -> Arc<str> {
        format!("{}:{}", file_name(&self.text.name), self.text.line(span.start)).into()
    }

    /// Fails if the rule lacks a key that its kind needs, or has one that its kind can't have.
    fn check_keys(&self, section: Section, span: &Range<usize>, entry: &RuleTable) -> Result<(), Error> {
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
                    format!("`{key}` belongs on {} rules, not on {name} rules", places.join(" or ")),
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
                format!("this {name} rule lets requests pass, so it needs a `host`")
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
                "a sockets rule can match only by `host`, `path` and `query`".into()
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
                    format!(
                        "{name:?} is not a {what} that can be used here; choose from {}",
                        known.join(", ")
                    ),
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
