//! What a name says about its value.

use std::{cell::RefCell, collections::HashMap};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::path::is_id;
use crate::body::names::{holds, leaf, segments, squash};

const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "passcode", "passwort"];
/// A name that contains one of these is secret.
const FRAGMENTS: &[&str] =
    &["secret", "csrf", "xsrf", "authorization", "authorisation", "credential", "viewstate", "mnemonic"];
/// Like `FRAGMENTS`, with any separator between their words.
#[rustfmt::skip]
const COMPOUNDS: &[&str] = &[
    "apikey", "accesskey", "privatekey", "sessionkey", "authkey", "signingkey", "encryptionkey", "licensekey",
    "subscriptionkey", "masterkey", "sessionid", "phpsessid", "sesskey", "eventvalidation", "requestdigest",
    "antiforgery", "wpnonce", "cardnum", "creditcard", "ccnum", "securitycode", "securityanswer",
    "verificationcode", "recoverycode", "backupcode", "onetimecode", "authcode", "mfacode", "2facode",
    "codeverifier", "samlresponse", "clientassertion", "amzsignature", "googsignature", "seedphrase",
    "authorizationcode", "devicecode", "oobcode", "resetcode", "resetkey", "activationkey",
];
/// Secret as a word of their own, and innocent inside another (`footprint`, `classname`).
const WORDS: &[&str] = &["pwd", "otp", "totp", "hotp", "cvv", "cvc", "ssn", "jwt", "sessid", "bearer"];
/// Secret only as the last word: `user_pass`, but not `pass_count` or `session[email]`.
const ENDINGS: &[&str] =
    &["pass", "pw", "pin", "sid", "auth", "session", "nonce", "cookie", "cookies", "csc"];
/// Words that leave the meaning of the one before them as it is.
const SUFFIXES: &[&str] =
    &["confirm", "confirmation", "again", "repeat", "code", "hash", "new", "old", "value"];
/// After `token`, these show that it is an asset or a unit, as in `tokenTransfer` and `token_count`.
#[rustfmt::skip]
const NOT_A_CREDENTIAL: &[&str] = &[
    "transfer", "transfers", "swap", "sale", "mint", "burn", "amount", "amounts", "balance", "balances", "price",
    "supply", "symbol", "address", "contract", "decimals", "count", "usage", "limit", "budget", "type", "name",
];
/// A number under a name with one of these words measures a secret, and is not one.
#[rustfmt::skip]
const MEASURES: &[&str] = &[
    "amount", "count", "quantity", "total", "price", "balance", "limit", "max", "min", "length", "ttl", "days",
    "lifetime", "timeout", "decimals",
];
/// In a URL's path, a long random segment after one of these words lets its holder into an account.
const LINK_WORDS: &[&str] = &["reset", "recover", "recovery", "forgot", "magic", "magiclink", "invite"];
/// The same, beside one of `LINK_SUBJECTS`. Alone they also stand before an order's id.
const LINK_VERBS: &[&str] = &["verify", "confirm", "activate", "unlock"];
const LINK_SUBJECTS: &[&str] = &["email", "account"];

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
        is_built_in(name) || self.is_listed(name)
    }

    /// Whether this value is a secret under this name. Under a name of the policy's, any value is.
    pub fn hides(&self, name: &str, value: &[u8]) -> bool {
        self.is_listed(name) || is_built_in(name) && !is_blank(value) && !is_measure(name, value)
    }

    /// Whether a path's segment is a secret by the one before it, as in `/token/9f2c…`.
    pub fn is_secret_segment(&self, previous: &str, segment: &str) -> bool {
        segment.len() >= 16
            && is_id(segment)
            && !previous.contains(['.', ':'])
            && (self.is_secret(previous) || is_link(previous))
    }

    /// Whether some secret is known only by its place in a document.
    pub fn any_nested(&self) -> bool {
        self.listed.iter().any(|name| name.len() > 1)
    }

    /// Whether the policy names it.
    pub fn is_listed(&self, name: &str) -> bool {
        self.globs.is_match(name) || !self.listed.is_empty() && self.is_spelled_out(name)
    }

    fn is_spelled_out(&self, name: &str) -> bool {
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

/// A site uses the same few names in every request, and each is asked about several times.
fn is_built_in(name: &str) -> bool {
    const MAX_NAMES: usize = 1024;
    const MAX_LENGTH: usize = 100;
    thread_local! {
        static KNOWN: RefCell<HashMap<Box<str>, bool>> = RefCell::default();
    }
    if name.len() > MAX_LENGTH {
        return has_a_secret_word(name);
    }
    KNOWN.with_borrow_mut(|known| {
        if known.len() == MAX_NAMES {
            known.clear();
        }
        known
            .get(name)
            .copied()
            .unwrap_or_else(|| *known.entry(name.into()).or_insert(has_a_secret_word(name)))
    })
}

fn has_a_secret_word(name: &str) -> bool {
    let (lower, words) = (name.to_ascii_lowercase(), words(name));
    holds(&lower, PASSWORDS)
        || holds(&lower, FRAGMENTS)
        || lower.contains("token") && !has_only_asset_tokens(name, &lower)
        || holds(&squash(name), COMPOUNDS)
        || words.iter().any(|word| WORDS.contains(&word.as_str()))
        || ENDINGS.contains(&last_word(&words))
}

fn has_only_asset_tokens(name: &str, lower: &str) -> bool {
    let is_asset = |pair: &&[String]| pair[0] == "token" && NOT_A_CREDENTIAL.contains(&pair[1].as_str());
    let assets = segments(name).map(|step| words(step).windows(2).filter(is_asset).count());
    assets.sum::<usize>() == lower.matches("token").count()
}

/// Whether a value is empty or a switch, and so keeps nothing secret.
pub(super) fn is_blank(value: &[u8]) -> bool {
    matches!(value, b"" | b"true" | b"false" | b"null" | b"[]" | b"{}")
}

fn is_measure(name: &str, value: &[u8]) -> bool {
    let words = words(leaf(name));
    let is_measure = |word: Option<&String>| word.is_some_and(|word| MEASURES.contains(&word.as_str()));
    // `max_tokens` is a measure, but `max_password` may be Max's.
    let is_named = is_measure(words.last()) || is_measure(words.first()) && last_word(&words) == "tokens";
    is_named && value.iter().all(|byte| byte.is_ascii_digit() || b".-".contains(byte))
}

/// Whether a secret of this name is made of ordinary words.
pub(super) fn is_phrase(name: &str) -> bool {
    holds(&name.to_ascii_lowercase(), &["phrase", "mnemonic", "answer"])
}

/// Whether a segment of a path starts a link that resets a password or signs somebody in.
pub(super) fn is_link(segment: &str) -> bool {
    let words = words(segment);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    has(LINK_WORDS) || has(LINK_VERBS) && has(LINK_SUBJECTS)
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
