//! The answers that `answers` rules give.

use http::{HeaderValue, StatusCode, header};
use serde_json::Value;

use super::{
    Answer,
    inventor::{Inventor, Object},
    names, rest,
};
use crate::{
    policy::{AnswerRule, Request},
    protocol::Invent,
};

pub(super) fn answer(template: &Value, request: &Request, inventor: &mut Inventor) -> Answer {
    let route = names::route_of(&request.action);
    let noun = names::noun_in(&route);
    let (_, written) = rest::unwrapped(rest::body_of(request), &noun);
    Answer::json(StatusCode::OK, &fill(template, &noun, &written, &route, inventor))
}

/// Gives an answer the rule's status and headers.
pub(super) fn amend(answer: &mut Answer, rule: &AnswerRule, request: &Request, inventor: &mut Inventor) {
    answer.is_by_rule = true;
    answer.status = rule.status.unwrap_or(answer.status);
    if answer.status == StatusCode::NO_CONTENT || answer.status.is_redirection() {
        answer.body.clear();
        answer.headers.remove(header::CONTENT_TYPE);
    }
    for (name, value) in &rule.headers {
        let noun = names::noun_in(&names::route_of(&request.action));
        let id = value.contains(AnswerRule::ID).then(|| names::text_of(&inventor.own_id(&noun)));
        if let Ok(value) = HeaderValue::try_from(value.replace(AnswerRule::ID, &id.unwrap_or_default())) {
            answer.headers.insert(name, value);
        }
    }
}

/// Fills the template with one new id. A later read of that id also gives the fields in `written`. `route`
/// may hold the ids of the things that it belongs to.
pub(super) fn fill(
    template: &Value,
    noun: &str,
    written: &Object,
    route: &str,
    inventor: &mut Inventor,
) -> Value {
    if !template.to_string().contains(AnswerRule::ID) {
        return template.clone();
    }
    let id = inventor.id(noun);
    let filled = with_id(template, &id);
    let (wrapper, thing) = rest::unwrapped(filled.as_object().cloned().unwrap_or_default(), noun);
    if let Some(sample) = inventor.simulation.samples.lock().get_mut(noun).filter(|_| wrapper.is_some()) {
        sample.envelope = wrapper;
    }
    let parents = inventor.ids_in(&format!("{route} {}", Value::from(written.clone())));
    inventor.keep(&id, noun, &written.clone().into_iter().chain(thing).collect(), &parents);
    filled
}

fn with_id(template: &Value, id: &Value) -> Value {
    match template {
        Value::String(text) if text == AnswerRule::ID => id.clone(),
        Value::String(text) => text.replace(AnswerRule::ID, &names::text_of(id)).into(),
        Value::Array(items) => items.iter().map(|item| with_id(item, id)).collect(),
        Value::Object(keys) => keys.iter().map(|(key, value)| (key, with_id(value, id))).collect(),
        plain => plain.clone(),
    }
}
