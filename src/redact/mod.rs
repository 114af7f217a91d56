//! Turns a request into what may be shown and stored: masked, and with a signature.
//!
//! There are two passes. The first collects the values of secret names. The second masks those
//! values, and the policy's secrets, wherever they occur.

mod body;
mod fields;
mod files;
mod headers;
mod layers;
mod names;
mod pairs;
mod path;
mod rows;
mod secrets;
mod signature;
#[cfg(test)]
mod tests;
mod url;
mod values;

use std::collections::BTreeSet;

use aws_lc_rs::hmac;
use names::Names;
pub use names::{is_password_name, words};
pub use path::template_path;
use secrets::Learner;
use values::Values;

use crate::{
    body::{
        cutter::{Cut, Kind, Query, RawField},
        names::{is_anti_forgery, is_cache_buster},
    },
    model::{Action, Body, Description, Field, MASK, Masked},
};

pub struct Masker {
    key: hmac::Key,
    names: Names,
    values: Values,
    recent: secrets::Recent,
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
}

impl Masker {
    /// `key` keys digests. `names` are the policy's secret fields, in any letter case, perhaps nested
    /// (`data[0]`) or globs. `values` are its secret values.
    pub fn new(key: &[u8; 32], names: &[String], values: &[String]) -> Self {
        Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, key),
            names: Names::new(names),
            recent: secrets::Recent::default(),
            values: Values::new(values.iter().map(String::as_bytes)),
        }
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
        write.vary = vary(&write);
        if !query_is_whole {
            // A nameless field stands for those that are not listed, so that the list identifies the query.
            let digest = Some(self.digest("query", &[raw_query.as_bytes()]));
            write.query.push(Field { digest, cut: true, ..Field::default() });
        }
        #[allow(clippy::disallowed_methods, reason = "this is the masker")]
        Masked::vouch(write)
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

fn vary(write: &Description) -> Vec<String> {
    let tokens = write.query.iter().chain(&write.body.fields).filter(|field| is_anti_forgery(&field.name));
    let busters = write.query.iter().filter(|field| is_cache_buster(&field.name, &field.value));
    Vec::from_iter(tokens.chain(busters).map(|field| field.name.clone()).collect::<BTreeSet<_>>())
}
