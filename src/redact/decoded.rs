//! Masks what is decoded of a write, and keeps its source from giving a secret away.

mod changes;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, sync::Arc};

use changes::ChangeMasker;

use super::{
    MASK, Masker,
    fields::{self, Named},
    layers::layers,
    names::{is_blank, words},
    secrets::{Learner, Secrets},
    values::Values,
};
use crate::{
    body::{
        compare::Comparison,
        cutter::{Cut, Kind, RawField},
        decode::{self, Contents, Part, Schemas},
        overrides,
    },
    model::{Action, Decoded, Description},
};

/// What the gate knows that helps a person to read a write.
#[derive(Clone, Debug, Default)]
pub struct Background {
    pub schemas: Schemas,
    pub comparison: Option<Arc<Comparison>>,
}

/// A write's decoded parts, between the pass that learns and the pass that masks.
pub(super) struct Readable<'a> {
    action: &'a Action<'a>,
    cut: &'a Cut,
    background: &'a Background,
    /// Each with whether each of its fields is a secret.
    parts: Vec<(Part, Vec<bool>)>,
}

impl<'a> Readable<'a> {
    /// Decodes, and learns the secrets inside. `body` has the fields of `cut`.
    pub fn learn(
        learner: &mut Learner<'_>,
        action: &'a Action<'a>,
        cut: &'a Cut,
        body: &[Named<'_>],
        background: &'a Background,
    ) -> Self {
        let mut parts = Vec::new();
        for part in decode::decode(action, cut, &background.schemas) {
            if part.field.is_some_and(|at| body[at].secret) {
                continue;
            }
            let mut secret = classify(learner.masker, &part.contents, &source(cut, &part));
            if part.contents.has_numbers && takes_credentials(learner.masker, action.path) {
                secret.iter_mut().zip(&part.contents.fields).for_each(|(secret, field)| {
                    *secret |= field.name.rsplit(|&byte| byte == b'.').next().is_some_and(is_number);
                });
            }
            fields::learn(learner, &named(learner.masker, &part.contents.fields, &secret));
            for (field, secret) in
                part.contents.fields.iter().zip(&mut secret).filter(|(_, secret)| !**secret)
            {
                let name = String::from_utf8_lossy(&field.name);
                if learner.is_secret_variable(&name, &field.value) {
                    *secret = true;
                    learner.value(&name, &field.value);
                }
            }
            parts.push((part, secret));
        }
        Self { action, cut, background, parts }
    }

    /// Adds to `write`, and takes from its body what would give a decoded secret away.
    pub fn add_to(self, write: &mut Description, secrets: &Secrets<'_>, body: &mut [Named<'_>]) {
        let Self { action, cut, background, parts } = self;
        let (mut is_masked, mut hides_text, mut hides_fields) = (false, false, false);
        for (part, secret) in parts {
            let named = named(secrets.masker, &part.contents.fields, &secret);
            let fields: Vec<_> = named.iter().map(|field| fields::mask(secrets, field)).collect();
            is_masked |= fields.iter().any(|field| field.masked || field.name.contains(MASK));
            let hides_source = shows_a_secret(secrets, &part.contents, &secret, &source(cut, &part));
            if hides_source {
                let sources = part.field.map_or(0..body.len(), |at| at..at + 1);
                body[sources].iter_mut().for_each(|field| field.secret = true);
                hides_fields = true;
                hides_text |= part.field.is_none();
            }
            let Part { format, field, message, contents } = part;
            write.decoded.push(Decoded {
                format,
                field,
                message,
                fields,
                cut: contents.is_cut,
                hides_source,
            });
        }
        if hides_fields {
            write.body = super::body::mask(secrets, action, cut, body);
        }
        if hides_text {
            (write.body.text, write.body.cut) = (None, false);
        }
        if (is_masked || hides_fields) && write.body.sha256.take().is_some() {
            write.body.hmac = Some(secrets.masker.digest("body", &[&cut.sha256]));
        }
        write.changes =
            background.comparison.as_ref().map(|it| ChangeMasker::new(secrets, it, body).changes());
        write.effective_method = overrides::effective_method(action, cut).map(|method| {
            let is_secret =
                body.iter().any(|it| it.secret && it.raw.value.eq_ignore_ascii_case(method.as_bytes()));
            if is_secret { MASK.into() } else { secrets.mask(method.as_bytes()) }
        });
    }
}

/// The bytes that a part was decoded from.
fn source(cut: &Cut, part: &Part) -> Vec<u8> {
    let Some(field) = part.field.map(|at| &cut.fields[at]) else { return cut.head.clone() };
    field.whole_value(cut.format, &cut.head).map_or_else(|| field.value.clone(), Into::into)
}

/// A field is a secret by its name, by that of a value which held it, or by what stood beside it in the source.
fn classify(masker: &Masker, contents: &Contents, source: &[u8]) -> Vec<bool> {
    let wrappers = contents.wrappers.iter().map(|(wrapper, _)| wrapper);
    let all: Vec<_> = contents.fields.iter().chain(wrappers.clone()).cloned().collect();
    let mut secret: Vec<_> =
        fields::classify(&all, &masker.names, false).iter().map(|it| it.secret).collect();
    let mut paired = HashSet::new();
    for layer in wrappers.map(|wrapper| &wrapper.value[..]).chain([source]).flat_map(layers) {
        let found = super::pairs::find(&layer.bytes, &masker.names);
        paired.extend(found.into_iter().map(|at| layer.bytes[at].trim_ascii().to_vec()));
    }
    secret.iter_mut().zip(&all).for_each(|(secret, field)| {
        *secret |= has_content(field) && paired.contains(field.value.trim_ascii());
    });
    let of_wrappers = secret.split_off(contents.fields.len());
    for ((_, held), _) in contents.wrappers.iter().zip(of_wrappers).filter(|(_, is_secret)| *is_secret) {
        secret[held.clone()].fill(true);
    }
    secret
}

fn named<'a>(masker: &Masker, fields: &'a [RawField], secret: &[bool]) -> Vec<Named<'a>> {
    let mut named = fields::classify(fields, &masker.names, false);
    named.iter_mut().zip(secret).for_each(|(field, secret)| field.secret |= secret);
    named
}

fn has_content(field: &RawField) -> bool {
    let is_blank_literal = field.kind == Kind::Literal && is_blank(&field.value);
    !is_blank_literal && !field.value.trim_ascii().is_empty()
}

/// Whether a method's name says that it is given a secret, which a number for a name would not show.
fn takes_credentials(masker: &Masker, path: &str) -> bool {
    let method = path.rsplit('/').next().unwrap_or_default();
    let squashed = words(method).concat();
    masker.names.is_secret(method)
        || ["login", "logon", "signin", "signup", "authenticate", "register"]
            .iter()
            .any(|it| squashed.contains(it))
}

fn is_number(step: &[u8]) -> bool {
    step.first().is_some_and(u8::is_ascii_digit)
}

/// Whether `source`, masked as any text is, could still show a secret that was decoded from it.
fn shows_a_secret(secrets: &Secrets<'_>, contents: &Contents, secret: &[bool], source: &[u8]) -> bool {
    let mut values: Vec<&[u8]> = Vec::new();
    for (field, &is_secret) in contents.fields.iter().zip(secret) {
        if is_secret {
            values.extend(has_content(field).then_some(&field.value[..]));
        } else {
            values.extend(secrets.find(&field.value).into_iter().map(|at| &field.value[at]));
        }
        values.extend(secrets.find(&field.name).into_iter().map(|at| &field.name[at]));
    }
    if contents.is_encoded {
        // What was not decoded may hold a secret too.
        return !values.is_empty() || contents.is_cut;
    }
    if values.is_empty() {
        return false;
    }
    let (searcher, shown, mut found) = (Values::new(values), secrets.mask(source), Vec::new());
    layers(shown.as_bytes()).for_each(|layer| searcher.find(&layer.folded(), &mut found));
    !found.is_empty()
}
