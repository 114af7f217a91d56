//! The results, as JSON by `Serialize` and as Markdown by `Display`.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::{
    machine::Machine,
    options::Options,
    scenario::{Case, Scenario, Unit},
    subject::Subject,
    target::{self, Figure, Verdict},
    trial::Sample,
};

const HEADINGS: [&str; 10] = [
    "scenario",
    "proxy",
    "CPU",
    "CPU ratio",
    "rate",
    "p50 µs",
    "p99 µs",
    "longest µs",
    "peak MiB",
    "idle KiB each",
];
/// The columns of names, which come first and are aligned left.
const NAMES: usize = 2;

#[derive(Serialize)]
pub struct Report<'a> {
    machine: Machine,
    options: &'a Options,
    /// Its version, if it takes part.
    pub mitmproxy: Option<String>,
    results: Vec<Summary>,
    to_baseline: Vec<Change>,
    targets: Vec<Verdict>,
}

/// writegate's figures in one case, each divided by that of `--baseline`.
#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    case: Case,
    cpu: Option<f64>,
    rate: Option<f64>,
    p50: Option<f64>,
    p99: Option<f64>,
    longest: Option<f64>,
    peak: Option<f64>,
    idle: Option<f64>,
}

/// The trials of one subject in one case.
#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub case: Case,
    pub subject: Subject,
    pub samples: Vec<Sample>,
    pub errors: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    row: Row,
    unit: Unit,
    median: Sample,
    baseline: Subject,
    cpu_ratio: Option<f64>,
    idle_ratio: Option<f64>,
    added_latency_ratio: Option<f64>,
}

impl Row {
    pub fn new(case: Case, subject: Subject) -> Self {
        Self { case, subject, samples: Vec::new(), errors: Vec::new() }
    }

    /// Empty if any trial failed: a median of the survivors would hide that.
    pub fn median(&self) -> Sample {
        Sample::median(if self.errors.is_empty() { &self.samples } else { &[] })
    }
}

impl<'a> Report<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        Ok(Self {
            machine: Machine::read()?,
            options,
            mitmproxy: None,
            results: Vec::new(),
            to_baseline: Vec::new(),
            targets: Vec::new(),
        })
    }

    /// Adds the rows of one case.
    pub fn add(&mut self, rows: Vec<Row>) {
        self.targets.extend(target::judge(&rows));
        self.to_baseline.extend(Change::new(&rows));
        let ratios = |row: &Row| {
            [Figure::Cpu, Figure::IdleKib, Figure::AddedLatency]
                .map(|figure| figure.ratio(&rows, row.subject, row.case.scenario.baseline()))
        };
        let ratios: Vec<_> = rows.iter().map(ratios).collect();
        self.results.extend(rows.into_iter().zip(ratios).map(|(row, [cpu_ratio, idle_ratio, added])| {
            Summary {
                unit: row.case.scenario.unit(),
                baseline: row.case.scenario.baseline(),
                cpu_ratio,
                idle_ratio,
                added_latency_ratio: added.filter(|_| row.case.scenario == Scenario::ReadOne),
                median: row.median(),
                row,
            }
        }));
    }
}

impl Change {
    const HEADINGS: &str = "| writegate ÷ baseline | CPU | rate | p50 | p99 | longest | peak | idle |\n\
        |---|--:|--:|--:|--:|--:|--:|--:|";

    fn new(rows: &[Row]) -> Option<Self> {
        let ratio = |figure: Figure| figure.ratio(rows, Subject::Writegate, Subject::Baseline);
        Some(Self {
            case: rows.iter().find(|row| row.subject == Subject::Baseline)?.case,
            cpu: ratio(Figure::Cpu),
            rate: ratio(Figure::Rate),
            p50: ratio(Figure::P50),
            p99: ratio(Figure::P99),
            longest: ratio(Figure::Longest),
            peak: ratio(Figure::PeakMib),
            idle: ratio(Figure::IdleKib),
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { case, cpu, rate, p50, p99, longest, peak, idle } = *self;
        let cells = [cpu, rate, p50, p99, longest, peak, idle].map(|ratio| cell(ratio, 1.0, 2, "×"));
        write!(f, "| {case} | {} |", cells.join(" | "))
    }
}

impl Summary {
    fn cells(&self) -> [String; HEADINGS.len()] {
        let (median, failed) = (&self.median, !self.row.errors.is_empty());
        let (cpu, rate) = (median.cpu_secs_per_unit, median.units_per_sec);
        let (cpu, rate) = match self.unit {
            Unit::Request => (cell(cpu, 1e6, 1, " µs/req"), cell(rate, 1.0, 0, " req/s")),
            Unit::Connection => (cell(cpu, 1e6, 0, " µs/conn"), cell(rate, 1.0, 0, " conn/s")),
            Unit::Session => (cell(cpu, 1e3, 1, " ms/session"), cell(rate, 1.0, 0, " sessions/s")),
            Unit::Message => (cell(cpu, 1e6, 1, " µs/query"), cell(rate, 1.0, 0, " queries/s")),
            Unit::Gib => (cell(cpu, 1.0, 2, " s/GiB"), cell(rate, 1024.0, 0, " MiB/s")),
        };
        let idle_ratio = self.idle_ratio.map(|ratio| format!(" ({ratio:.2}×)")).unwrap_or_default();
        [
            self.row.case.to_string(),
            self.row.subject.to_string(),
            if failed { "failed".to_owned() } else { cpu },
            cell(self.cpu_ratio, 1.0, 2, "×"),
            rate,
            cell(median.p50_micros, 1.0, 0, ""),
            cell(median.p99_micros, 1.0, 0, ""),
            cell(median.longest_micros, 1.0, 0, ""),
            cell(median.peak_mib, 1.0, 1, ""),
            cell(median.idle_kib, 1.0, 1, &idle_ratio),
        ]
    }
}

fn cell(value: Option<f64>, scale: f64, decimals: usize, suffix: &str) -> String {
    value.map(|value| format!("{:.decimals$}{suffix}", value * scale)).unwrap_or_default()
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { repeats, millis, mib, conns, sessions, hosts, stored, .. } = self.options;
        writeln!(f, "{}.", self.machine)?;
        writeln!(
            f,
            "Medians of {repeats}; timed trials of {millis} ms, bodies of {mib} MiB, {conns} idle connections, \
             {sessions} idle sessions, {hosts} new hosts, {stored} stored writes."
        )?;
        if let Some(version) = &self.mitmproxy {
            let share = Subject::Mitmproxy.body_share();
            writeln!(f, "mitmproxy is {version}; its downloads and uploads are 1/{share} of the size.")?;
        }
        writeln!(
            f,
            "Ratios are to hudsucker, or else to sha256 (hashing alone) or to control (writegate with 10 rules, \
             an empty ledger, a tenth of the load, no cookies, no mutations, a plan of 100 points, or answers that it does \
             not remember).\n"
        )?;

        let mut lines = vec![HEADINGS.map(str::to_owned)];
        lines.extend(self.results.iter().map(Summary::cells));
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: [_; HEADINGS.len()] = std::array::from_fn(width);
        let rule = |column: usize| "-".repeat(widths[column] - 1) + if column < NAMES { "-" } else { ":" };
        lines.insert(1, std::array::from_fn(rule));
        for line in lines {
            for (column, (cell, width)) in line.iter().zip(widths).enumerate() {
                if column < NAMES { write!(f, "| {cell:<width$} ") } else { write!(f, "| {cell:>width$} ") }?;
            }
            writeln!(f, "|")?;
        }
        if !self.to_baseline.is_empty() {
            writeln!(f, "\n{}", Change::HEADINGS)?;
            self.to_baseline.iter().try_for_each(|change| writeln!(f, "{change}"))?;
        }
        writeln!(f, "\n{}", Verdict::HEADINGS)?;
        self.targets.iter().try_for_each(|verdict| writeln!(f, "{verdict}"))?;
        for Summary { row, .. } in &self.results {
            if let Some(error) = row.errors.first() {
                writeln!(f, "\n{} failed in {}: {error}", row.subject, row.case)?;
            }
        }
        Ok(())
    }
}
