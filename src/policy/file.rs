//! The keys that a policy file may have, as serde reads them. The doc comments on these types become the
//! descriptions in `policy/schema.json`.

mod compile;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::{
    Section,
    credential::{ClientCertTable, CredentialTable},
    judge,
    names::{Names, one_or_more},
    path::PathPattern,
    permit,
    values::Values,
};
use crate::model::HostPattern;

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
