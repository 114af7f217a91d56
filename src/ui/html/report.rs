//! A report as one page to share: it has no script, and loads nothing.

use std::{collections::HashMap, fmt::Display};

use super::{Card, Prose, Text, card::spaced, document};
use crate::{
    model::{Commit, Write},
    report::Report,
    ui::{headline::Headline, table::Sheet},
};

const POLICY: &str = "<meta http-equiv=Content-Security-Policy \
                      content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">";

pub fn report(report: &Report) -> String {
    let writes = report.writes.to_vec();
    let headline = Headline::of(report);
    let mut title = headline.words();
    title[..1].make_ascii_uppercase();
    let began = writes.first().map(|write| format!("<div><dt>first write<dd>{}</div>", Text(&write.time)));
    let rerun = report.commit.as_ref().filter(|_| headline == Headline::Incomplete);
    let job = report.job.iter().flat_map(|job| job.warnings.iter().chain([&job.next]));
    let advice = rerun.map(|commit| &commit.rerun).into_iter().chain(job);
    let advice: String = advice.map(|text| format!("<p class=lead>{}</p>", Prose(text))).collect();
    let mut html = format!(
        "<h1>{title}</h1><p class=lead>{}</p>{}<dl class=about><div><dt>mode<dd>{}</div><div><dt>session<dd>{}</div>{}</dl>",
        Prose(&report.summary),
        advice,
        report.mode,
        Text(&report.session),
        began.unwrap_or_default()
    );
    if !report.coverage.complete {
        html += &format!(
            "<div class='card differences'><b>This report can't vouch for everything</b><ul>{}</ul></div>",
            String::from_iter(report.coverage.notes.iter().map(|note| format!("<li>{}", Prose(note))))
        );
    }
    html += &report.commit.as_ref().map(points).unwrap_or_default();

    let (work, rest): (Vec<_>, Vec<_>) = writes.iter().partition(|write| write.is_work());
    let (background, work): (Vec<_>, Vec<_>) = work.into_iter().partition(|write| write.is_background());
    let card = |(write, count)| match count {
        1 => Card::of(write).to_string(),
        _ => format!("{}<p class=faint>The write above was made {count} times.</p>", Card::of(write)),
    };
    if work.len() > 1 {
        let sheet = Sheet::of(&Vec::from_iter(work.iter().map(|&write| write.clone().abridged())));
        html += &section("The work at a glance", sheet.to_string(), "");
    }
    html += &section("The work", counted(work).into_iter().map(card).collect(), "");
    for (title, writes) in [("Caused by no gesture", background), ("Beside the work", rest)] {
        let rows = counted(writes).into_iter().map(|(write, count)| row(write.state, write, count));
        html += &section(title, rows.collect(), "card rows");
    }
    let doubtful = report
        .doubtful_reads
        .iter()
        .map(|read| format!("{} {}{} · {}", read.method, read.url, times(read.count as usize), read.why));
    html +=
        &section("Sent as reads, though they may be links that write", list(&Vec::from_iter(doubtful)), "");
    let strays = report.stray_placeholders.iter();
    let strays =
        strays.map(|it| format!("{} in {} {}{}", it.env, it.method, it.url, times(it.count as usize)));
    html += &section("Placeholders that stayed placeholders", list(&Vec::from_iter(strays)), "");
    let refused = report.refused_reads.iter().map(|(host, count)| format!("{host} ×{count}"));
    html += &section("Reads refused", list(&refused.collect::<Vec<_>>()), "");
    html += &section("Did not run", list(&report.not_run), "");
    document(POLICY, &title, &html)
}

/// Each write that was not sent stands for those that repeat it exactly. One that left stands alone.
fn counted(writes: Vec<&Write>) -> Vec<(&Write, usize)> {
    let (mut shown, mut places) = (Vec::new(), HashMap::new());
    for write in writes {
        let exact = write.identity.as_ref().and_then(|it| it.exact.as_ref()).filter(|_| !write.has_left());
        let at = *places.entry((exact.unwrap_or(&write.id), write.state)).or_insert(shown.len());
        if at == shown.len() {
            shown.push((write, 0));
        }
        shown[at].1 += 1;
    }
    shown
}

fn times(count: usize) -> String {
    if count > 1 { format!(" ×{count}") } else { String::new() }
}

/// Nothing, if it would be empty.
fn section(title: &str, html: String, class: &str) -> String {
    if html.is_empty() {
        html
    } else {
        format!("<h2 class=heading>{title}</h2><div class='{class}'>{html}</div>")
    }
}

fn list(lines: &[String]) -> String {
    let items: String = lines.iter().map(|line| format!("<li>{}", Text(line))).collect();
    if items.is_empty() { items } else { format!("<ul>{items}</ul>") }
}

fn points(commit: &Commit) -> String {
    let rows = commit.points.iter().map(|point| row(point.state, &point.planned, 1));
    section("Commit points", rows.collect(), "card rows")
        + &format!("<p class=faint>{}</p>", Prose(&commit.rerun))
}

/// A line that opens to the write's card.
fn row(state: impl Display + Copy, write: &Write, count: usize) -> String {
    format!(
        "<details><summary data-state={state}><b class=state>{}</b><span class=request><b>{}</b> {}{}</span></summary>{}</details>",
        spaced(state),
        Text(&write.request.shown_method()),
        Text(&write.request.url),
        times(count),
        Card::of(write)
    )
}
