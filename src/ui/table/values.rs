//! Takes a write apart into the values that a person compares.

use std::collections::HashMap;

use crate::{
    body::headers::is_harmless,
    model::{Changes, Description, Field, Write, format, format::visible},
    ui::contents,
};

/// How many of a write's changes are named.
const MAX_CHANGES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Path,
    Query,
    Field,
    Body,
    Header,
    User,
}

/// Where a value stands in a write.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place<'a> {
    part: Part,
    name: &'a str,
    /// How many values of this name come before it.
    nth: usize,
}

impl Place<'_> {
    pub fn is_path(&self) -> bool {
        self.part == Part::Path
    }

    pub fn label(&self) -> String {
        let name = visible(self.name);
        let label = match self.part {
            Part::Path => "path".into(),
            Part::Query => format!("?{name}"),
            Part::Field => name.into(),
            Part::Body | Part::User => format!("({name})"),
            Part::Header => format!("{name}:"),
        };
        if self.nth == 0 { label } else { format!("{label} ({})", self.nth + 1) }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Value<'a> {
    pub text: String,
    /// Why the text is not all that is sent.
    tags: Vec<String>,
    digest: Option<&'a str>,
    is_literal: bool,
    varies: bool,
    /// The pieces of the text that may be replaced.
    varying: Vec<&'a str>,
}

impl<'a> Value<'a> {
    fn new(text: &str, name: Option<&str>, request: &'a Description) -> Self {
        let is_named = name.is_some_and(|name| request.vary.iter().any(|other| other == name));
        let varies = is_named || request.vary_values.iter().any(|value| value == text);
        let pieces = request.vary_values.iter().map(String::as_str);
        let varying = pieces.filter(|piece| !varies && !piece.is_empty() && text.contains(piece)).collect();
        Self { text: text.into(), varies, varying, ..Self::default() }
    }

    fn of_field(field: &'a Field, request: &'a Description) -> Self {
        let value = Self::new(&field.value, Some(&field.name), request);
        Self {
            tags: format::tags(field).into_iter().filter(|tag| tag != "masked").collect(),
            // If a masked value may vary, its digest would only make equal rows look different.
            digest: field.digest.as_deref().filter(|_| !(value.varies && field.masked)),
            is_literal: field.literal,
            ..value
        }
    }

    pub fn may_vary(&self) -> bool {
        self.varies || !self.varying.is_empty()
    }

    /// `exactly` also spells what tells it from a value that looks the same.
    pub fn spell(&self, exactly: bool) -> String {
        let is_unclear = self.text.is_empty() || self.text.trim() != self.text || self.text.contains("  ");
        let needs_quotes = is_unclear || exactly && !self.is_literal && self.digest.is_none();
        let text = if needs_quotes { format!("{:?}", self.text) } else { self.text.clone() };
        let digest = self
            .digest
            .filter(|_| exactly)
            .map(|digest| format!("#{}", digest.get(digest.len().saturating_sub(8)..).unwrap_or(digest)));
        let words = [text]
            .into_iter()
            .chain(self.tags.iter().map(|tag| format!("({tag})")))
            .chain(digest)
            .chain(self.varies.then(|| "(may vary)".into()))
            .chain((!self.varying.is_empty()).then(|| format!("({} may vary)", self.varying.join(", "))));
        visible(&words.collect::<Vec<_>>().join(" ")).into_owned()
    }
}

/// The names of what changed. The values have columns of their own.
fn changed(changes: &Changes) -> String {
    let mut names: Vec<_> =
        changes.fields.iter().take(MAX_CHANGES).map(|it| format!("{} {}", it.change, it.name)).collect();
    let more = changes.fields.len() + changes.more - names.len();
    names.extend((more > 0).then(|| format!("{more} more")));
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

pub fn path(write: &Write) -> &str {
    &write.request.bare_url()[write.request.origin().len()..]
}

/// Where a group's paths are cut: after each segment that differs but the last. So each piece has
/// one such segment, and the pieces in a row read as the path.
pub fn path_cuts(writes: &[&Write]) -> Vec<usize> {
    let paths: Vec<Vec<_>> = writes.iter().map(|write| path(write).split('/').collect()).collect();
    let Some(first) = paths.first() else { return Vec::new() };
    if paths.iter().any(|path| path.len() != first.len()) {
        return Vec::new();
    }
    let mut cuts: Vec<_> =
        (0..first.len()).filter(|&at| paths.iter().any(|path| path[at] != first[at])).collect();
    cuts.pop();
    cuts
}

pub fn of<'a>(write: &'a Write, cuts: &[usize], with_user: bool) -> Vec<(Place<'a>, Value<'a>)> {
    let (request, mut all, mut seen) = (&*write.request, Vec::new(), HashMap::new());
    let mut add = |part, name: &'a str, value| {
        let nth = *seen.entry((part, name)).and_modify(|nth| *nth += 1).or_insert(0);
        all.push((Place { part, name, nth }, value));
    };
    let (path, mut start) = (path(write), 0);
    let ends = path.match_indices('/').enumerate().filter(|(nth, _)| cuts.contains(nth));
    for end in ends.map(|(_, (at, _))| at).chain([path.len()]) {
        let digest = request.path_digest.as_deref().filter(|_| end == path.len());
        add(Part::Path, "", Value { digest, ..Value::new(&path[start..end], None, request) });
        start = end;
    }
    if let Some(changes) = &request.changes {
        add(Part::Body, "changes", Value { text: changed(changes), ..Value::default() });
    }
    for (part, fields) in
        [(Part::Query, Vec::from_iter(&request.query)), (Part::Field, request.shown_fields())]
    {
        fields.into_iter().for_each(|field| add(part, &field.name, Value::of_field(field, request)));
    }
    let body = &request.body;
    if !body.complete || body.fields_cut || body.fields.is_empty() && body.size > 0 {
        let unlisted = write.identity.as_ref().and_then(|identity| identity.unlisted.as_deref());
        let digest = unlisted.or(body.hmac.as_deref()).or(body.sha256.as_deref());
        let value = match body
            .text
            .as_ref()
            .filter(|_| body.fields.is_empty() && request.decoded_body().is_none_or(|it| it.cut))
        {
            Some(text) => Value {
                tags: Vec::from_iter((body.cut || !body.complete).then(|| format::body(body))),
                ..Value::new(text, None, request)
            },
            None => Value { text: contents::size(request), ..Value::default() },
        };
        add(Part::Body, "body", Value { digest, ..value });
    }
    for (name, text) in request.headers.iter().filter(|(name, _)| !is_harmless(name)) {
        // A multipart boundary is new each time.
        let is_boundary = |piece: &str| name == "content-type" && piece.trim_start().starts_with("boundary=");
        let text = text.split(';').filter(|piece| !is_boundary(piece)).collect::<Vec<_>>().join(";");
        add(Part::Header, name, Value::new(&text, Some(name), request));
    }
    if with_user {
        let text = write.user.as_ref().map_or_else(|| "not bound".into(), ToString::to_string);
        let digest = write.user.as_ref().map(|user| user.digest.as_str());
        add(Part::User, "user", Value { text, digest, ..Value::default() });
    }
    all
}
