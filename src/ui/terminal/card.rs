//! One write, with what a person needs to judge it.

use super::{BOLD, FAINT, STOP, left_out, paint, section, shortened, style_of, times};
use crate::model::{Body, Field, Reason, SourceType, State, Write, format, format::visible};

/// How much of a write is shown. `value` and `name` count characters.
struct Room {
    fields: usize,
    lines: usize,
    name: usize,
    value: usize,
}

const BRIEF: Room = Room { fields: 40, lines: 12, name: 48, value: 200 };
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
    let text =
        request.body.text.as_ref().filter(|_| request.body.fields_cut && !request.body.fields.is_empty());
    let parts = [
        Some(card_within(&ALL, write, 1)),
        (!request.query.is_empty()).then(|| section("Query", table(&request.query, &ALL).into_iter())),
        (!request.headers.is_empty()).then(|| section("Headers", headers)),
        text.map(|text| section("Text", text.lines().map(|line| visible(line).into_owned()))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn card_within(room: &Room, write: &Write, count: usize) -> String {
    let request = &write.request;
    let state = paint(style_of(write.state), write.state.to_string().replace('_', " "));
    let title = paint(
        BOLD,
        format!("{} {}", shortened(&request.method, 24), shortened(&request.url, room.value.max(400))),
    );
    let source = (write.source.kind != SourceType::Unknown).then(|| {
        let url = write.source.url.as_deref().map(|url| shortened(url, 100)).unwrap_or_default();
        format!("from {} {url}", write.source.kind.to_string().replace('_', " ")).trim_end().to_owned()
    });
    let facts = [
        write.mark.as_deref().map(|mark| format!("during {}", visible(mark))),
        source,
        write.call.as_ref().map(|call| format!("by {}", shortened(&format::caller(call), 100))),
        Some(format::body(&request.body)),
        write.status.map(|status| format!("answered {status}")),
        write.duplicate_of.as_deref().map(|id| format!("a duplicate of {}", visible(id))),
        (!matches!(write.reason, Reason::Rehearse | Reason::Judge) || write.rule.is_some())
            .then(|| visible(&write.why()).into_owned()),
        write.judge.as_ref().map(|judgement| visible(&format::judgement(judgement)).into_owned()),
    ];
    let facts = paint(FAINT, facts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    let values: String = values(&request.body, room).iter().map(|line| format!("\n    {line}")).collect();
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
        (_, until) => {
            format!("writegate approve {id}   or   deny, until {} UTC", visible(until.unwrap_or_default()))
        }
    }
}

fn values(body: &Body, room: &Room) -> Vec<String> {
    if body.fields.is_empty() {
        let lines: Vec<_> = body.text.iter().flat_map(|text| text.lines()).collect();
        return lines
            .iter()
            .take(room.lines)
            .map(|line| shortened(line, room.value))
            .chain(left_out(lines.len(), room.lines, "lines"))
            .collect();
    }
    table(&body.fields, room)
}

fn table(fields: &[Field], room: &Room) -> Vec<String> {
    let shown = &fields[..fields.len().min(room.fields)];
    let names: Vec<_> = shown.iter().map(|field| shortened(&field.name, room.name)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(BRIEF.name);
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
