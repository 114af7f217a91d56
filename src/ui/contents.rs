//! What a write holds, in the same words for a page and for a terminal.

use serde::Serialize;

use crate::model::{ChangeKind, Changes, Description, FieldChange, format};

/// The size of the body and how it was read, with what is missing from the account of it.
pub fn size(request: &Description) -> String {
    let body = &request.body;
    let mut words = match request.decoded_body() {
        Some(_) if body.complete => format::size(body.size),
        Some(_) => format::size(body.size) + ", incomplete",
        None => format::body(body),
    };
    let mut formats = Vec::new();
    for part in &request.decoded {
        let format = part.format.words();
        let format = part.message.as_ref().map_or(format.into(), |message| format!("{format} ({message})"));
        if !formats.contains(&format) {
            formats.push(format);
        }
    }
    if !formats.is_empty() {
        let how = if request.decoded_body().is_some() { "read as" } else { "with values in" };
        words += &format!(", {how} {}", formats.join(" and "));
    }
    if request.decoded.iter().any(|part| part.cut) {
        words += ", not all of it decoded";
    }
    words
}

/// The control whose use caused a write, in quotes.
pub fn control(name: &str) -> String {
    format!("“{name}”")
}

/// Such as `2 changes from GET https://shop.test/flows; 64 fields unchanged`.
pub fn summary(changes: &Changes) -> String {
    let counted = |count: usize, noun: &str| match count {
        0 => format!("no {noun}"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    };
    let words =
        format!("{} from GET {}", counted(changes.fields.len() + changes.more, "change"), changes.read);
    match changes.unchanged {
        0 => words,
        count => format!("{words}; {} unchanged", counted(count, "field")),
    }
}

/// One line of a difference. Its text has not passed `visible`.
#[derive(Serialize)]
pub struct ChangeRow {
    pub change: ChangeKind,
    pub sign: &'static str,
    pub name: String,
    /// What a changed value was.
    pub old: Option<String>,
    pub value: String,
    /// The item that it is in, and whether it is cut.
    pub tags: Vec<String>,
}

pub fn rows(changes: &Changes) -> Vec<ChangeRow> {
    changes.fields.iter().flat_map(rows_of).collect()
}

fn rows_of(field: &FieldChange) -> Vec<ChangeRow> {
    let name = if field.name.is_empty() { "(body)" } else { &field.name };
    let tags: Vec<_> =
        field.item.iter().map(|item| format!("in {item}")).chain(field.cut.then(|| "cut".into())).collect();
    let row = |change, name, old, value: &str| {
        let sign = match change {
            ChangeKind::Added => "+",
            ChangeKind::Removed => "-",
            ChangeKind::Changed | ChangeKind::Reordered => "~",
        };
        ChangeRow { change, sign, name, old, value: or_empty(value), tags: tags.clone() }
    };
    if !field.lines.is_empty() {
        let lines = field.lines.iter();
        return lines
            .map(|line| row(line.change, format!("{name}, line {}", line.number), None, &line.text))
            .collect();
    }
    let old = field.new.as_ref().and(field.old.as_deref()).map(or_empty);
    let unlisted = if field.change == ChangeKind::Reordered { "(in another order)" } else { "(changed)" };
    vec![row(
        field.change,
        name.into(),
        old,
        field.new.as_deref().or(field.old.as_deref()).unwrap_or(unlisted),
    )]
}

fn or_empty(value: &str) -> String {
    if value.is_empty() { "(empty)" } else { value }.into()
}

/// Where a write holds a made-up id.
pub fn need(need: &crate::model::Need) -> String {
    let places =
        need.places.iter().map(|place| if place == crate::redact::PATH { "the path" } else { place });
    match Vec::from_iter(places).join(", ") {
        none if none.is_empty() => format!("needs {}", need.id),
        places => format!("needs {} in {places}", need.id),
    }
}

/// What a write's made-up answer gave, unless the write has been sent since.
pub fn made_up(write: &crate::model::Write) -> Option<String> {
    let ids = Vec::from_iter(write.made_up.iter().take(3).map(|made_up| &*made_up.id)).join(", ");
    let more = if write.made_up.len() > 3 { " and more" } else { "" };
    (write.simulated || (write.staged && !write.has_left())).then(|| {
        if ids.is_empty() { "a made-up answer".into() } else { format!("a made-up answer with {ids}{more}") }
    })
}
