//! A report, for people: the work in full, and all else in brief.

use std::{collections::HashMap, hash::BuildHasher, path::Path};

use super::{BAD, FAINT, GOOD, STOP, card::card, feed, left_out, paint, section, shortened, times};
use crate::{
    model::{
        Hint, Kind, Outcome, PointState, State, Write,
        format::{quoted, visible},
    },
    policy::advice::App,
    report::Report,
    ui::{headline::Headline, words::spaced},
};

const MAX_GROUPS: usize = 40;
/// Of the writes that share a signature, this many are shown with their values.
const MAX_VARIANTS: usize = 3;
const MAX_LINES: usize = 12;

pub fn render(report: &Report, saved_as: Option<&Path>) -> String {
    let mut overview = Overview::default();
    report.writes.for_each(|write| overview.add(write));
    let (mut blocks, headline) = (overview.blocks(), Headline::of(report));
    let mut hides_points = overview.work.hides_blocked() || overview.background.has_unsent;
    if !report.refused_reads.is_empty() {
        let hosts = report
            .refused_reads
            .iter()
            .map(|(host, count)| format!("{}{}", visible(host), times(*count as usize)));
        blocks.push(section("Reads refused", hosts));
    }
    if !report.doubtful_reads.is_empty() {
        let reads = report.doubtful_reads.iter().take(MAX_LINES).map(|read| {
            let why = paint(FAINT, format!(" · {}", visible(&read.why)));
            format!(
                "{} {}{why}{}",
                visible(&read.method),
                shortened(&read.url, 140),
                times(read.count as usize)
            )
        });
        let more = left_out(report.doubtful_reads.len(), MAX_LINES, "kinds");
        blocks.push(section("Sent as reads, though they may be links that write", reads.chain(more)));
    }
    if !report.stray_placeholders.is_empty() {
        let strays = report.stray_placeholders.iter().take(MAX_LINES).map(|stray| {
            let place = shortened(&format!("{} {}", stray.method, stray.url), 140);
            format!("{} in {place}{}", visible(&stray.env), times(stray.count as usize))
        });
        let more = left_out(report.stray_placeholders.len(), MAX_LINES, "places");
        blocks.push(section(
            "Placeholders that stayed placeholders, since no rule names their place",
            strays.chain(more),
        ));
    }
    for app in report.offered_presets.iter().filter_map(|name| App::with_preset(name)) {
        let title =
            format!("This looks like {}. For its reads and noise, start your policy with:", app.title);
        blocks.push(section(&title, std::iter::once(format!("use = [\"{}\"]", app.preset))));
    }
    if let Some(commit) = &report.commit {
        let mut points: Vec<_> = commit.points.iter().collect();
        if points.len() > MAX_GROUPS {
            points.sort_by_key(|point| point.state == PointState::Passed);
            hides_points |= points[MAX_GROUPS..].iter().any(|point| point.state == PointState::NotReached);
        }
        let points = points.into_iter().take(MAX_GROUPS).map(|point| {
            let state = format!("{:<12}", spaced(point.state));
            let style = if point.state == PointState::Passed { GOOD } else { STOP };
            format!(
                "{}{} {}",
                paint(style, state),
                shortened(&point.planned.request.method, 24),
                shortened(&point.planned.request.url, 140)
            )
        });
        let rerun = (headline != Headline::Incomplete).then(|| visible(&commit.rerun).into_owned());
        blocks.push(section(
            "Commit points",
            points.chain(left_out(commit.points.len(), MAX_GROUPS, "points")).chain(rerun),
        ));
    }
    if report.made_up_reads > 0 {
        let count = report.made_up_reads;
        let reads = if count == 1 {
            "1 read of a made-up id was".into()
        } else {
            format!("{count} reads of made-up ids were")
        };
        blocks.push(paint(FAINT, format!("{reads} answered by the gate.")));
    }
    if let Some(job) = report.job.as_ref().filter(|_| !overview.steps.is_empty()) {
        let count = job.applied.len() + job.failed.len() + job.not_applied.len() + job.waiting.len();
        let ids = job
            .real_ids
            .iter()
            .take(MAX_LINES)
            .map(|(id, real)| format!("{} is {} on the site", visible(id), visible(real)));
        let warnings =
            job.warnings.iter().map(|warning| format!("{} {}", paint(STOP, "warning:"), visible(warning)));
        let lines = overview.steps.iter().cloned().chain(left_out(count, overview.steps.len(), "writes"));
        blocks.push(section(
            &format!("The job: {} of {count} applied", job.applied.len()),
            lines.chain(ids).chain(warnings),
        ));
    }
    for write in &overview.unknown {
        let how = format!("writegate resolve {} --applied   or   --not-applied", visible(&write.id));
        blocks.push(section(
            "Look at the site, then say whether this took effect",
            [feed::line(write), how].into_iter(),
        ));
    }
    if !report.coverage.complete {
        blocks.push(section(
            "This report can't vouch for everything",
            report.coverage.notes.iter().map(|note| visible(note).into_owned()),
        ));
    }
    let style = match headline {
        Headline::Rehearsed | Headline::Plain(Outcome::Succeeded) if report.coverage.complete => GOOD,
        Headline::Plain(Outcome::Failed | Outcome::WriteGateLost) => BAD,
        _ => STOP,
    };
    let saved_as = saved_as.map(Path::to_string_lossy);
    let rerun = report.commit.as_ref().filter(|_| headline == Headline::Incomplete);
    let ending = [
        Some(format!("{} {}", paint(style, headline.words() + ":"), shortened(&report.summary, 600))),
        rerun.map(|commit| visible(&commit.rerun).into_owned()),
        report.job.as_ref().filter(|job| !job.complete).map(|job| visible(&job.next).into_owned()),
        saved_as.as_ref().map(|path| paint(FAINT, format!("The whole report is in {}", visible(path)))),
        hides_points.then(|| {
            let file = saved_as.as_deref().map_or_else(|| "FILE".into(), quoted);
            format!(
                "Some writes or fields were left out above. To see them all: writegate plan show {}",
                visible(&file)
            )
        }),
    ];
    blocks.push(ending.into_iter().flatten().collect::<Vec<_>>().join("\n"));
    format!("\n{}\n", blocks.join("\n\n"))
}

/// Some writes, with no report around them.
pub fn writes(writes: &[Write]) -> String {
    let mut overview = Overview::default();
    writes.iter().for_each(|write| overview.add(write.clone()));
    if writes.is_empty() {
        "No writes.\n".into()
    } else {
        format!("\n{}\n", [overview.blocks(), overview.steps].concat().join("\n\n"))
    }
}

/// As much of any number of writes as is shown.
#[derive(Default)]
struct Overview {
    work: Groups,
    /// Of the work, though no gesture caused it.
    background: Groups,
    rest: Groups,
    hints: Vec<Hint>,
    unknown: Vec<Write>,
    /// A line for each of the first staged writes, and for one that failed. The person has seen their values.
    steps: Vec<String>,
}

/// The writes that are one action in one state, in order of first arrival.
#[derive(Default)]
struct Groups {
    shown: Vec<Group>,
    /// The number of each group, by a hash of what its writes share.
    numbers: HashMap<u64, usize>,
    has_unsent: bool,
}

#[derive(Default)]
struct Group {
    count: usize,
    /// The first few that differ, each with how often it came.
    variants: Vec<(Write, usize)>,
}

impl Overview {
    fn add(&mut self, write: Write) {
        if self.hints.len() < MAX_LINES && write.kind == Kind::Work {
            self.hints.extend(write.hint.clone().filter(|hint| !self.hints.contains(hint)));
        }
        if write.state == State::Unknown && self.unknown.len() < MAX_LINES {
            self.unknown.push(write.clone());
        }
        if write.staged && write.state != State::Staged {
            let has_failed = write.has_left() && !write.took_effect();
            self.steps.extend(
                (self.steps.len() < MAX_GROUPS || has_failed)
                    .then(|| format!("{}  {}", paint(FAINT, visible(&write.id)), feed::line(&write))),
            );
            return;
        }
        let groups = match write.is_work() {
            true if write.is_background() => &mut self.background,
            true => &mut self.work,
            false => &mut self.rest,
        };
        groups.add(write);
    }

    fn blocks(&self) -> Vec<String> {
        let mut blocks: Vec<String> = self.work.shown.iter().map(Group::cards).collect();
        blocks.extend(left_out(self.work.numbers.len(), MAX_GROUPS, "kinds of write"));
        blocks.extend(self.background.lines("Caused by no gesture"));
        blocks.extend(self.rest.lines("Other writes"));
        blocks.extend(self.hints.iter().map(|hint| {
            section(
                &format!("{}:", visible(&hint.why)),
                hint.rule.lines().map(|line| visible(line).into_owned()),
            )
        }));
        blocks
    }
}

impl Groups {
    fn lines(&self, title: &str) -> Option<String> {
        let line = |group: &Group| format!("{}{}", feed::line(&group.variants[0].0), times(group.count));
        let more = left_out(self.numbers.len(), MAX_GROUPS, "kinds of request");
        (!self.shown.is_empty()).then(|| section(title, self.shown.iter().map(line).chain(more)))
    }

    /// Whether a write that was held back may be among those that are left out.
    fn hides_blocked(&self) -> bool {
        let hides =
            |group: &Group| group.variants.iter().map(|(_, count)| count).sum::<usize>() < group.count;
        self.has_unsent && (self.numbers.len() > MAX_GROUPS || self.shown.iter().any(hides))
    }

    fn add(&mut self, write: Write) {
        self.has_unsent |= !write.has_left();
        let key = self.numbers.hasher().hash_one((
            &write.request.signature,
            write.state,
            write.kind,
            write.channel,
        ));
        let next = self.numbers.len();
        let number = *self.numbers.entry(key).or_insert(next);
        self.shown.resize_with(self.numbers.len().min(MAX_GROUPS), Group::default);
        let Some(group) = self.shown.get_mut(number) else { return };
        group.count += 1;
        let is_same = |other: &Write| {
            (&other.request.url, &other.request.body) == (&write.request.url, &write.request.body)
        };
        match group.variants.iter().position(|(other, _)| is_same(other)) {
            Some(at) => group.variants[at].1 += 1,
            None if group.variants.len() < MAX_VARIANTS => group.variants.push((write, 1)),
            None => {}
        }
    }
}

impl Group {
    fn cards(&self) -> String {
        let shown = self.variants.iter().map(|(_, count)| count).sum();
        let cards = self.variants.iter().map(|(write, count)| card(write, *count));
        cards.chain(left_out(self.count, shown, "like it")).collect::<Vec<_>>().join("\n\n")
    }
}
