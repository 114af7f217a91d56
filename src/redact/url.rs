//! Masks URLs, as they were written.

use std::ops::Range;

use super::{
    names::{Names, is_secret_in_url},
    secrets::{Learner, Secrets, hide},
};

pub(super) fn learn(learner: &mut Learner<'_>, url: &str) {
    for (name, value) in named(url, &learner.masker.names) {
        learner.value(&name, url[value].as_bytes());
    }
    learner.pairs(url.as_bytes());
}

/// Takes a whole URL, or its path alone.
pub(super) fn mask(secrets: &Secrets<'_>, url: &str) -> String {
    let mut found = secrets.find(url.as_bytes());
    found.extend(named(url, &secrets.masker.names).into_iter().map(|(_, value)| value));
    hide(url.as_bytes(), found, url.len())
}

/// The secret parameters of the query and fragment, and the likes of `/token/9f2c…` in the path.
fn named(url: &str, names: &Names) -> Vec<(String, Range<usize>)> {
    let mut found = Vec::new();
    let (path, rest) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
    let (mut at, mut previous) = (0, "");
    for segment in path.split('/') {
        if names.is_secret_segment(previous, segment) {
            found.push((previous.to_owned(), at..at + segment.len()));
        }
        (at, previous) = (at + segment.len() + 1, segment);
    }
    for pair in rest.get(1..).unwrap_or_default().split(['&', '#']) {
        if let Some((raw, value)) = pair.split_once('=')
            && let Some((name, _)) = form_urlencoded::parse(raw.as_bytes()).next()
            && (names.hides(&name, value.as_bytes()) || is_secret_in_url(&name, value.as_bytes()))
        {
            found.push((name.into_owned(), at + raw.len() + 1..at + pair.len()));
        }
        at += pair.len() + 1;
    }
    found
}
