//! What a write would send, in the form that may be shown and stored.

use std::{collections::BTreeMap, ops::Deref};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Changes, Decoded, Pattern};

/// Stands for a secret in all that is shown.
pub const MASK: &str = "***";
const SHORT_TEXT: usize = 2048;

/// Proof that a value went through the masker. The ledger takes a request in no other form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Masked<T>(T);

impl<T> Masked<T> {
    /// For the masker alone: `clippy.toml` bans it elsewhere.
    pub fn vouch(value: T) -> Self {
        Self(value)
    }
}

impl Masked<Description> {
    /// Lets more vary in a plan. The names and values are ones that it shows already.
    pub fn let_vary(
        &mut self,
        names: impl IntoIterator<Item = String>,
        values: impl IntoIterator<Item = String>,
    ) {
        for (list, more) in
            [(&mut self.0.vary, Vec::from_iter(names)), (&mut self.0.vary_values, Vec::from_iter(values))]
        {
            list.extend(more);
            list.sort();
            list.dedup();
        }
    }

    /// Keeps only the start of the body's text.
    pub fn shorten_text(&mut self) {
        let body = &mut self.0.body;
        if let Some(text) = body.text.as_mut().filter(|text| text.len() > SHORT_TEXT) {
            (*text, body.cut) = (text[..text.floor_char_boundary(SHORT_TEXT)].to_owned(), true);
        }
    }
}

impl<T> Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Description {
    pub method: String,
    /// The method that an override asks the site to take it for, or several joined by ` or `.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_method: Option<String>,
    pub url: String,
    /// Equal for two runs of one action. It groups writes and never approves one.
    pub signature: String,
    /// A keyed digest of the path, where part of the path was masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<Field>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// A keyed digest of each header that a plan compares, where its value was masked.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub header_digests: BTreeMap<String, String>,
    #[serde(default)]
    pub body: Body,
    /// The fields inside the body or its values, where those are packed or encoded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decoded: Vec<Decoded>,
    /// How it differs from the document that the session read, if it saves one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The fields and query names that may differ when the report is used as a plan.
    #[serde(default)]
    pub vary: Vec<String>,
    /// The values that may be replaced wherever they stand, each by one other of its form.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vary_values: Vec<String>,
    /// The names under `vary` that are there because the site issued their values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub issued: Vec<String>,
}

impl Description {
    /// The URL without its query.
    pub fn bare_url(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }

    /// The method for a person, such as `PUT (sent as POST)`.
    pub fn shown_method(&self) -> String {
        match &self.effective_method {
            Some(effective) => format!("{effective} (sent as {})", self.method),
            None => self.method.clone(),
        }
    }

    /// The fields for a person: the body's, with what was decoded in place of what it came from. That
    /// stays too if not all of it was decoded, or if it may vary in a plan.
    pub fn shown_fields(&self) -> Vec<&Field> {
        let mut parts = self.decoded.iter().peekable();
        let mut shown = Vec::new();
        if let Some(whole) = parts.next_if(|part| part.field.is_none()) {
            return whole.fields.iter().collect();
        }
        for (at, field) in self.body.fields.iter().enumerate() {
            let part = parts.next_if(|part| part.field == Some(at));
            shown
                .extend(part.is_none_or(|part| part.cut || self.vary.contains(&field.name)).then_some(field));
            shown.extend(part.iter().flat_map(|part| &part.fields));
        }
        shown
    }

    /// What was decoded of the body as a whole.
    pub fn decoded_body(&self) -> Option<&Decoded> {
        self.decoded.first().filter(|part| part.field.is_none())
    }

    /// The method and the URL without its query.
    pub fn place(&self) -> String {
        format!("{} {}", self.method, self.bare_url())
    }

    pub fn path(&self) -> &str {
        &self.bare_url()[self.origin().len()..]
    }

    /// The scheme, host and port.
    pub fn origin(&self) -> &str {
        let url = self.bare_url();
        &url[..url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at)]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Body {
    pub size: u64,
    /// False if the body broke off, or is still on its way.
    pub complete: bool,
    /// True if `text` holds only the start of the body.
    pub cut: bool,
    /// Absent for a body that is not text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// Stands in for `sha256` where a value was masked, so that the secret can't be guessed from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hmac: Option<String>,
    #[serde(default)]
    pub fields: Vec<Field>,
    /// True if `fields` does not account for the whole body: too many of them, or bad syntax.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fields_cut: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    pub name: String,
    /// For a file, its name.
    pub value: String,
    /// A keyed digest of the whole value, where `value` is masked, shortened or a file's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// True if `value` is only the start of the value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// True for a JSON number, boolean, null, `[]` or `{}`, which is not the string of that text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub literal: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<File>,
    /// The form of a token or a random id that is masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Pattern>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct File {
    pub name: String,
    pub size: u64,
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
}
