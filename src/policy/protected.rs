//! The writes that no model may clear. A false match only means that a person is asked, so the word
//! lists are broad.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::{Request, signs::SELECTING_HEADERS};
use crate::redact::{is_password_name, words};

/// Each entry has a category, its keywords in action names, and its keywords in field names. Two
/// adjacent words also match joined, and a plural matches its singular.
#[rustfmt::skip]
const CASES: [(&str, &[&str], &[&str]); 3] = [
    (
        "credentials",
        &[
            "credential", "secret", "token", "apikey", "accesskey", "sshkey", "privatekey", "publickey", "deploykey",
            "gpgkey", "keypair", "authorizedkey", "passkey", "webauthn", "oauth", "mfa", "totp", "twofactor",
            "recoverycode",
        ],
        &["credential", "secret", "apikey", "accesskey", "sshkey", "privatekey", "publickey", "totp", "mfa"],
    ),
    (
        "permissions",
        &[
            "permission", "privilege", "role", "grant", "revoke", "acl", "collaborator", "member", "membership",
            "invite", "invitation", "share", "sharing", "owner", "ownership", "iam", "policy", "policies", "chmod",
            "chown", "sudo",
        ],
        &["permission", "privilege", "role", "acl", "admin", "superuser", "isstaff", "accesslevel", "visibility"],
    ),
    (
        "payments",
        &[
            "pay", "payment", "payout", "checkout", "purchase", "buy", "charge", "refund", "withdraw", "withdrawal",
            "billing", "transfer", "placeorder", "donate",
        ],
        &["cardnumber", "creditcard", "cvv", "cvc", "iban", "payment", "accountnumber", "routingnumber"],
    ),
];
const OWN_FILES: &str = "the gate's own files";
/// Fields and headers whose value names the action.
const SELECTORS: &[&str] =
    &["action", "cmd", "command", "do", "intent", "method", "op", "operation", "operationname"];

/// What a write must not name: the home, and the files of the policies.
#[derive(Default)]
pub struct OwnFiles {
    pub home: Option<String>,
    pub names: Vec<String>,
}

/// The name of the built-in case that keeps this write from the judge, if one applies.
pub fn case(request: &Request, own: &OwnFiles) -> Option<&'static str> {
    // In a body with no fields, each word counts as a field's name, and the whole text as a value.
    let raw =
        request.body.filter(|_| request.fields().is_none()).map(|body| String::from_utf8_lossy(body.bytes()));
    let pairs = || request.query().iter().chain(request.fields().into_iter().flatten());
    let path = percent_decode_str(request.action.path).decode_utf8_lossy();
    let selected = pairs()
        .filter(|(name, _)| SELECTORS.iter().any(|it| name.trim_start_matches('_').eq_ignore_ascii_case(it)));
    let actions = (request.calls().flat_map(|calls| &calls.names).chain(selected.map(|(_, value)| value)))
        .map(String::as_str)
        .chain(SELECTING_HEADERS.iter().filter_map(|name| request.action.header(name)))
        .chain([&*path]);
    let actions: Vec<_> = actions.collect();
    let fields: Vec<_> = pairs().map(|(name, _)| name.as_str()).chain(raw.as_deref()).collect();

    let is_second_factor =
        |name: &&str| name.split(|it: char| !it.is_alphanumeric()).any(|it| it.eq_ignore_ascii_case("2fa"));
    if actions.iter().chain(&fields).any(|name| is_password_name(name))
        || actions.iter().any(is_second_factor)
    {
        return Some(CASES[0].0);
    }
    let (actions, fields) = (terms(&actions), terms(&fields));
    let holds = |terms: &[String], listed: &[&str]| {
        terms.iter().any(|term| {
            listed.contains(&&**term) || term.strip_suffix('s').is_some_and(|one| listed.contains(&one))
        })
    };
    let listed = CASES
        .iter()
        .find(|(_, of_actions, of_fields)| holds(&actions, of_actions) || holds(&fields, of_fields));
    let mut values = pairs().map(|(_, value)| value.as_str()).chain(raw.as_deref()).chain([&*path]);
    listed
        .map(|(case, ..)| *case)
        .or_else(|| values.any(|value| own.are_in(value, request.tool.is_some())).then_some(OWN_FILES))
}

/// The words of each name, and each pair of adjacent words joined.
fn terms(names: &[&str]) -> Vec<String> {
    let of_one = |name: &&str| {
        let words = words(name);
        let twos: Vec<_> = words.windows(2).map(<[_]>::concat).collect();
        words.into_iter().chain(twos)
    };
    names.iter().flat_map(of_one).collect()
}

impl OwnFiles {
    /// A tool can also reach the home through a folder above it.
    fn are_in(&self, value: &str, is_for_a_tool: bool) -> bool {
        // macOS and Windows ignore case, and Windows takes either slash.
        let plain = |path: &str| path.to_lowercase().replace('\\', "/");
        let path = plain(value);
        let is_above =
            |home: &str| is_for_a_tool && Path::new(&path).has_root() && Path::new(home).starts_with(&path);
        let mut parts = value.split(|it: char| it.is_whitespace() || "/\\\"'=<>;&|".contains(it));
        value.to_ascii_lowercase().contains("writegate")
            || self.home.as_deref().map(plain).is_some_and(|home| path.contains(&home) || is_above(&home))
            || parts.any(|part| {
                part.contains('.') && self.names.iter().any(|name| name.eq_ignore_ascii_case(part))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_home_is_found_in_any_case_and_with_either_slash() {
        let own = OwnFiles { home: Some(r"C:\Users\Ann\Gate".into()), names: Vec::new() };
        for path in [r"C:\Users\Ann\Gate\key", "c:/users/ann/gate/key", r"type C:\USERS/ANN\GATE\key"] {
            assert!(own.are_in(path, false), "{path}");
        }
        assert!(!own.are_in(r"C:\Users\Ann\Notes\key", false));
    }
}
