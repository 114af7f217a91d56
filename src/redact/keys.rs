//! Credentials that their form gives away, under any name.

use std::ops::Range;

use memchr::memmem;

/// What issuers put at the start of a key.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "sk-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_",
    "github_pat_", "glpat-", "glrt-", "xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "AIza", "ya29.",
    "GOCSPX-", "npm_", "pypi-", "hf_", "SG.", "shpat_", "shpss_", "dop_v1_", "hvs.", "lin_api_", "glsa_",
    "AGE-SECRET-KEY-1",
];
const AWS_PREFIXES: &[&str] = &["AKIA", "ASIA"];
const AWS_LENGTH: usize = 20;
/// The shortest random part of a key.
const MIN_RUN: usize = 16;
const PEM_BEGIN: &[u8] = b"PRIVATE KEY-----";

/// Whether a word is an API key or a JSON Web Token.
pub(super) fn is_key(word: &[u8]) -> bool {
    if word.len() < AWS_LENGTH {
        return false;
    }
    let after = |prefix: &&str| word.strip_prefix(prefix.as_bytes());
    let is_capital = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
    PREFIXES.iter().filter_map(after).any(is_random)
        || word.len() == AWS_LENGTH
            && AWS_PREFIXES.iter().filter_map(after).any(|rest| rest.iter().all(is_capital))
        || word.starts_with(b"eyJ") && word.split(|&byte| byte == b'.').count() >= 3
}

/// Unlike a slug or a variable's name, such as `sk-learn-tutorial-2024` or `npm_config_registry_url`.
fn is_random(text: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| text.iter().any(test);
    let has_long_run = text.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= MIN_RUN);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    text.len() >= MIN_RUN
        && [has_long_run, is_mixed, has(u8::is_ascii_digit)].iter().filter(|&&it| it).count() >= 2
}

/// The content of the PEM private key whose first line ends with the text at `at`.
pub(super) fn private_key(text: &[u8], at: usize) -> Option<Range<usize>> {
    let is_first_line = || memmem::find(&text[at.saturating_sub(24)..at], b"BEGIN ").is_some();
    let start = at + PEM_BEGIN.len();
    (text[at..].starts_with(PEM_BEGIN) && is_first_line())
        .then(|| start..memmem::find(&text[start..], b"-----END").map_or(text.len(), |length| start + length))
}
