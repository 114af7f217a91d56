//! A report as one page to share: it has no script, and loads nothing.

use std::{
    collections::HashMap,
    fmt::{self, Display},
};

use super::{Card, Prose, Text, document};
use crate::{
    model::{Commit, Write},
    report::{Report, WriteList},
    ui::{headline::Headline, table::Sheet, words::spaced},
};

const POLICY: &str = "<meta http-equiv=Content-Security-Policy \
                      content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">";

/// How many writes the table at the top shows: as many as a job can have.
const AT_A_GLANCE: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Work,
    Background,
    Rest,
}

/// The writes are read once for each part of the page, and none is kept.
pub fn report(report: &Report) -> impl Display {
    let mut title = Headline::of(report).words();
    title[..1].make_ascii_uppercase();
    fmt::from_fn(move |f| {
        let body = fmt::from_fn(|f| {
            f.write_str(&opening(report, &title))?;
            writes(f, &report.writes)?;
            f.write_str(&ending(report))
        });
        document(f, POLICY, &title, &body)
    })
}

fn opening(report: &Report, title: &str) -> String {
    let began = report
        .writes
        .iter()
        .next()
        .map(|write| format!("<div><dt>first write<dd>{}</div>", Text(&write.time)));
    let rerun = report.commit.as_ref().filter(|_| Headline::of(report) == Headline::Incomplete);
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
    html + &report.commit.as_ref().map(points).unwrap_or_default()
}

fn writes(f: &mut fmt::Formatter<'_>, writes: &WriteList) -> fmt::Result {
    let counts = parts_and_repeats(writes);
    let work = counts.iter().filter(|(part, _)| *part == Part::Work).count();
    if work > 1 {
        let first = writes.iter().filter(|write| part_of(write) == Part::Work).take(AT_A_GLANCE.min(work));
        let sheet = Sheet::of(&Vec::from_iter(first.map(Write::abridged)));
        write!(f, "<h2 class=heading>The work at a glance</h2><div class=''>{sheet}</div>")?;
        if work > AT_A_GLANCE {
            write!(
                f,
                "<p class=faint>These are the first {AT_A_GLANCE} of {work} writes. All are listed below.</p>"
            )?;
        }
    }
    for (wanted, title, class) in [
        (Part::Work, "The work", ""),
        (Part::Background, "Caused by no gesture", "card rows"),
        (Part::Rest, "Other writes", "card rows"),
    ] {
        let Some(last) = counts.iter().rposition(|(part, _)| *part == wanted) else { continue };
        write!(f, "<h2 class=heading>{title}</h2><div class='{class}'>")?;
        for (&(part, count), write) in counts[..=last].iter().zip(writes.iter()) {
            match (part, count) {
                _ if part != wanted || count == 0 => Ok(()),
                (Part::Work, 1) => Card::of(&write).fmt(f),
                (Part::Work, _) => {
                    write!(
                        f,
                        "{}<p class=faint>The write above was made {count} times.</p>",
                        Card::of(&write)
                    )
                }
                _ => f.write_str(&row(write.state, &write, count)),
            }?;
        }
        f.write_str("</div>")?;
    }
    Ok(())
}

fn ending(report: &Report) -> String {
    let doubtful = report
        .doubtful_reads
        .iter()
        .map(|read| format!("{} {}{} · {}", read.method, read.url, times(read.count as usize), read.why));
    let mut html =
        section("Sent as reads, though they may be links that write", list(&Vec::from_iter(doubtful)), "");
    let strays = report.stray_placeholders.iter();
    let strays =
        strays.map(|it| format!("{} in {} {}{}", it.env, it.method, it.url, times(it.count as usize)));
    html += &section("Placeholders that stayed placeholders", list(&Vec::from_iter(strays)), "");
    let refused = report.refused_reads.iter().map(|(host, count)| format!("{host} ×{count}"));
    html += &section("Reads refused", list(&refused.collect::<Vec<_>>()), "");
    html + &section("Did not run", list(&report.not_run), "")
}

fn part_of(write: &Write) -> Part {
    match write.is_work() {
        true if write.is_background() => Part::Background,
        true => Part::Work,
        false => Part::Rest,
    }
}

/// For each write: its part of the page, and how many writes its card stands for. The first of several
/// identical unsent writes stands for all of them, and the others get 0. A write that has left the gate is
/// never merged.
fn parts_and_repeats(writes: &WriteList) -> Vec<(Part, usize)> {
    let (mut counts, mut firsts) = (Vec::new(), HashMap::new());
    for write in writes.iter() {
        let exact = write.identity.as_ref().and_then(|it| it.exact.as_ref()).filter(|_| !write.has_left());
        let (part, digest) = (part_of(&write), blake3::hash(exact.unwrap_or(&write.id).as_bytes()));
        let first = *firsts.entry((digest, write.state, part)).or_insert(counts.len());
        counts.push((part, 0));
        counts[first].1 += 1;
    }
    counts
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
