//! The headers worth showing, without their credentials.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::HeaderMap;

use super::{
    MASK,
    names::{Names, words},
    secrets::{Learner, Secrets},
    url,
};
use crate::{body::names::holds, model::Pattern};

#[rustfmt::skip]
const BOILERPLATE: &[&str] = &[
    "accept", "cache-control", "connection", "content-length", "dnt", "expect", "host", "keep-alive", "pragma",
    "priority", "proxy-connection", "sec-gpc", "sec-websocket-extensions", "sec-websocket-key",
    "sec-websocket-version", "te", "transfer-encoding", "upgrade-insecure-requests", "user-agent",
];
const BOILERPLATE_PREFIXES: &[&str] = &["accept-", "sec-ch-", "sec-fetch-"];
const SCHEMES: &[&str] = &["basic", "bearer", "digest", "negotiate", "ntlm", "token", "dpop"];
/// Pages pass tokens as subprotocols, so only these are shown.
#[rustfmt::skip]
const SUBPROTOCOLS: &[&str] = &[
    "graphql-ws", "graphql-transport-ws", "mqtt", "wamp", "soap", "json", "chat", "streamlit", "v10.stomp",
    "v11.stomp", "v12.stomp", "actioncable-v1-json", "actioncable-unsupported", "v1.kernel.websocket.jupyter.org",
];

enum Role {
    Cookies,
    Subprotocols,
    Credential,
    Url,
    Plain,
}

pub(super) fn learn(learner: &mut Learner<'_>, headers: &HeaderMap) {
    for (name, value) in shown(headers) {
        match role(name, &learner.masker.names) {
            Role::Cookies => {
                // A cookie may also hold a language, a user's name or a record's id, which is no secret elsewhere.
                for (name, value) in cookies(&value) {
                    if learner.masker.names.is_secret(name) || is_token(value) && !is_record_id(name, value) {
                        learner.value(name, value.trim_matches('"').as_bytes());
                    }
                }
            }
            Role::Subprotocols => {
                let tokens =
                    value.split(',').map(str::trim).filter(|p| !SUBPROTOCOLS.contains(p) && is_token(p));
                tokens.for_each(|token| learner.value(name, token.as_bytes()));
            }
            Role::Credential => {
                let (scheme, credential) = split_scheme(&value);
                learner.value(name, credential.as_bytes());
                if scheme.trim().eq_ignore_ascii_case("basic")
                    && let Ok(pair) = STANDARD.decode(credential)
                    && let Some(password) = pair.splitn(2, |&byte| byte == b':').nth(1)
                {
                    learner.value("password", password);
                }
            }
            Role::Url => url::learn(learner, &value),
            Role::Plain => learner.pairs(value.as_bytes()),
        }
    }
}

pub(super) fn mask(secrets: &Secrets<'_>, headers: &HeaderMap) -> BTreeMap<String, String> {
    let mut masked = BTreeMap::<String, String>::new();
    for (name, value) in shown(headers) {
        let (value, separator) = match role(name, &secrets.masker.names) {
            Role::Cookies => (mask_cookies(secrets, &value), "; "),
            Role::Subprotocols => {
                let each =
                    value.split(',').map(str::trim).map(|p| if SUBPROTOCOLS.contains(&p) { p } else { MASK });
                (each.collect::<Vec<_>>().join(", "), ", ")
            }
            Role::Credential => (format!("{}{MASK}", split_scheme(&value).0), ", "),
            Role::Url => (url::mask(secrets, &value), ", "),
            Role::Plain => (secrets.mask(value.as_bytes()), ", "),
        };
        let joined = masked.entry(secrets.mask(name.as_bytes())).or_default();
        joined.extend([if joined.is_empty() { "" } else { separator }, &value]);
    }
    masked
}

/// A name seldom holds a secret, so they are first searched all at once.
fn mask_cookies(secrets: &Secrets<'_>, header: &str) -> String {
    let mut names: Vec<_> = cookies(header).map(|(name, _)| Cow::from(name)).collect();
    if !secrets.find(names.join("\t").as_bytes()).is_empty() {
        names.iter_mut().for_each(|name| *name = secrets.mask(name.as_bytes()).into());
    }
    names
        .iter()
        .enumerate()
        .flat_map(|(at, name)| [if at == 0 { "" } else { "; " }, name, "=", MASK])
        .collect()
}

fn shown(headers: &HeaderMap) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    let all = headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
    all.filter(|(name, _)| {
        !BOILERPLATE.contains(name) && !BOILERPLATE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    })
}

fn role(name: &str, names: &Names) -> Role {
    match name {
        "cookie" => Role::Cookies,
        "sec-websocket-protocol" => Role::Subprotocols,
        "referer" | "ping-from" | "ping-to" => Role::Url,
        "idempotency-key" | "x-idempotency-key" => Role::Plain,
        _ if names.is_secret(name) || name.ends_with("-key") || name.contains("signature") => {
            Role::Credential
        }
        _ if name == "dpop" || name.contains("authentication") || name.starts_with("x-auth-") => {
            Role::Credential
        }
        _ => Role::Plain,
    }
}

fn cookies(header: &str) -> impl Iterator<Item = (&str, &str)> {
    let each = header.split(';').map(str::trim).filter(|cookie| !cookie.is_empty());
    each.map(|cookie| {
        cookie.split_once('=').filter(|(_, value)| !matches!(*value, "" | "=")).unwrap_or(("", cookie))
    })
}

/// `Bearer ` and what follows it. An unknown first word may be part of the credential.
fn split_scheme(value: &str) -> (&str, &str) {
    match value.split_once(' ') {
        Some((scheme, _)) if SCHEMES.iter().any(|known| scheme.eq_ignore_ascii_case(known)) => {
            value.split_at(scheme.len() + 1)
        }
        _ => ("", value),
    }
}

/// Whether a cookie remembers a record, such as the open workspace, and so signs nobody in.
fn is_record_id(name: &str, value: &str) -> bool {
    /// A MongoDB id has this many digits, and a session's more.
    const MAX_HEX: usize = 24;
    const UUID_LENGTH: usize = 36;
    let is_plain_id = value.len() == UUID_LENGTH && Pattern::of(value) == Pattern::Uuid
        || value.len() <= MAX_HEX && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    let has_a_type = value.split_once('_').is_some_and(|(kind, rest)| {
        kind.bytes().all(|byte| byte.is_ascii_lowercase())
            && rest.bytes().all(|byte| byte.is_ascii_alphanumeric())
    });
    let is_named = || matches!(&words(name)[..], [_, .., last] if last == "id");
    let signs_in =
        || holds(&name.to_ascii_lowercase(), &["sess", "auth", "login", "logged", "remember", "key"]);
    (is_plain_id || has_a_type || is_named()) && !signs_in()
}

fn is_token(value: &str) -> bool {
    let is_place = ["/", "%2F", "http"].iter().any(|start| value.starts_with(start)) || value.contains('@');
    value.len() >= 16 && !is_place && value.contains(|char: char| char.is_ascii_digit())
}
