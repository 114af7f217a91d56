//! The answers of an API that speaks plain HTTP.

use http::{HeaderValue, StatusCode, header};
use serde_json::{Value, json};

use super::{
    Answer,
    inventor::{Inventor, Object, is_version},
    names::{self, Effect},
    sample::{self, Shape},
};
use crate::{policy::Request, protocol::Success};

pub(super) fn write(method: &str, request: &Request, inventor: &mut Inventor) -> Answer {
    let route = names::route_of(&request.action);
    let (noun, owner) = (names::noun_in(&route), names::owner(&route));
    if let Some(items) = request.json().and_then(Value::as_array).filter(|_| method == "POST") {
        let create = |item: &Value| match item.as_object() {
            Some(fields) => inventor.create(&noun, fields.clone(), &route).0.into(),
            None => item.clone(),
        };
        return Answer::json(StatusCode::CREATED, &items.iter().map(create).collect());
    }
    let (wrapper, fields) = unwrapped(body_of(request), &noun);
    let is_own_route = owner == Some(&route);
    let effect = match method {
        "DELETE" => Effect::Deletes,
        "POST" if !is_own_route && !fields.iter().any(|(key, value)| is_version(key, value)) => {
            names::effect_of(names::last(&route)).unwrap_or(Effect::Creates)
        }
        "GET" => names::effect_of(names::last(&route)).unwrap_or(Effect::Changes),
        _ => Effect::Changes,
    };
    // An action such as `/orders/7/confirm` is answered with the thing that it acts on.
    let is_an_action = !is_own_route && names::effect_of(names::last(&route)).is_some();
    let place = owner.filter(|_| is_an_action).unwrap_or(&route);
    let key = inventor.ids_in(names::last(place)).pop().unwrap_or_else(|| place.to_owned());
    let (object, id) = match effect {
        Effect::Creates => inventor.create(&noun, fields, &route),
        Effect::Deletes if method == "DELETE" => {
            inventor.delete(&key, &noun);
            return Success::empty().into();
        }
        _ if is_an_action && owner.is_none() => (fields, Value::Null),
        _ => {
            let site = inventor.site;
            let object = inventor.change(&key, &noun, fields, |fields| as_read(place, fields, site));
            if effect == Effect::Deletes {
                inventor.delete(&key, &noun);
            }
            let changed = inventor.ids_in(&route).pop().filter(|_| !is_own_route);
            changed.into_iter().for_each(|id| inventor.simulation.records.lock().mark_inexact(&id));
            (object, Value::Null)
        }
    };
    let status = if effect == Effect::Creates { StatusCode::CREATED } else { StatusCode::OK };
    let mut answer = Answer::json(status, &wrapped(object, wrapper.or(inventor.sample(&noun).envelope)));
    if !id.is_null() && !is_an_action {
        let (path, id) = (request.action.path, names::text_of(&id));
        let location =
            format!("{}/{id}{}", path.trim_end_matches('/'), if path.ends_with('/') { "/" } else { "" });
        answer.headers.extend(HeaderValue::try_from(location).map(|value| (header::LOCATION, value)));
    }
    let is_tagged =
        effect == Effect::Changes && request.action.header("if-match").is_some_and(|tag| tag != "*");
    if let Some(tag) = is_tagged.then(|| inventor.id_shaped(&Shape::Number)).flatten() {
        answer.headers.extend(HeaderValue::try_from(format!("\"{tag}\"")).map(|value| (header::ETAG, value)));
    }
    answer
}

pub(super) fn read(request: &Request, inventor: &mut Inventor) -> Answer {
    if request.action.method == "OPTIONS" {
        return Success::empty().into();
    }
    let route = names::route_of(&request.action);
    let is_plural = names::singular(names::last(&route)) != names::last(&route);
    let found = match inventor.ids_in(names::last(&route)).pop() {
        Some(id) => inventor.read(&id),
        None if inventor.ids_in(&route).is_empty() => {
            let (query, body) = (request.action.query.unwrap_or_default(), Value::from(body_of(request)));
            Some(inventor.look_up(&route, &format!("{query} {body}")))
        }
        None if is_plural => {
            let parent = inventor.ids_in(&route).pop().unwrap_or_default();
            Some(inventor.list(&parent, &names::noun_in(&route)).into())
        }
        None => {
            inventor.knows_all = false;
            None
        }
    };
    match found {
        Some(Value::Object(object)) => {
            Answer::json(StatusCode::OK, &wrapped(object, inventor.sample(&names::noun_in(&route)).envelope))
        }
        Some(list @ Value::Array(_)) => Answer::json(StatusCode::OK, &list),
        _ => {
            let message = "writegate made this id up, and nothing that was written is at this address.";
            Answer::json(StatusCode::NOT_FOUND, &json!({"message": message}))
        }
    }
}

/// The fields of a JSON object or a form.
pub(super) fn body_of(request: &Request) -> Object {
    match request.json() {
        Some(json) => json.as_object().cloned().unwrap_or_default(),
        None => {
            request.fields().into_iter().flatten().map(|(name, value)| (name.clone(), json!(value))).collect()
        }
    }
}

/// Rails and JSON:API send a thing under one key.
pub(super) fn unwrapped(body: Object, noun: &str) -> (Option<String>, Object) {
    match body.iter().next().filter(|(key, _)| body.len() == 1 && (*key == noun || *key == "data")) {
        Some((key, Value::Object(inner))) => (Some(key.clone()), inner.clone()),
        _ => (None, body),
    }
}

/// The gate can't be sure that the site wraps this answer too, so the thing is there in both ways.
fn wrapped(mut object: Object, envelope: Option<String>) -> Value {
    if let Some(key) = envelope {
        let bare = object.clone();
        object.entry(key).or_insert(bare.into());
    }
    object.into()
}

/// What the site has shown of the thing at `route`.
fn as_read(route: &str, written: &Object, site: &dyn super::Site) -> Object {
    let mut read =
        site.answers(&|read, is_json| is_json && !read.is_empty() && names::read_route(read) == route);
    let id = names::owner(route).filter(|owner| *owner == route).map(names::last);
    let id = id.map(|id| id.parse::<u64>().map_or_else(|_| id.into(), Value::from));
    let shown = read.next().and_then(|text| serde_json::from_slice(&text).ok());
    match shown.or_else(|| sample::embedded(id.as_ref()?, written, site)) {
        Some(Value::Object(object)) => unwrapped(object, &names::noun_in(route)).1,
        _ => id.map(|id| ("id".to_owned(), id)).into_iter().collect(),
    }
}
