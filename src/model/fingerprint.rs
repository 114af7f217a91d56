//! What makes two writes the same write. A signature groups; this identifies.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};

use super::{Description, Field};

/// Headers that choose what a request does, as its URL does.
pub const DECISIVE_HEADERS: [&str; 12] = [
    "content-encoding",
    "content-range",
    "content-type",
    "destination",
    "next-action",
    "overwrite",
    "soapaction",
    "socket-io-namespace",
    "x-amz-target",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// The parts of a write that must be equal in its duplicate, by a name that people can read.
pub type Essence = BTreeMap<(&'static str, String), Vec<Field>>;

impl Description {
    /// Leaves out the fields and query names under `vary`. `None` while the body is not whole.
    pub fn essence(&self, vary: &[String]) -> Option<Essence> {
        let mut essence = Essence::new();
        let mut add = |part, field: Field| essence.entry((part, field.name.clone())).or_default().push(field);
        let named = |name: &str, value: &str, digest: Option<&String>| Field {
            name: name.into(),
            value: value.into(),
            digest: digest.cloned(),
            ..Field::default()
        };
        add("method", named("", &self.method, None));
        add("URL", named("", self.bare_url(), self.path_digest.as_ref()));
        for (name, value) in self.headers.iter().filter(|(name, _)| DECISIVE_HEADERS.contains(&name.as_str()))
        {
            // A multipart boundary is new each time.
            add(
                "header",
                named(name, if name == "content-type" { value.split(';').next()? } else { value }, None),
            );
        }
        let fixed = |fields: &[Field]| {
            fields.iter().filter(|field| !vary.contains(&field.name)).cloned().collect::<Vec<_>>()
        };
        fixed(&self.query).into_iter().for_each(|field| add("query", field));
        if self.body.fields_cut || (self.body.fields.is_empty() && self.body.size > 0) {
            add(
                "body",
                named(
                    "",
                    &format!("{} bytes", self.body.size),
                    Some(self.body.sha256.as_ref().or(self.body.hmac.as_ref())?),
                ),
            );
        } else {
            fixed(&self.body.fields).into_iter().for_each(|field| add("field", field));
        }
        self.body.complete.then_some(essence)
    }

    /// The URL without its query.
    pub(super) fn bare_url(&self) -> &str {
        self.url.split('?').next().unwrap_or_default()
    }

    /// The method and the URL without its query.
    pub fn place(&self) -> String {
        format!("{} {}", self.method, self.bare_url())
    }

    /// Equal for a write and its retry, although an anti-forgery token may have changed.
    pub fn fingerprint(&self) -> Option<String> {
        let parts: Vec<_> = self.essence(&self.vary)?.into_iter().collect();
        Some(hex::encode(digest(&SHA256, &serde_json::to_vec(&parts).ok()?)))
    }
}
