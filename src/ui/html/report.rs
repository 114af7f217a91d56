//! A report as one page to share: it has no script, and loads nothing.

use std::fmt::Display;

use super::{Card, Text, card::spaced, document};
use crate::{
    model::{Commit, Write},
    report::Report,
    ui::headline::Headline,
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
    let rerun = rerun.map(|commit| format!("<p class=lead>{}</p>", Text(&commit.rerun)));
    let mut html = format!(
        "<h1>{title}</h1><p class=lead>{}</p>{}<dl class=about><div><dt>mode<dd>{}</div><div><dt>session<dd>{}</div>{}</dl>",
        Text(&report.summary),
        rerun.unwrap_or_default(),
        report.mode,
        Text(&report.session),
        began.unwrap_or_default()
    );
    if !report.coverage.complete {
        html += &format!(
            "<div class='card differences'><b>This report can't vouch for everything</b>{}</div>",
            list(&report.coverage.notes)
        );
    }
    html += &report.commit.as_ref().map(points).unwrap_or_default();

    let (work, rest): (Vec<_>, Vec<_>) = writes.iter().partition(|write| write.is_work());
    html += &section("The work", work.iter().map(|write| Card::of(write).to_string()).collect(), "");
    html +=
        &section("Beside the work", rest.iter().map(|write| row(write.state, write)).collect(), "card rows");
    let refused = report.refused_reads.iter().map(|(host, count)| format!("{host} ×{count}"));
    html += &section("Reads refused", list(&refused.collect::<Vec<_>>()), "");
    html += &section("Did not run", list(&report.not_run), "");
    document(POLICY, &title, &html)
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
    let rows = commit.points.iter().map(|point| row(point.state, &point.planned));
    section("Commit points", rows.collect(), "card rows")
        + &format!("<p class=faint>{}</p>", Text(&commit.rerun))
}

/// A line that opens to the write's card.
fn row(state: impl Display + Copy, write: &Write) -> String {
    format!(
        "<details><summary data-state={state}><b class=state>{}</b><span class=request><b>{}</b> {}</span></summary>{}</details>",
        spaced(state),
        Text(&write.request.shown_method()),
        Text(&write.request.url),
        Card::of(write)
    )
}
