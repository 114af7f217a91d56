//! What a name says about its value.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::path::is_id;
use crate::body::names::{holds, segments, squash};

const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "passcode", "passwort"];
/// A name that contains one of these is secret.
const FRAGMENTS: &[&str] = &[
    "secret",
    "token",
    "csrf",
    "xsrf",
    "authorization",
    "authorisation",
    "credential",
    "viewstate",
    "mnemonic",
];
/// Like `FRAGMENTS`, with any separator between their words.
#[rustfmt::skip]
const COMPOUNDS: &[&str] = &[
    "apikey", "accesskey", "privatekey", "sessionkey", "authkey", "signingkey", "encryptionkey", "licensekey",
    "subscriptionkey", "masterkey", "sessionid", "phpsessid", "sesskey", "eventvalidation", "requestdigest",
    "antiforgery", "wpnonce", "cardnum", "creditcard", "ccnum", "securitycode", "securityanswer",
    "verificationcode", "recoverycode", "backupcode", "onetimecode", "authcode", "mfacode", "2facode",
    "codeverifier", "samlresponse", "clientassertion", "amzsignature", "googsignature", "seedphrase",
];
/// Secret as a word of their own, and innocent inside another (`footprint`, `classname`).
const WORDS: &[&str] = &["pwd", "otp", "totp", "hotp", "cvv", "cvc", "ssn", "jwt", "sessid", "bearer"];
/// Secret only as the last word: `user_pass`, but not `pass_count` or `session[email]`.
const ENDINGS: &[&str] =
    &["pass", "pw", "pin", "sid", "auth", "session", "nonce", "cookie", "cookies", "csc"];
/// Words that leave the meaning of the one before them as it is.
const SUFFIXES: &[&str] =
    &["confirm", "confirmation", "again", "repeat", "code", "hash", "new", "old", "value"];

/// The built-in secret names, and the policy's.
pub(super) struct Names {
    listed: Vec<Vec<String>>,
    globs: GlobSet,
}

impl Names {
    pub fn new(names: &[String]) -> Self {
        let mut globs = GlobSetBuilder::new();
        let has_class = |name: &str| name.split('[').skip(1).any(|rest| rest.contains(['-', '!']));
        for name in names.iter().filter(|name| name.contains(['*', '?']) || has_class(name)) {
            // A bracket may open a class or an index, so both readings count.
            for reading in [name.clone(), name.replace('[', "[[]")] {
                let nested = format!("{{,*.,*[[]}}{reading}{{,.*,[[]*,[]]*}}");
                if let Ok(glob) =
                    GlobBuilder::new(&nested).case_insensitive(true).empty_alternates(true).build()
                {
                    globs.add(glob);
                }
            }
        }
        let listed = names.iter().map(|name| segments(&name.to_lowercase()).map(str::to_owned).collect());
        Self {
            listed: listed.filter(|name: &Vec<_>| !name.is_empty()).collect(),
            globs: globs.build().unwrap_or_else(|_| GlobSet::empty()),
        }
    }

    /// Whether the name is a secret's, or is nested under one.
    pub fn is_secret(&self, name: &str) -> bool {
        is_built_in(name) || self.is_listed(name) || self.globs.is_match(name)
    }

    /// Whether a path's segment is a secret by the one before it, as in `/token/9f2c…`.
    pub fn is_secret_segment(&self, previous: &str, segment: &str) -> bool {
        segment.len() >= 16 && is_id(segment) && !previous.contains(['.', ':']) && self.is_secret(previous)
    }

    /// Whether some secret is known only by its place in a document.
    pub fn any_nested(&self) -> bool {
        self.listed.iter().any(|name| name.len() > 1)
    }

    fn is_listed(&self, name: &str) -> bool {
        if self.listed.is_empty() {
            return false;
        }
        let name = name.to_lowercase();
        let name: Vec<_> = segments(&name).collect();
        self.listed.iter().any(|listed| {
            name.windows(listed.len()).any(|run| listed.iter().zip(run).all(|(a, b)| a == b || a == "*"))
        })
    }
}

/// Whether a field of this name holds a password, as the field of a sign-in form does.
pub fn is_password_name(name: &str) -> bool {
    holds(&name.to_ascii_lowercase(), PASSWORDS) || matches!(last_word(&words(name)), "pass" | "pw" | "pwd")
}

fn is_built_in(name: &str) -> bool {
    let (lower, words) = (name.to_ascii_lowercase(), words(name));
    holds(&lower, PASSWORDS)
        || holds(&lower, FRAGMENTS)
        || holds(&squash(name), COMPOUNDS)
        || words.iter().any(|word| WORDS.contains(&word.as_str()))
        || ENDINGS.contains(&last_word(&words))
}

/// Names that are harmless in a form, but in a URL carry an authorization code or a signature.
pub(super) fn is_secret_in_url(name: &str, value: &[u8]) -> bool {
    let names = ["code", "key", "sig", "signature", "ticket", "hmac"];
    value.len() >= 16 && names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// A query parameter that only says where the browser goes next, or where it came from.
pub(super) fn is_navigation(name: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "next", "nexturl", "continue", "goto", "back", "backurl", "backto", "camefrom", "referer", "referrer",
        "return", "returnto", "returnurl", "returnuri", "returnpath", "redirect", "redirectto", "redirecturl",
        "redirecturi", "callbackurl", "changelistfilters", "popup", "wphttpreferer", "gclid", "fbclid",
    ];
    name.starts_with("utm_") || NAMES.contains(&squash(name).as_str())
}

/// The words of a name in lower case, split at whatever is not a letter and at humps (`userOTPCode`).
pub fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|char: char| !char.is_alphabetic()).filter(|run| !run.is_empty()) {
        let is_lower = |at: usize| run.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
        let mut start = 0;
        for (at, byte) in run.bytes().enumerate().skip(1) {
            if byte.is_ascii_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
                words.push(run[start..at].to_ascii_lowercase());
                start = at;
            }
        }
        words.push(run[start..].to_ascii_lowercase());
    }
    words
}

fn last_word(words: &[String]) -> &str {
    words.iter().map(String::as_str).rfind(|word| !SUFFIXES.contains(word)).unwrap_or_default()
}
