//! The conditions of one rule.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::{Request, path::PathPattern};
use crate::{
    body::strict::{Fields, fold, split_header},
    model::HostPattern,
    protocol::{CallKey, Effect, ProtocolId},
};

/// A rule that tightens applies from `Maybe` up, and one that loosens only at `Yes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// Matches under some interpretation of the request, or the gate can't tell.
    Maybe,
    Yes,
}

impl Match {
    fn of(possible: bool, certain: bool) -> Self {
        match (possible, certain) {
            (false, _) => Self::No,
            (true, false) => Self::Maybe,
            (true, true) => Self::Yes,
        }
    }

    /// Both conditions. The second is not looked at if the first fails.
    fn and(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::No { self } else { self.min(other()) }
    }
}

#[derive(Default)]
pub struct Matcher {
    pub host: Option<HostPattern>,
    pub path: Option<PathPattern>,
    pub methods: Vec<String>,
    pub query: BTreeMap<String, Glob>,
    pub fields: BTreeMap<String, Glob>,
    pub without: Vec<String>,
    /// A value that the request must carry.
    pub secret: Option<String>,
    pub graphql: Vec<Glob>,
    pub calls: Vec<Glob>,
    pub tools: Vec<Glob>,
    pub content_types: Vec<Glob>,
    /// The protocol in which a request must show that it only reads.
    pub protocol: Option<ProtocolId>,
}

impl Matcher {
    pub fn matches(&self, request: &Request) -> Match {
        self.place(request)
            .and(|| {
                request.tool.map_or_else(
                    || self.method(request).and(|| self.query(request)).and(|| self.content_type(request)),
                    |_| Match::Yes,
                )
            })
            .and(|| self.body(request))
            .and(|| self.operations(request))
    }

    /// Whether the verdict on this request could turn on its body.
    pub fn wants_body(&self, request: &Request) -> bool {
        (self.looks_at_fields() || self.looks_into_messages()) && self.place(request) != Match::No
    }

    /// Whether it asks for something that a body holds, and not only for where it goes.
    pub fn looks_into_messages(&self) -> bool {
        !(self.fields.is_empty() && self.graphql.is_empty() && self.calls.is_empty())
            || self.secret.is_some()
            || self.protocol.is_some()
    }

    fn looks_at_fields(&self) -> bool {
        !self.fields.is_empty() || !self.without.is_empty() || self.secret.is_some()
    }

    pub fn place(&self, request: &Request) -> Match {
        if let Some(tool) = request.tool {
            return self.tool(tool);
        }
        let host = self.host.as_ref().is_none_or(|host| host.matches(request.action.target));
        Match::of(host && self.tools.is_empty(), true)
            .and(|| self.path.as_ref().map_or(Match::Yes, |path| path.matches(request.path())))
    }

    /// A rule that names no tool applies to tools only if all its conditions are on fields. A rule
    /// that names a tool and also has an HTTP-only condition can tighten, but not loosen.
    fn tool(&self, tool: &str) -> Match {
        let is_about_http = self.host.is_some()
            || self.path.is_some()
            || !self.methods.is_empty()
            || !self.query.is_empty()
            || !self.content_types.is_empty();
        if self.tools.is_empty() {
            return Match::of(!is_about_http && self.graphql.is_empty() && self.calls.is_empty(), true);
        }
        let possible = self.tools.iter().any(|glob| glob.any_case.is_match(tool.trim()));
        Match::of(possible, !is_about_http && self.tools.iter().any(|glob| glob.exact.is_match(tool)))
    }

    fn method(&self, request: &Request) -> Match {
        let method = request.action.method;
        let named = |method: &str| {
            self.methods.is_empty() || self.methods.iter().any(|own| own.eq_ignore_ascii_case(method.trim()))
        };
        let overrides = request.overrides(|name| self.query.contains_key(name));
        // Most frameworks answer HEAD with the handler of GET.
        let possible = named(method) || (method == "HEAD" && named("GET")) || overrides.may_be(named);
        let exact = self.methods.is_empty() || self.methods.iter().any(|own| own == method);
        Match::of(possible, exact && !overrides.changes(method))
    }

    fn query(&self, request: &Request) -> Match {
        let each = self.query.iter().map(|(name, glob)| glob.holds(name, request.query(), request.fields()));
        each.min().unwrap_or(Match::Yes)
    }

    /// Some origins look for a type anywhere in the header, so an unusual parameter raises doubt.
    fn content_type(&self, request: &Request) -> Match {
        if self.content_types.is_empty() {
            return Match::Yes;
        }
        let mut values = request.action.headers.get_all(http::header::CONTENT_TYPE).iter();
        let parsed = match (values.next(), values.next()) {
            (None, _) => return Match::No,
            (Some(only), None) => only.to_str().ok().and_then(split_header),
            (Some(_), Some(_)) => None,
        };
        let is_usual =
            |(name, _): &(String, &str)| matches!(&**name, "charset" | "boundary" | "compatible-with");
        match parsed.filter(|(_, parameters)| parameters.iter().all(is_usual)) {
            Some((media_type, _)) => {
                Match::of(self.content_types.iter().any(|glob| glob.any_case.is_match(&media_type)), true)
            }
            None => Match::Maybe,
        }
    }

    pub fn names(&self, key: CallKey) -> &[Glob] {
        match key {
            CallKey::Graphql => &self.graphql,
            CallKey::Calls => &self.calls,
        }
    }

    fn operations(&self, request: &Request) -> Match {
        let is_proved = match self.protocol.map(|protocol| (protocol, request.reading(protocol).effect())) {
            None | Some((_, Some(Effect::Read))) => true,
            Some((_, Some(Effect::Control))) if request.message.is_none() => return Match::Yes,
            Some((protocol, Some(Effect::Unknown))) => !self.names(protocol.about().key).is_empty(),
            Some(_) => false,
        };
        let by_key = |key| named(self.names(key), || request.names(key));
        Match::of(is_proved, true).and(|| by_key(CallKey::Graphql)).and(|| by_key(CallKey::Calls))
    }

    fn body(&self, request: &Request) -> Match {
        if !self.looks_at_fields() {
            return Match::Yes;
        }
        let Some(fields) = request.fields() else { return Match::Maybe };
        let present = self.fields.iter().map(|(name, glob)| glob.holds(name, fields, Some(request.query())));
        let absent = self.without.iter().map(|name| {
            let anywhere =
                related_fields(name, fields).chain(related_fields(name, request.query())).next().is_some();
            Match::of(fields.iter().all(|(own, _)| own != name), !anywhere)
        });
        let secret = self.secret.as_deref().map(|secret| Match::of(carries(request, fields, secret), true));
        present.chain(absent).chain(secret).min().unwrap_or(Match::Yes)
    }
}

/// `Yes` if all the names fit a pattern, and `Maybe` if only some do.
fn named<'a>(globs: &[Glob], names: impl FnOnce() -> Option<&'a [String]>) -> Match {
    if globs.is_empty() {
        return Match::Yes;
    }
    names().map_or(Match::Maybe, |names| {
        let possible = names.iter().any(|name| globs.iter().any(|glob| glob.any_case.is_match(name)));
        Match::of(possible, names.iter().all(|name| globs.iter().any(|glob| glob.exact.is_match(name))))
    })
}

/// Whether the request carries the value: as a whole field, as a literal in a call, or as the
/// credential of an `Authorization` header.
fn carries(request: &Request, fields: &Fields, secret: &str) -> bool {
    let equals =
        |value: &[u8]| aws_lc_rs::constant_time::verify_slices_are_equal(value, secret.as_bytes()).is_ok();
    let in_header = request
        .action
        .header("authorization")
        .and_then(|value| value.split_once(' '))
        .is_some_and(|(_, credential)| {
            let basic = BASE64_STANDARD.decode(credential).unwrap_or_default();
            equals(credential.as_bytes()) || basic.splitn(2, |&byte| byte == b':').nth(1).is_some_and(equals)
        });
    let inline = || request.calls().flat_map(|calls| &calls.literals).any(|value| equals(value.as_bytes()));
    in_header || inline() || fields.iter().chain(request.query()).any(|(_, value)| equals(value.as_bytes()))
}

/// The fields that some origin would file under `name`: in another case, or nested below it.
fn related_fields<'a>(name: &str, fields: &'a Fields) -> impl Iterator<Item = &'a (String, String)> {
    let name = fold(name).into_owned();
    fields.iter().filter(move |(own, _)| {
        fold(own.trim())
            .strip_prefix(&name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    })
}

/// A pattern for a value: `*`, `?` and `[…]`. A number or a boolean stands for its text.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Glob {
    exact: GlobMatcher,
    any_case: GlobMatcher,
}

impl Glob {
    pub fn pattern(&self) -> &str {
        self.exact.glob().glob()
    }

    /// Many frameworks merge the query with the body, so a value `elsewhere` raises doubt.
    fn holds(&self, name: &str, fields: &Fields, elsewhere: Option<&Fields>) -> Match {
        let values = || {
            related_fields(name, fields)
                .chain(elsewhere.into_iter().flat_map(|fields| related_fields(name, fields)))
                .map(|(_, value)| value)
        };
        let possible =
            values().any(|value| self.any_case.is_match(value) || self.any_case.is_match(value.trim()));
        let certain =
            fields.iter().any(|(own, _)| own == name) && values().all(|value| self.exact.is_match(value));
        Match::of(possible, certain)
    }
}

impl TryFrom<toml::Value> for Glob {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => value.to_string(),
            toml::Value::Table(_) => {
                return Err("quote a nested name as one key: { \"a.b\" = \"value\" }".into());
            }
            other => {
                return Err(format!(
                    "a value is matched by a string or a number, not by this {}",
                    other.type_str()
                ));
            }
        };
        // The glob crate gives `**` and braces a meaning that a value's pattern does not have.
        let mut pattern = String::new();
        let mut in_class = false;
        for symbol in text.chars() {
            match symbol {
                '*' if !in_class && pattern.ends_with('*') => {}
                '{' | '}' if !in_class => pattern.extend(['[', symbol, ']']),
                _ => pattern.push(symbol),
            }
            in_class = (in_class || symbol == '[') && symbol != ']';
        }
        let compile = |any_case| {
            let glob = GlobBuilder::new(&pattern).case_insensitive(any_case).backslash_escape(false).build();
            glob.map(|glob| glob.compile_matcher())
                .map_err(|error| format!("{text:?} is not a pattern: {}", error.kind()))
        };
        Ok(Self { exact: compile(false)?, any_case: compile(true)? })
    }
}
