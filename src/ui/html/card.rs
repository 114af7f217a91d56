//! Describes one write for a person. Pages render it here; the console gets the same text as JSON.

use std::fmt::{self, Display};

use serde::Serialize;

use super::{Prose, Text, Url, fields, fields::Row, visible_lines};
use crate::{
    model::{Channel, Hint, Kind, SourceType, State, Write, format, format::visible},
    ui::{
        contents::{self, ChangeRow},
        words::spaced,
    },
};

#[derive(Serialize)]
pub struct Card {
    id: String,
    state: State,
    method: String,
    url: String,
    why: String,
    /// Where it came from, and the like: a label and its value.
    facts: Vec<(&'static str, String)>,
    /// Each with its remedy.
    differences: Vec<(String, String)>,
    changes: Option<Changed>,
    fields: Vec<Row>,
    /// The body, where the fields do not account for it.
    text: Option<String>,
    /// The body, where a value is cut and its row can't show all of it.
    all: Option<String>,
    size: String,
    hint: Option<Hint>,
}

#[derive(Serialize)]
struct Changed {
    summary: String,
    rows: Vec<ChangeRow>,
    /// What stands between the changes and the fields.
    footer: String,
}

impl Card {
    pub fn of(write: &Write) -> Self {
        let (request, body) = (&write.request, &write.request.body);
        let fields = fields::rows(request);
        let is_partial =
            fields.iter().any(|row| row.whole.is_none() && row.tags.iter().any(|tag| tag == "cut"));
        let text = body.text.as_deref().filter(|text| !text.is_empty());
        let needs_text =
            request.decoded_body().map_or(body.fields.is_empty() || body.fields_cut, |it| it.cut);
        let differences = write.plan.iter().flat_map(|plan| plan.explained());
        let differences = differences.map(|(line, remedy)| match remedy {
            Some(remedy) => (format!("{}. ", visible(line)), visible(remedy).into()),
            None => (visible(line).into(), String::new()),
        });
        Self {
            id: write.id.clone(),
            state: write.state,
            method: visible(&request.shown_method()).into(),
            url: visible(&request.url).into(),
            why: visible(&write.why()).into(),
            facts: facts(write),
            differences: differences.collect(),
            changes: request.changes.as_ref().map(|changes| Changed {
                summary: contents::summary(changes),
                rows: contents::rows(changes),
                footer: match changes.more {
                    0 => "All that is sent".into(),
                    more => format!("{more} more changes are not listed. All that is sent"),
                },
            }),
            fields,
            all: text.filter(|_| is_partial && !needs_text).map(|text| {
                let rest = if body.cut { "\n… the rest was not recorded" } else { "" };
                visible_lines(text) + rest
            }),
            text: text.filter(|_| needs_text).map(visible_lines),
            size: contents::size(request),
            hint: write.hint.clone(),
        }
    }
}

fn facts(write: &Write) -> Vec<(&'static str, String)> {
    let source = (write.source.kind != SourceType::Unknown).then(|| {
        format!("{} {}", spaced(write.source.kind), write.source.url.as_deref().unwrap_or_default())
    });
    let facts = [
        ("from", source),
        (
            "by",
            write.call.as_ref().map(format::caller).or(write
                .source
                .control
                .as_deref()
                .map(contents::control)),
        ),
        ("during", write.mark.clone()),
        ("kind", (write.kind != Kind::Work).then(|| spaced(write.kind))),
        ("channel", (write.channel != Channel::Http).then(|| spaced(write.channel))),
        ("answer", write.status.map(|status| status.to_string())),
        ("got", contents::made_up(write)),
        (
            "link",
            write
                .needs
                .iter()
                .filter(|_| !write.has_left())
                .map(contents::need)
                .reduce(|a, b| format!("{a}; {b}")),
        ),
        ("took effect", write.applied.map(|applied| if applied { "yes" } else { "no" }.into())),
        ("decided by", write.approver.clone()),
        ("judge", write.judge.as_ref().map(format::judgement)),
        ("policy version", write.judge.as_ref().map(|_| write.policy.clone())),
        ("duplicate of", write.duplicate_of.clone()),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, visible(value?.trim_end()).into()))).collect()
}

/// Before and after.
impl Display for ChangeRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.old.iter().try_for_each(|old| write!(f, "<del>{}</del> → ", Text(old)))?;
        write!(f, "<bdi>{}</bdi>", Text(&self.value))?;
        self.tags.iter().try_for_each(|tag| write!(f, " <span class=tag>{}</span>", Text(tag)))
    }
}

impl Display for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<div class=changes><p>{}</p><table>", Text(&self.summary))?;
        for row in &self.rows {
            write!(
                f,
                "<tr class={}><th scope=row><b>{}</b> {}<td>{row}",
                row.change,
                row.sign,
                Text(&row.name)
            )?;
        }
        write!(f, "</table><p>{}</p></div>", Text(&self.footer))
    }
}

fn show_all(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    write!(f, "<details class=all><summary>show all</summary><pre tabindex=0>{}</pre></details>", Text(text))
}

impl Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "<section class=card data-state={}><p class=standing><b class=state>{}</b> <span>{}</span></p>\
             <h2><b class=method>{}</b> {}</h2><dl>",
            self.state,
            spaced(self.state),
            Prose(&self.why),
            Text(&self.method),
            Url(&self.url)
        )?;
        for (label, value) in &self.facts {
            write!(f, "<div><dt>{label}<dd>{}</div>", Url(value))?;
        }
        f.write_str("</dl>")?;
        if !self.differences.is_empty() {
            f.write_str("<div class=differences><b>Not as planned</b><ul>")?;
            self.differences
                .iter()
                .try_for_each(|(line, remedy)| write!(f, "<li>{}{}", Text(line), Prose(remedy)))?;
            f.write_str("</ul></div>")?;
        }
        self.changes.iter().try_for_each(|changes| changes.fmt(f))?;
        f.write_str("<table>")?;
        for row in &self.fields {
            write!(f, "<tr><th scope=row>{}<td>{}", Text(&row.name), Text(&row.value))?;
            row.tags.iter().try_for_each(|tag| write!(f, " <span class=tag>{}</span>", Text(tag)))?;
            row.whole.iter().try_for_each(|whole| show_all(f, whole))?;
        }
        f.write_str("</table>")?;
        self.all.iter().try_for_each(|all| show_all(f, all))?;
        if let Some(text) = &self.text {
            write!(f, "<pre tabindex=0>{}</pre>", Text(text))?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "<div class=hint><p>{}:</p><pre>{}</pre></div>", Prose(&hint.why), Text(&hint.rule))?;
        }
        write!(
            f,
            "<footer><span>{}</span><span>{}</span></footer></section>",
            Text(&self.size),
            Text(&self.id)
        )
    }
}
