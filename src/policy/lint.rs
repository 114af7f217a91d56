//! Finds the rules that load without an error, but can never match.

use serde::Serialize;

use super::{Matcher, Policy, Rule, Section};
use crate::protocol::CallKey;

#[derive(Serialize)]
pub struct DeadRule<'a> {
    /// As `FILE:LINE`.
    pub rule: &'a str,
    pub why: String,
}

impl Policy {
    /// Only the file's own rules are checked, since a preset names hosts that a policy need not allow.
    pub fn dead_rules(&self) -> Vec<DeadRule<'_>> {
        let own = self.rules.iter().filter(|rule| !rule.is_of_a_preset);
        let why = |rule| contradiction(rule).map(str::to_owned).or_else(|| self.obstacle(rule));
        own.filter_map(|rule| Some(DeadRule { rule: &rule.label, why: why(rule)? })).collect()
    }

    /// Describes the other part of the policy that always decides before this rule, if there is one.
    fn obstacle(&self, rule: &Rule) -> Option<String> {
        let hosts = self.allowed_hosts.as_ref().zip(rule.matcher.host.as_ref());
        if hosts.is_some_and(|(allowed, host)| !allowed.iter().any(|one| one.overlaps(host))) {
            return Some("its host is not in allowed_hosts".into());
        }
        let beats = |other: &&Rule| match (other.section, rule.section) {
            (Section::Deny, Section::Reads | Section::SignIn | Section::Sockets | Section::Allow)
            | (Section::Writes, Section::Reads | Section::Noise) => covers(&other.matcher, &rule.matcher),
            _ => false,
        };
        let first = self.rules.iter().find(beats)?;
        Some(format!(
            "the {} rule at {} decides every request that it matches",
            first.section.name(),
            first.label
        ))
    }
}

fn contradiction(rule: &Rule) -> Option<&'static str> {
    let matcher = &rule.matcher;
    // Rules that tighten also apply to a possible match, so fewer things can make them dead.
    let needs_certainty =
        !matches!(rule.section, Section::Writes | Section::Deny | Section::Ask | Section::Protected);
    let is_excluded = |name: &String| {
        let is_below = |rest: &str| rest.is_empty() || rest.starts_with(['.', '[']);
        matcher.without.iter().any(|absent| name.strip_prefix(absent).is_some_and(is_below))
    };
    let foreign_calls = matcher.protocol.map(|protocol| match protocol.about().key {
        CallKey::Graphql => &matcher.calls,
        CallKey::Calls => &matcher.graphql,
    });
    let is_no_type = |pattern: &str| pattern.contains(';') || !pattern.contains(['/', '*']);
    let causes = [
        (
            needs_certainty
                && matcher.fields.keys().chain(matcher.query.keys()).chain(&matcher.sql).any(is_excluded),
            "it needs a field that `without` rules out",
        ),
        (
            needs_certainty && !matcher.tools.is_empty() && matcher.is_about_http(),
            "a tool call has no host, path, method, query or header",
        ),
        (
            rule.section == Section::Sockets && !matcher.tools.is_empty(),
            "a sockets rule can't match a tool call",
        ),
        (
            needs_certainty && matcher.path.as_ref().is_some_and(|path| !path.can_be_certain()),
            "servers read its path in different ways, so no request matches it for certain",
        ),
        (
            needs_certainty
                && matcher.headers.contains_key("x-http-method-override")
                && !matcher.is_for_noise,
            "a request with a method override matches no rule that lets it pass",
        ),
        (
            foreign_calls.is_some_and(|names| !names.is_empty()),
            "GraphQL's calls go under `graphql`, and those of any other protocol under `calls`",
        ),
        (
            !matcher.content_types.is_empty()
                && matcher.content_types.iter().all(|glob| is_no_type(glob.pattern())),
            "`content_type` must be a media type with no parameter, such as \"application/json\"",
        ),
    ];
    causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}

/// Whether `wide` has no conditions but a host, a path and methods, and matches all that `narrow` does.
fn covers(wide: &Matcher, narrow: &Matcher) -> bool {
    let is_bare = !wide.looks_into_messages()
        && wide.without.is_empty()
        && wide.query.is_empty()
        && wide.headers.is_empty()
        && wide.content_types.is_empty()
        && wide.tools.is_empty()
        && narrow.tools.is_empty();
    let covers_path = |wide: &str, narrow: &str| match wide.strip_suffix("/**") {
        Some(start) => {
            narrow.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        }
        None => wide == narrow,
    };
    is_bare
        && wide.host.as_ref().is_none_or(|host| narrow.host.as_ref().is_some_and(|other| host.covers(other)))
        && wide
            .path
            .as_ref()
            .is_none_or(|path| narrow.path.as_ref().is_some_and(|other| covers_path(&path.text, &other.text)))
        && (wide.methods.is_empty()
            || (!narrow.methods.is_empty()
                && narrow.methods.iter().all(|method| wide.methods.contains(method))))
}
