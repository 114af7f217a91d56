//! Turns a request into what may be shown and stored: masked, and with a signature.
//!
//! There are two passes. The first collects the values of secret names. The second masks those
//! values, the policy's secrets and the passwords that were typed, wherever they occur.

mod body;
mod decoded;
mod fields;
mod files;
mod headers;
mod index;
mod keys;
mod labels;
mod layers;
mod names;
mod pairs;
mod path;
mod prose;
mod rows;
mod secrets;
mod signature;
#[cfg(test)]
mod tests;
mod typed;
mod url;
mod values;

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use aws_lc_rs::hmac;
pub use decoded::Background;
use names::Names;
pub use names::{is_password_name, words};
pub use path::{is_id, template_path};
use secrets::Learner;
use values::Values;

use crate::{
    body::{
        cutter::{Cut, Kind, Query, RawField},
        names::is_cache_buster,
    },
    model::{Action, Body, Description, Field, MASK, Masked, Pattern, pattern::looks_random},
};

pub struct Masker {
    key: hmac::Key,
    names: Names,
    values: Values,
    recent: index::Recent,
    typed: Arc<typed::Typed>,
}

/// What the policy says about an action's signature.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// A rule's template, used in place of the guessed one.
    pub path: Option<String>,
    /// More fields or query names whose values tell actions apart.
    pub values: Vec<String>,
    /// What the body calls: GraphQL root fields, JSON-RPC methods or Socket.IO events. Not masked.
    pub calls: Vec<String>,
    /// The names that `vary` rules let vary. A `*` stands for any text.
    pub vary: Vec<String>,
    /// The fields whose values the site issued as tokens.
    pub issued: Vec<String>,
    pub background: Background,
}

/// Stands for the URL's path among the names that may vary.
pub const PATH: &str = ":path";

impl Shape {
    pub fn lets_vary(&self, name: &str) -> bool {
        let fits = |pattern: &String| {
            let Some((first, wild)) = pattern.split_once('*') else {
                return pattern == name || pattern.to_ascii_lowercase() == name;
            };
            let (middle, last) = wild.rsplit_once('*').unwrap_or(("", wild));
            let rest = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
            name != PATH
                && middle.split('*').fold(rest, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
        };
        self.vary.iter().any(fits)
    }
}

impl Masker {
    /// `key` keys digests. `names` are the policy's secret fields, in any letter case, perhaps nested
    /// (`data[0]`) or globs. `values` are its secret values.
    pub fn new(key: &[u8; 32], names: &[String], values: &[String]) -> Self {
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, key),
            names: Names::new(names),
            recent: index::Recent::default(),
            values: Values::new(values.iter().map(String::as_bytes)),
            typed: Arc::default(),
        }
    }

    /// Shares the typed passwords of `other`, past and future.
    pub fn with_typed_of(self, other: &Self) -> Self {
        Self { typed: other.typed.clone(), ..self }
    }

    /// Learns what a password input holds. It is settled once the user has finished typing it.
    pub fn note_typed(&self, text: &str, is_settled: bool) {
        self.typed.note(text, is_settled, Instant::now());
    }

    /// Masks any URL, with its fragment and user information.
    pub fn url(&self, url: &str) -> String {
        let mut learner = Learner::new(self);
        url::learn(&mut learner, url);
        url::mask(&learner.finish(), url)
    }

    /// Masks free text, such as an error message.
    pub fn text(&self, text: &str) -> String {
        let mut learner = Learner::new(self);
        learner.pairs(text.as_bytes());
        learner.finish().mask(text.as_bytes())
    }

    pub fn redact(&self, action: &Action<'_>, cut: &Cut, shape: &Shape) -> Masked<Description> {
        let (url, raw_query) = (action.url(), action.query.unwrap_or_default());
        let Query { fields: query, is_whole: query_is_whole, .. } = Query::of(action.query);
        let mut query = fields::classify(&query, &self.names, true);
        let mut body = fields::classify(&cut.fields, &self.names, false);

        let mut learner = Learner::new(self);
        url::learn(&mut learner, &url);
        headers::learn(&mut learner, action.headers);
        fields::learn(&mut learner, &query);
        body::learn(&mut learner, cut, &body);
        for field in query.iter_mut().chain(&mut body) {
            if !field.secret && learner.is_secret_variable(&field.name, &field.raw.value) {
                field.secret = true;
                learner.value(&field.name, &field.raw.value);
            }
        }
        let readable = decoded::Readable::learn(&mut learner, action, cut, &body, &shape.background);
        let secrets = learner.finish();

        let path = url::mask(&secrets, action.path);
        let mut write = Description {
            method: secrets.mask(action.method.as_bytes()),
            url: url::mask(&secrets, &url),
            path_digest: (path != action.path).then(|| self.path_digest(action.path)),
            query: query.iter().map(|field| fields::mask(&secrets, field)).collect(),
            headers: headers::mask(&secrets, action.headers),
            body: body::mask(&secrets, action, cut, &body),
            ..Description::default()
        };
        write.signature = signature::spell(&secrets, &write, &action.origin(), &path, shape);
        readable.add_to(&mut write, &secrets, &mut body);
        write.header_digests = self.header_digests(action, &write.headers);
        let in_query = query.iter().zip(&mut write.query).map(|pair| (pair, true));
        for ((field, shown), is_in_query) in
            in_query.chain(body.iter().zip(&mut write.body.fields).map(|pair| (pair, false)))
        {
            let value = String::from_utf8_lossy(&field.raw.value);
            let is_issued = shape.issued.iter().any(|name| *name == field.name);
            let varies = is_issued
                || field.raw.is_token()
                || (is_in_query && is_cache_buster(&field.name, &value))
                || shape.lets_vary(&field.name);
            // The length of a short secret would help to guess it.
            let is_long_and_random =
                value.len() >= 16 && (looks_random(&value) || Pattern::of(&value) == Pattern::Time);
            if shown.masked
                && shown.file.is_none()
                && (varies || is_long_and_random)
                && !is_password_name(&field.name)
                && !secrets.typed.is_in(&field.raw.value)
            {
                shown.pattern = Some(Pattern::of(&value));
            }
            write.vary.extend(varies.then(|| shown.name.clone()));
            write.issued.extend(is_issued.then(|| shown.name.clone()));
        }
        let others = write.headers.keys().map(String::as_str).chain([PATH]);
        write.vary.extend(others.filter(|name| shape.lets_vary(name)).map(str::to_owned));
        write.vary.sort();
        write.vary.dedup();
        if !query_is_whole {
            // A nameless field stands for those that are not listed, so that the list identifies the query.
            let digest = Some(self.digest("query", &[raw_query.as_bytes()]));
            write.query.push(Field { digest, cut: true, ..Field::default() });
        }
        #[allow(clippy::disallowed_methods, reason = "this is the masker")]
        Masked::vouch(write)
    }

    fn header_digests(&self, action: &Action, shown: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let is_shown = |name: &str, value: &[u8]| {
            shown
                .get(name)
                .is_none_or(|shown| crate::body::headers::comparable(name, shown.as_bytes()) == value)
        };
        let hidden = crate::body::headers::meaningful(action.headers)
            .into_iter()
            .filter(|(name, value)| !is_shown(name, value));
        hidden.map(|(name, value)| (name.to_owned(), self.header_digest(&value))).collect()
    }

    pub fn header_digest(&self, value: &[u8]) -> String {
        self.digest("header", &[value])
    }

    pub fn user_digest(&self, evidence: &[&[u8]]) -> String {
        self.digest("user", evidence)
    }

    pub fn path_digest(&self, path: &str) -> String {
        self.digest("path", &[path.as_bytes()])
    }

    /// Whether `shown` was made of a field equal to `raw`, under any masking.
    pub fn is_field(&self, shown: &Field, raw: &RawField) -> bool {
        shown.literal == (raw.kind == Kind::Literal)
            && shown.file.is_some() == matches!(raw.kind, Kind::File { .. })
            && shown.digest == fields::digest(self, shown, raw)
    }

    /// Whether `shown` was made of a body with the very bytes of `cut`.
    pub fn is_body(&self, shown: &Body, cut: &Cut) -> bool {
        shown.sha256 == Some(hex::encode(cut.sha256))
            || shown.hmac == Some(self.digest("body", &[&cut.sha256]))
    }

    /// Each part is framed by its length, so that no two lists of parts give the same input.
    fn digest(&self, purpose: &str, parts: &[&[u8]]) -> String {
        let mut hmac = hmac::Context::with_key(&self.key);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hmac.update(&(part.len() as u64).to_be_bytes());
            hmac.update(part);
        }
        hex::encode(hmac.sign())
    }
}
