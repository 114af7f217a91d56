//! The conditions of one rule.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Request,
    glob::Glob,
    path::PathPattern,
    signs, sql,
    values::{Values, holds, lacks, pairs},
};
use crate::{
    body::strict::{Fields, split_header},
    model::HostPattern,
    protocol::{CallKey, Effect, ProtocolId},
};

/// How well a request matches. A rule that tightens applies from `Maybe` up, and one that loosens only at
/// `Yes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// Matches under some interpretation of the request, or the gate can't tell.
    Maybe,
    Yes,
}

impl Match {
    pub(super) fn of(possible: bool, certain: bool) -> Self {
        match (possible, certain) {
            (false, _) => Self::No,
            (true, false) => Self::Maybe,
            (true, true) => Self::Yes,
        }
    }

    /// `Yes` if every item is `Yes`. `No` if every item is `No`, or there are none. Otherwise `Maybe`.
    pub(super) fn all(each: impl Iterator<Item = Self>) -> Self {
        each.reduce(|all, one| if all == one { all } else { Self::Maybe }).unwrap_or(Self::No)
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
    pub query: BTreeMap<String, Values>,
    /// The names are in lower case.
    pub headers: BTreeMap<String, Values>,
    pub fields: BTreeMap<String, Values>,
    pub without: Vec<String>,
    /// The field that must hold SQL which only reads.
    pub sql: Option<String>,
    /// Whether any sign of a change in the request raises doubt.
    pub is_cautious: bool,
    /// True on a `noise` rule. Such a rule can't send anything, so it takes a request at its word.
    pub is_for_noise: bool,
    /// A value that the request must carry.
    pub secret: Option<Secret>,
    pub graphql: Vec<Glob>,
    pub calls: Vec<Glob>,
    pub tools: Vec<Glob>,
    pub content_types: Vec<Glob>,
    /// The protocol in which a request must show that it only reads.
    pub protocol: Option<ProtocolId>,
}

/// What a `secret_env` names. A credential has no value here: its placeholder comes with the request.
pub struct Secret {
    pub name: String,
    pub value: Option<String>,
}

impl Matcher {
    pub fn matches(&self, request: &Request) -> Match {
        self.place(request)
            .and(|| if request.tool.is_some() { Match::Yes } else { self.http_head(request) })
            .and(|| self.body(request))
            .and(|| self.operations(request))
            .and(|| Match::of(true, !self.is_cautious || signs::shows_no_change(request, self.sql.is_some())))
    }

    /// Whether the verdict on this request could turn on its body.
    pub fn wants_body(&self, request: &Request) -> bool {
        (self.looks_at_fields() || self.looks_into_messages() || self.is_cautious)
            && self.place(request) != Match::No
    }

    /// Whether it asks for something that a body holds, and not only for where it goes.
    pub fn looks_into_messages(&self) -> bool {
        !(self.fields.is_empty() && self.graphql.is_empty() && self.calls.is_empty())
            || self.secret.is_some()
            || self.sql.is_some()
            || self.protocol.is_some()
    }

    fn looks_at_fields(&self) -> bool {
        !self.fields.is_empty() || !self.without.is_empty() || self.secret.is_some() || self.sql.is_some()
    }

    /// The conditions on where a request goes: its host and path, or its tool.
    pub fn place(&self, request: &Request) -> Match {
        if let Some(tool) = request.tool {
            return self.tool(tool);
        }
        let host = self.host.as_ref().is_none_or(|host| host.matches(request.action.target));
        Match::of(host && self.tools.is_empty(), true).and(|| match &self.path {
            Some(path) if self.is_for_noise => path.matches_as_written(request.path()),
            Some(path) => path.matches(request.path()),
            None => Match::Yes,
        })
    }

    pub fn is_about_http(&self) -> bool {
        self.host.is_some()
            || self.path.is_some()
            || !self.methods.is_empty()
            || !self.query.is_empty()
            || !self.headers.is_empty()
            || !self.content_types.is_empty()
    }

    /// A rule that names no tool applies to tools only if all its conditions are on fields. A rule
    /// that names a tool and also has an HTTP-only condition can tighten, but not loosen.
    fn tool(&self, tool: &str) -> Match {
        let is_about_http = self.is_about_http();
        if self.tools.is_empty() {
            return Match::of(!is_about_http && self.graphql.is_empty() && self.calls.is_empty(), true);
        }
        let possible = self.tools.iter().any(|glob| glob.matches_in_any_case(tool.trim()));
        Match::of(possible, !is_about_http && self.tools.iter().any(|glob| glob.matches(tool)))
    }

    /// The conditions on the method, the query and the headers, none of which a tool call has.
    fn http_head(&self, request: &Request) -> Match {
        self.method(request)
            .and(|| self.query(request))
            .and(|| self.headers(request))
            .and(|| self.content_type(request))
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
        let is_named_by_override =
            self.is_for_noise && overrides.changes(method) && !overrides.may_be(|other| !named(other));
        Match::of(possible, is_named_by_override || (exact && !overrides.changes(method)))
    }

    fn query(&self, request: &Request) -> Match {
        if self.query.is_empty() {
            return Match::Yes;
        }
        let (query, body) =
            (pairs(request.query()), request.fields().map(|it| pairs(it)).unwrap_or_default());
        let each = self.query.iter().map(|(name, values)| holds(name, &|it| values.fit(it), &query, &body));
        each.min().unwrap_or(Match::Yes)
    }

    /// CGI treats `X-Action` and `X_Action` as one name, so the other spelling raises doubt.
    fn headers(&self, request: &Request) -> Match {
        let all = request.action.headers;
        let each = self.headers.iter().map(|(name, values)| {
            let alike =
                all.iter().filter(|(own, _)| own.as_str().replace('_', "-") == name.replace('_', "-"));
            let fits = alike.map(|(_, value)| value.to_str().map_or(Match::Maybe, |value| values.fit(value)));
            Match::all(fits).min(Match::of(true, all.contains_key(name)))
        });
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
                Match::of(self.content_types.iter().any(|glob| glob.matches_in_any_case(&media_type)), true)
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
        let by_key = |key| self.calls_under(key, request);
        Match::of(is_proved, true).and(|| by_key(CallKey::Graphql)).and(|| by_key(CallKey::Calls))
    }

    fn calls_under(&self, key: CallKey, request: &Request) -> Match {
        let globs = self.names(key);
        match self.protocol.filter(|protocol| protocol.about().key == key) {
            _ if globs.is_empty() => Match::Yes,
            Some(protocol) => named(globs, request.reading(protocol).names()),
            None => (request.unassumed_readings(key))
                .map(|reading| named(globs, reading.names()).min(Match::Maybe))
                .fold(named(globs, request.names(key)), Match::max),
        }
    }

    fn body(&self, request: &Request) -> Match {
        if !self.looks_at_fields() {
            return Match::Yes;
        }
        let Some(fields) = request.fields() else { return Match::Maybe };
        let (body, query) = (pairs(fields), pairs(request.query()));
        let present =
            self.fields.iter().map(|(name, values)| holds(name, &|it| values.fit(it), &body, &query));
        let absent = self.without.iter().map(|name| lacks(name, &body, &query));
        let reads = |text: &str| Match::of(sql::only_reads(text), true);
        let sql = self.sql.as_ref().map(|name| holds(name, &reads, &body, &query));
        let secret = self.secret.as_ref().map(|Secret { name, value }| {
            let mut values =
                request.placeholders.as_ref().and_then(|all| all.get(name)).into_iter().chain(value);
            Match::of(values.any(|value| carries(request, fields, value)), true)
        });
        present.chain(absent).chain(sql).chain(secret).min().unwrap_or(Match::Yes)
    }
}

/// `Yes` if all the names fit a pattern, and `Maybe` if only some do.
fn named(globs: &[Glob], names: Option<&[String]>) -> Match {
    names.map_or(Match::Maybe, |names| {
        let possible = names.iter().any(|name| globs.iter().any(|glob| glob.matches_in_any_case(name)));
        Match::of(possible, names.iter().all(|name| globs.iter().any(|glob| glob.matches(name))))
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
