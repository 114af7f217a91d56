//! The rows of a card: the headers that mean something, and the body's fields.

use std::collections::HashMap;

use http::{HeaderMap, HeaderValue, header};
use serde::Serialize;
use serde_json::Value;

use super::visible_lines;
use crate::{
    body::{headers::is_harmless, strict::SealedBody},
    model::{Description, Field, format, format::visible},
};

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub value: String,
    /// All of a value that is cut, where the recorded text has it.
    pub whole: Option<String>,
    pub tags: Vec<String>,
}

pub fn rows(request: &Description) -> Vec<Row> {
    let is_shown = |name: &str| !is_harmless(name) && name != "content-type";
    let headers = request.headers.iter().filter(|(name, _)| is_shown(name)).map(|(name, value)| Row {
        name: format!("{}:", visible(name)),
        value: visible(value).into(),
        whole: None,
        tags: vec!["header".into()],
    });
    let fields = request.shown_fields();
    let body = fields.iter().any(|field| field.cut).then(|| recorded_body(request)).flatten();
    let mut values = HashMap::<_, Vec<_>>::new();
    for (name, value) in body.iter().filter_map(SealedBody::fields).flatten().rev() {
        values.entry(name).or_default().push(value);
    }
    let has_types = fields.iter().any(|field| field.literal)
        || request.headers.get("content-type").is_some_and(|kind| kind.contains("json"));
    let row = |field: &Field| {
        let whole = values.get_mut(&field.name).and_then(Vec::pop);
        let whole = whole.filter(|whole| field.cut && whole.starts_with(field.value.trim_end_matches('…')));
        let literal = serde_json::from_str::<Value>(&field.value).ok().filter(|_| has_types && !field.masked);
        // In quotes, a string can't be taken for the number or the like that it spells.
        let value = match (&literal, field.literal) {
            (Some(_), false) => format!("\"{}\"", field.value),
            _ => field.value.clone(),
        };
        let kind = literal
            .filter(|_| field.literal)
            .and_then(|literal| literal.is_number().then(|| "number".into()));
        Row {
            name: visible(&field.name).into(),
            value: visible_lines(&value),
            whole: whole.map(|whole| visible_lines(whole)),
            tags: format::tags(field).into_iter().chain(kind).collect(),
        }
    };
    headers.chain(fields.into_iter().map(row)).collect()
}

/// Its text is masked, as its fields are.
fn recorded_body(request: &Description) -> Option<SealedBody> {
    let text = request.body.text.clone().filter(|_| request.body.complete && !request.body.cut)?;
    let kind = request.headers.get("content-type").and_then(|kind| HeaderValue::try_from(kind).ok());
    Some(SealedBody::new(&HeaderMap::from_iter(kind.map(|kind| (header::CONTENT_TYPE, kind))), text.into()))
}
