//! Puts real values into a request, at the places that its rules name.

use std::time::UNIX_EPOCH;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Uri, header};
use memchr::memmem;

use super::{Credentials, Needle, SAFE_LENGTH, Secret, placeholder};
use crate::{body::strict::SealedBody, model::Target, policy::CredentialRule, sys::random};

/// How many occurrences of one placeholder are swapped in one body. Any later ones stay as they are.
const MAX_OCCURRENCES: usize = 16;

/// The rules that apply to one request.
pub struct Swap<'a> {
    credentials: &'a Credentials,
    target: &'a Target,
    is_secure: bool,
    rules: Vec<(&'a Secret, &'a CredentialRule)>,
}

impl Credentials {
    /// `is_secure` says that the request goes over verified TLS, or stays on this machine.
    pub fn swap_for<'a>(&'a self, target: &'a Target, path: &str, is_secure: bool) -> Swap<'a> {
        let all =
            self.secrets.iter().flat_map(|secret| secret.rules.iter().map(move |rule| (secret, &**rule)));
        let rules = all.filter(|(_, rule)| is_secure && rule.applies_to(target, path)).collect();
        Swap { credentials: self, target, is_secure, rules }
    }
}

impl<'a> Swap<'a> {
    pub fn wants_body(&self) -> bool {
        self.rules.iter().any(|(_, rule)| rule.field.is_some())
    }

    /// For a request of the gate's own, which no client has put a placeholder in.
    pub fn add_placeholders(&self, headers: &mut HeaderMap) {
        for (secret, name) in
            self.rules.iter().filter_map(|(secret, rule)| Some((secret, rule.header.as_ref()?)))
        {
            let scheme = if name == header::AUTHORIZATION { "Bearer " } else { "" };
            if let Ok(value) = HeaderValue::try_from(format!("{scheme}{}", secret.placeholder)) {
                headers.entry(name).or_insert(value);
            }
        }
    }

    pub fn head(&self, uri: &mut Uri, headers: &mut HeaderMap) {
        self.credentials.cookies.restore(self.target, self.is_secure, headers);
        for (real, shown) in self.replace_in_head(uri, headers, &|secret| self.value_of(secret)) {
            self.credentials.add_derived(Needle::new(&real, &shown), None);
        }
    }

    /// The body with real values in it, if it had a placeholder at its place. `parse` reads such a body.
    pub fn body(&self, bytes: &[u8], parse: &dyn Fn(Bytes) -> SealedBody) -> Option<Vec<u8>> {
        self.replace_in_body(bytes, parse, &|secret| self.value_of(secret))
    }

    /// The variables whose placeholders stand in this head where no rule swaps them.
    pub fn strays_in_head(&self, uri: &Uri, headers: &HeaderMap) -> Vec<&'a str> {
        let strays = |uri: &Uri, headers: &HeaderMap| {
            let values = headers
                .values()
                .flat_map(|it| [it.as_bytes().to_vec(), basic_credential(it.as_bytes()).unwrap_or_default()]);
            self.placeholders_in(&Vec::from_iter(values.chain([uri.to_string().into()])).join(&b'\n'))
        };
        if strays(uri, headers).is_empty() {
            return Vec::new();
        }
        let (mut uri, mut headers) = (uri.clone(), headers.clone());
        self.replace_in_head(&mut uri, &mut headers, &|_| "1".into());
        strays(&uri, &headers)
    }

    /// The same for a body.
    pub fn strays_in_body(&self, bytes: &[u8], parse: &dyn Fn(Bytes) -> SealedBody) -> Vec<&'a str> {
        self.placeholders_in(self.replace_in_body(bytes, parse, &|_| "1".into()).as_deref().unwrap_or(bytes))
    }

    /// The variables whose placeholders these bytes hold. A short one, such as a code's, would be found by chance.
    pub fn placeholders_in(&self, bytes: &[u8]) -> Vec<&'a str> {
        let long = self
            .credentials
            .secrets
            .iter()
            .filter(|it| it.placeholder.len() >= SAFE_LENGTH && it.totp.is_none());
        long.filter(|it| memmem::find(bytes, it.placeholder.as_bytes()).is_some()).map(Secret::env).collect()
    }

    fn value_of(&self, secret: &Secret) -> String {
        let Some(totp) = &secret.totp else { return secret.value.clone() };
        let code = totp.code(UNIX_EPOCH.elapsed().unwrap_or_default());
        self.credentials.add_derived(Needle::new(&code, &secret.placeholder), Some(totp.life()));
        code
    }

    /// Returns each Basic credential as it now is, with what it was.
    fn replace_in_head(
        &self,
        uri: &mut Uri,
        headers: &mut HeaderMap,
        value: &dyn Fn(&Secret) -> String,
    ) -> Vec<(String, String)> {
        let mut encoded = Vec::new();
        for (secret, rule) in &self.rules {
            for (_, line) in headers.iter_mut().filter(|(name, _)| rule.header.as_ref() == Some(name)) {
                let holds = |text: &&str| text.contains(&secret.placeholder);
                let (Ok(text), pair) = (str::from_utf8(line.as_bytes()), basic_credential(line.as_bytes()))
                else {
                    continue;
                };
                let real = match pair.as_deref().and_then(|pair| str::from_utf8(pair).ok()).filter(holds) {
                    Some(pair) => {
                        let real = BASE64_STANDARD.encode(pair.replace(&secret.placeholder, &value(secret)));
                        encoded.push((real.clone(), BASE64_STANDARD.encode(pair)));
                        format!("Basic {real}")
                    }
                    None if holds(&text) => text.replace(&secret.placeholder, &value(secret)),
                    None => continue,
                };
                if let Ok(mut real) = HeaderValue::from_bytes(real.as_bytes()) {
                    // Keeps it out of h2's table, whose size would tell a client how good its guess was.
                    real.set_sensitive(true);
                    *line = real;
                }
            }
            if let Some((name, query)) =
                rule.query.as_ref().zip(uri.query()).filter(|it| it.1.contains(&secret.placeholder))
            {
                let swap =
                    |pair: &str| match (form_urlencoded::parse(pair.as_bytes()).next(), pair.split_once('='))
                    {
                        (Some((own, _)), Some((spelled, held)))
                            if own == **name && held == secret.placeholder =>
                        {
                            format!("{spelled}={}", url_encoded(&value(secret)))
                        }
                        _ => pair.into(),
                    };
                let (whole, swapped) =
                    (uri.to_string(), Vec::from_iter(query.split('&').map(swap)).join("&"));
                if let Ok(real) = format!("{}{swapped}", &whole[..whole.len() - query.len()]).parse() {
                    *uri = real;
                }
            }
        }
        encoded
    }

    /// Each occurrence becomes a number that the client can't guess. The parser then shows which field has
    /// which, and all other bytes stay as they were.
    fn replace_in_body(
        &self,
        bytes: &[u8],
        parse: &dyn Fn(Bytes) -> SealedBody,
        value: &dyn Fn(&Secret) -> String,
    ) -> Option<Vec<u8>> {
        let mut swapped: Option<Vec<u8>> = None;
        for (secret, name) in
            self.rules.iter().filter_map(|(secret, rule)| Some((secret, rule.field.as_ref()?)))
        {
            let (mut text, mut markers) = (swapped.clone().unwrap_or_else(|| bytes.into()), Vec::new());
            while markers.len() < MAX_OCCURRENCES {
                let marker = placeholder::digits(15, &random::bytes::<16>());
                let Some(marked) = replace_first(&text, &secret.placeholder, &marker) else { break };
                text = marked;
                markers.push(marker);
            }
            let marked = (!markers.is_empty()).then(|| parse(text.clone().into()));
            let fields = marked.as_ref().filter(|it| !it.files().contains(name)).and_then(SealedBody::fields);
            let (mut has_changed, place_of) =
                (false, |marker| fields?.iter().position(|it| (&it.0, &it.1) == (name, marker)));
            for marker in &markers {
                let real = place_of(marker).and_then(|at| {
                    let value = value(secret);
                    let reads_back = |text: &Vec<u8>| {
                        parse(text.clone().into())
                            .fields()
                            .and_then(|it| it.get(at))
                            .is_some_and(|it| it.1 == value)
                    };
                    encodings(&value)
                        .iter()
                        .filter_map(|it| replace_first(&text, marker, it))
                        .find(reads_back)
                });
                has_changed |= real.is_some();
                text = real.or_else(|| replace_first(&text, marker, &secret.placeholder))?;
            }
            swapped = has_changed.then_some(text).or(swapped);
        }
        swapped
    }
}

/// For a form, JSON, JSON inside a JSON string, and multipart. The right one is that which reads back.
fn encodings(value: &str) -> [String; 4] {
    let escaped = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    [url_encoded(value), escaped(value), escaped(&escaped(value)), value.into()]
}

fn url_encoded(value: &str) -> String {
    String::from_iter(form_urlencoded::byte_serialize(value.as_bytes())).replace('+', "%20")
}

fn replace_first(text: &[u8], old: &str, new: &str) -> Option<Vec<u8>> {
    memmem::find(text, old.as_bytes())
        .map(|at| [&text[..at], new.as_bytes(), &text[at + old.len()..]].concat())
}

/// The `user:password` of a Basic credential.
fn basic_credential(value: &[u8]) -> Option<Vec<u8>> {
    let (scheme, rest) = value.split_at_checked(6)?;
    scheme.eq_ignore_ascii_case(b"basic ").then(|| BASE64_STANDARD.decode(rest.trim_ascii()).ok())?
}
