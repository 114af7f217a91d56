//! The parts of a request that name its action, beside its path: selectors and buttons.

use super::{
    Request, sql,
    values::Pair,
    vocabulary::{self, among, is_change, is_opener, is_read_label, is_verb},
};
use crate::{
    body::{names::leaf, overrides::BodyKind},
    redact::words,
};

/// The names of fields whose value says what a request does, as letters in lower case.
#[rustfmt::skip]
const SELECTORS: &[&str] = &[
    "act", "action", "apiname", "cmd", "command", "commit", "do", "doaction", "func", "function", "handler", "intent",
    "method", "mode", "op", "operation", "restroute", "route", "subaction", "submit", "task",
];
/// Headers whose value says what a request does.
pub const SELECTING_HEADERS: [&str; 2] = ["soapaction", "x-amz-target"];
/// What frameworks put round the name of a button.
const AFFIXES: &[&str] = &["action", "btn", "bulk", "button", "do", "submit", "wp"];
const SQL_FIELDS: &[&str] = &["query", "sql", "statement", "stmt"];

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Query,
    Header,
    Body,
}

/// A value that says what a request does, as in `action=trash`.
pub struct Selector<'a> {
    pub place: Place,
    pub name: &'a str,
    pub value: &'a str,
}

impl Selector<'_> {
    /// Dash names the control that fired, and then its property.
    pub fn action(&self) -> &str {
        match self.value.rsplit_once('.') {
            Some((control, _)) if self.name.starts_with(DASH_TRIGGERS) => control,
            _ => self.value.trim_matches('"'),
        }
    }
}

pub const DASH_TRIGGERS: &str = "changedPropIds[";

/// Whether a field's value says what the request does. Only a name at the top level counts, or at the top of
/// a batch's entry.
pub fn is_selector(name: &str) -> bool {
    let top = name.strip_prefix('[').and_then(|entry| entry.split_once("].")).map_or(name, |(_, top)| top);
    let words = words(top);
    let is_nested = top.contains(['.', '[']);
    name.starts_with(DASH_TRIGGERS)
        || (!is_nested
            && (among(SELECTORS, &words.concat()) || words.last().is_some_and(|last| last == "action")))
}

pub fn selectors<'a>(request: &'a Request) -> Vec<Selector<'a>> {
    let among = |place, fields: &'a [(String, String)]| {
        let named = fields.iter().filter(|(name, value)| !value.is_empty() && is_selector(name));
        named.map(move |(name, value)| Selector { place, name, value })
    };
    let in_header = |name| Some(Selector { place: Place::Header, name, value: request.action.header(name)? });
    among(Place::Query, request.query())
        .chain(among(Place::Body, request.fields().map_or(&[], |fields| fields)))
        .chain(SELECTING_HEADERS.into_iter().filter_map(in_header))
        .collect()
}

/// The words of a name, less those that frameworks put round a button's.
pub fn own_words(name: &str) -> Vec<String> {
    words(name).into_iter().filter(|word| !among(AFFIXES, word)).collect()
}

pub fn is_off(value: &str) -> bool {
    ["0", "-1", "false", "no", "off", "null"].iter().any(|off| off.eq_ignore_ascii_case(value))
}

/// Whether a form's field is a button that changes something: `wpSave=…`, `_save=`, `delete_all=Empty`.
pub fn is_saving_button((name, value): Pair) -> bool {
    let is_label = value.starts_with(char::is_uppercase) && value.len() <= 40;
    match &own_words(name)[..] {
        _ if is_off(value) || is_selector(name) => false,
        [only] if is_verb(only) => true,
        [first, ..] if is_verb(first) => is_label || among(&["1", "on", "true", "yes"], value),
        [first, ..] => {
            is_label && words(value).first().is_some_and(|verb| is_change(verb) && first.starts_with(verb))
        }
        [] => false,
    }
}

/// The field that is a button which only shows something, by its name and its label: `wpPreview=Show preview`.
pub fn reading_button<'a>(request: &'a Request) -> Option<Pair<'a>> {
    let is_button = |name: &str, value: &str| {
        let label = words(value);
        matches!(&own_words(name)[..], [only] if is_read_label(only))
            && value.starts_with(char::is_uppercase)
            && label.len() <= 3
            && label.first().is_some_and(|first| first == "show" || is_read_label(first))
    };
    let fields = request.fields().filter(|_| !is_json(request))?;
    fields.iter().map(|(name, value)| (&**name, &**value)).find(|(name, value)| is_button(name, value))
}

pub fn is_json(request: &Request) -> bool {
    request.body.is_some_and(|body| body.json().is_some())
}

/// The fields that hold a statement, by their names and their first words.
pub fn sql_fields<'a>(request: &'a Request) -> impl Iterator<Item = Pair<'a>> {
    let is_named = |name: &str| words(leaf(name)).iter().any(|word| among(SQL_FIELDS, word));
    let all = request.query().iter().chain(request.fields().into_iter().flatten());
    all.map(|(name, value)| (&**name, &**value))
        .filter(move |(name, value)| sql::starts_a_statement(value) && (is_named(name) || *name == "q"))
}

/// Whether the request shows no sign of a change, so that a rule with `cautious` may apply. If the rule
/// `checks_sql` in a field of its own, other SQL is not looked at here.
pub fn shows_no_change(request: &Request, checks_sql: bool) -> bool {
    let Some(fields) = request.fields() else {
        // A body with no fields may be SQL as it stands.
        let text = request.body.map(|body| String::from_utf8_lossy(body.bytes()));
        return BodyKind::of(request.action.headers) == BodyKind::Opaque
            && text.is_some_and(|text| !sql::starts_a_statement(&text) || sql::only_reads(&text))
            && !names_a_change(request);
    };
    let is_pressed = |(name, value): &(String, String)| {
        let is_a_switch = value == "true" && matches!(&own_words(name)[..], [first, ..] if is_verb(first));
        if is_json(request) { is_a_switch } else { is_saving_button((name, value)) }
    };
    // The words in a search box are no statement, whatever they start with.
    let is_a_search =
        vocabulary::places(request.action.path).last().is_some_and(|last| last.contains("search"))
            || reading_button(request).is_some();
    let may_write =
        |(name, text): Pair| !((is_a_search && among(&["q", "query"], name)) || sql::only_reads(text));
    request.body.is_none_or(|body| body.files().is_empty())
        && !fields.iter().any(is_pressed)
        && !request.query().iter().any(|(name, value)| is_saving_button((name, value)))
        && (checks_sql || !sql_fields(request).any(may_write))
        && !names_a_change(request)
}

/// Whether a selector or a call asks for a change. `action=submit` beside a preview button only names the
/// form.
fn names_a_change(request: &Request) -> bool {
    let opens = |name: &str| {
        words(name).first().is_some_and(|first| is_opener(first))
            && reading_button(request).is_none()
            && vocabulary::read_in(name).is_none()
            && sql_fields(request).next().is_none()
    };
    let changes = |name: &str| {
        let own = name.rsplit(['.', '/']).find(|part| !part.is_empty()).unwrap_or(name);
        vocabulary::change_in(own).is_some() || opens(own)
    };
    selectors(request).iter().any(|selector| changes(selector.action()))
        || request.readings().any(|(_, reading)| reading.shows_a_write())
        || request
            .calls()
            .filter(|calls| calls.is_declared)
            .flat_map(|calls| &calls.names)
            .any(|name| changes(name))
}

/// Whether its path or selector names it as something that a page sends by itself, such as a heartbeat.
pub fn is_named_as_background(request: &Request) -> bool {
    let is_certain = |(word, is_plain): (String, bool)| is_plain || word == "ping";
    noise_word(request).is_some_and(is_certain)
}

/// What [`vocabulary::noise_in`] finds in the request's selectors, or else in its path. `None` if the request
/// also asks for a change.
pub fn noise_word(request: &Request) -> Option<(String, bool)> {
    let places = vocabulary::places(request.action.path);
    let named = |selector: &Selector| vocabulary::noise_in(&[selector.action().to_owned()]);
    let before_ids = || {
        let end = places.iter().rposition(|place| !place.is_empty())?;
        vocabulary::noise_in(&places[..=end])
    };
    let changes =
        places.iter().any(|place| words(place).iter().any(|word| is_verb(word))) || names_a_change(request);
    selectors(request).iter().find_map(named).or_else(before_ids).filter(|_| !changes)
}
