//! One write, with what a person needs to judge it.

use super::{BAD, BOLD, FAINT, GOOD, STOP, left_out, paint, section, shortened, style_of, times};
use crate::{
    model::{
        ChangeKind, Changes, Description, Field, Reason, SourceType, State, Write, format, format::visible,
    },
    ui::{contents, words::spaced},
};

/// How much of a write is shown. `value` and `name` count characters.
struct Room {
    fields: usize,
    lines: usize,
    name: usize,
    value: usize,
}

const BRIEF: Room = Room { fields: 40, lines: 12, name: 48, value: 200 };
/// How many fields follow the changes, on the card of a write that nobody is asked about.
const FIELDS_AFTER_CHANGES: usize = 8;
const ALL: Room = Room { fields: usize::MAX, lines: usize::MAX, name: usize::MAX, value: usize::MAX };

pub fn card(write: &Write, count: usize) -> String {
    card_within(&BRIEF, write, count)
}

/// All that the gate has kept of a write.
pub fn in_full(write: &Write) -> String {
    let request = &write.request;
    let headers =
        request.headers.iter().map(|(name, value)| visible(&format!("{name}: {value}")).into_owned());
    // The text can hold what the fields leave out.
    let has_fields = !request.body.fields.is_empty() || request.decoded_body().is_some();
    let text = request
        .body
        .text
        .as_ref()
        .filter(|_| has_fields && (request.body.fields_cut || request.decoded_body().is_some()));
    let parts = [
        Some(card_within(&ALL, write, 1)),
        (!request.query.is_empty())
            .then(|| section("Query", table(&Vec::from_iter(&request.query), &ALL).into_iter())),
        (!request.headers.is_empty()).then(|| section("Headers", headers)),
        text.map(|text| section("Text", text.lines().map(|line| visible(line).into_owned()))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn card_within(room: &Room, write: &Write, count: usize) -> String {
    let request = &write.request;
    let state = paint(style_of(write.state), spaced(write.state));
    let title = paint(
        BOLD,
        format!(
            "{} {}",
            shortened(&request.shown_method(), 60),
            shortened(&request.url, room.value.max(400))
        ),
    );
    let source = (write.source.kind != SourceType::Unknown).then(|| {
        let url = write.source.url.as_deref().map(|url| shortened(url, 100)).unwrap_or_default();
        format!("from {} {url}", spaced(write.source.kind)).trim_end().to_owned()
    });
    let facts = [
        write.mark.as_deref().map(|mark| format!("during {}", visible(mark))),
        source,
        write
            .source
            .control
            .as_deref()
            .map(|name| format!("by {}", contents::control(&shortened(name, 100)))),
        write.call.as_ref().map(|call| format!("by {}", shortened(&format::caller(call), 100))),
        Some(visible(&contents::size(request)).into_owned()),
        write.status.map(|status| format!("answered {status}")),
        write.duplicate_of.as_deref().map(|id| format!("a duplicate of {}", visible(id))),
        contents::made_up(write).map(|answer| format!("got {}", shortened(&answer, 300))),
        Some(Vec::from_iter(write.needs.iter().filter(|_| !write.has_left()).map(contents::need)).join("; "))
            .filter(|needs| !needs.is_empty())
            .map(|needs| shortened(&needs, 300)),
        (!matches!(write.reason, Reason::Rehearse | Reason::Judge | Reason::Staged) || write.rule.is_some())
            .then(|| visible(&write.why()).into_owned()),
        write.judge.as_ref().map(|judgement| visible(&format::judgement(judgement)).into_owned()),
    ];
    let facts = paint(FAINT, facts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    let indented = |lines: Vec<String>| lines.iter().map(|line| format!("\n    {line}")).collect::<String>();
    let values = match &request.changes {
        None => indented(values(request, room)),
        Some(changes) => {
            let is_asked = matches!(write.state, State::Held | State::Abandoned | State::Staged);
            let fields =
                if is_asked || room.fields > BRIEF.fields { room.fields } else { FIELDS_AFTER_CHANGES };
            format!(
                "\n  {}{}\n  {}{}",
                shortened(&contents::summary(changes), room.value.max(400)),
                indented(changed(changes, room)),
                paint(FAINT, "all that is sent"),
                indented(values(request, &Room { fields, ..*room }))
            )
        }
    };
    let differences = write.plan.iter().flat_map(|plan| plan.explained()).map(|(line, remedy)| {
        let remedy = remedy.map(|remedy| format!("\n    {}", paint(FAINT, shortened(remedy, 300))));
        format!("\n  {} {}{}", paint(STOP, "≠"), shortened(line, 300), remedy.unwrap_or_default())
    });
    let differences: String = differences.collect();
    format!("{state} {title}{}\n  {facts}{values}{differences}", times(count))
}

/// A write that waits for an approver, with the commands that answer it.
pub fn question(write: &Write) -> String {
    format!("{}\n  {}", card(write, 1), commands(write))
}

pub fn commands(write: &Write) -> String {
    let id = visible(&write.id);
    match (write.state, write.expires.as_deref().and_then(|time| time.get(11..19))) {
        (State::Unknown, _) => format!("writegate resolve {id} --applied   or   --not-applied"),
        (State::Staged, _) => {
            format!("writegate deny {id}   drops it; for the job: {}", super::job::commands(write))
        }
        (_, until) => {
            format!("writegate approve {id}   # or deny, until {} UTC", visible(until.unwrap_or_default()))
        }
    }
}

fn changed(changes: &Changes, room: &Room) -> Vec<String> {
    let rows = contents::rows(changes);
    let shown = &rows[..rows.len().min(room.fields)];
    let (names, width) = column(shown.iter().map(|row| &*row.name), room);
    let lines = shown.iter().zip(names).map(|(row, name)| {
        let style = match row.change {
            ChangeKind::Added => GOOD,
            ChangeKind::Removed => BAD,
            ChangeKind::Changed | ChangeKind::Reordered => STOP,
        };
        let old = row.old.as_ref().map(|old| format!("{} {}", shortened(old, room.value), paint(STOP, "→")));
        let tags = row.tags.iter().map(|tag| paint(FAINT, format!("({})", visible(tag))));
        let words: Vec<_> = old.into_iter().chain([shortened(&row.value, room.value)]).chain(tags).collect();
        format!("{} {name:width$}  {}", paint(style, row.sign), words.join(" "))
    });
    lines.chain(left_out(rows.len() + changes.more, shown.len(), "changes")).collect()
}

/// Names as they are shown, and the width that they are padded to.
fn column<'a>(names: impl Iterator<Item = &'a str>, room: &Room) -> (Vec<String>, usize) {
    let names: Vec<_> = names.map(|name| shortened(name, room.name)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(BRIEF.name);
    (names, width)
}

fn values(request: &Description, room: &Room) -> Vec<String> {
    let fields = request.shown_fields();
    if fields.is_empty() {
        let lines: Vec<_> = request.body.text.iter().flat_map(|text| text.lines()).collect();
        return lines
            .iter()
            .take(room.lines)
            .map(|line| shortened(line, room.value))
            .chain(left_out(lines.len(), room.lines, "lines"))
            .collect();
    }
    table(&fields, room)
}

fn table(fields: &[&Field], room: &Room) -> Vec<String> {
    let shown = &fields[..fields.len().min(room.fields)];
    let (names, width) = column(shown.iter().map(|field| &*field.name), room);
    let rows = shown.iter().zip(names).map(|(field, name)| {
        let tags = format::tags(field)
            .into_iter()
            .filter(|tag| tag != "masked")
            .map(|tag| paint(FAINT, format!("({tag})")));
        let value = (!field.value.is_empty()).then(|| shortened(&field.value, room.value));
        format!(
            "{}  {}",
            paint(FAINT, format!("{name:width$}")),
            value.into_iter().chain(tags).collect::<Vec<_>>().join(" ")
        )
    });
    rows.chain(left_out(fields.len(), room.fields, "fields")).collect()
}
