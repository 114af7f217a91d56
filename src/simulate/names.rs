//! What the names in a request say of the thing that it writes.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{
    model::Action,
    policy::vocabulary::{among, is_change},
    redact::{is_id, words},
};

/// Words of a change that makes a new thing.
#[rustfmt::skip]
const MAKES: &[&str] = &[
    "add", "charge", "checkout", "clone", "copy", "create", "duplicate", "import", "insert", "invite", "new",
    "refund", "register", "send", "transfer", "upload",
];
/// Words of a change to a thing, beside those of the policy's vocabulary.
const CHANGES: &[&str] = &["complete", "edit", "finalize", "finish", "ship", "submit"];
const DELETES: &[&str] = &["del", "delete", "destroy", "remove"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Creates,
    Changes,
    Deletes,
}

/// `None` if the name has no verb that the gate knows.
pub(super) fn effect_of(name: &str) -> Option<Effect> {
    words(name).iter().rev().find_map(|word| match word {
        _ if among(MAKES, word) => Some(Effect::Creates),
        _ if among(DELETES, word) => Some(Effect::Deletes),
        _ => (is_change(word) || among(CHANGES, word)).then_some(Effect::Changes),
    })
}

/// The kind of thing that a call or a path is about, in the singular: `line` for `addOrderLine`.
pub(super) fn noun_in(name: &str) -> String {
    let named = name.split('/').filter(|segment| !is_id(segment)).flat_map(words);
    singular(&named.rev().find(|word| effect_of(word).is_none()).unwrap_or_default())
}

pub(super) fn singular(word: &str) -> String {
    match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None if ["sses", "xes", "ches"].iter().any(|end| word.ends_with(end)) => {
            word[..word.len() - 2].into()
        }
        None => word.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])).unwrap_or(word).into(),
    }
}

/// The path that names the resource. A site that serves everything from one script takes that path in the
/// query.
pub(super) fn route(path: &str, query: Option<&str>) -> String {
    let is_a_script = path == "/" || path.ends_with(".php");
    let pairs = form_urlencoded::parse(query.filter(|_| is_a_script).unwrap_or_default().as_bytes());
    let inner = pairs.into_iter().find(|(name, value)| name.contains("route") && value.starts_with('/'));
    let route = inner.map_or_else(|| percent_decode_str(path).decode_utf8_lossy(), |(_, value)| value);
    route.trim_end_matches(".json").trim_end_matches('/').to_owned()
}

pub(super) fn route_of(action: &Action) -> String {
    route(action.path, action.query)
}

/// The route up to its last id.
pub(super) fn owner(route: &str) -> Option<&str> {
    let mut starts = std::iter::successors(Some(route), |route| Some(route.rsplit_once('/')?.0));
    starts.find(|start| is_id(last(start)))
}

pub(super) fn last(route: &str) -> &str {
    route.rsplit('/').next().unwrap_or_default()
}

/// Whether the answer to a GET of `path_and_query` is a document that the write changes.
pub fn document_of(write: &Action) -> impl Fn(&str) -> bool + use<> {
    let (written, replaces) = (route_of(write), matches!(write.method, "PUT" | "PATCH" | "DELETE"));
    let pairs = |query: &str| crate::body::strict::form(query.as_bytes());
    let own = pairs(write.query.unwrap_or_default());
    move |path_and_query| {
        let (read, query) =
            (read_route(path_and_query), path_and_query.split_once('?').unwrap_or_default().1);
        // The query may say which document it is, as in `/note?id=7`.
        let is_another =
            || pairs(query).iter().any(|(name, value)| own.iter().any(|it| it.0 == *name && it.1 != *value));
        (replaces && read == written && !is_another()) || owner(&written) == Some(&read)
    }
}

pub(super) fn read_route(path_and_query: &str) -> String {
    let (path, query) = path_and_query.split_once('?').unzip();
    route(path.unwrap_or(path_and_query), query)
}

/// A string's text, or any other value's JSON.
pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
