//! What writegate is to reach, and whether it did.

use std::fmt;

use serde::Serialize;

use crate::{
    client::Http,
    report::Row,
    scenario::{Case, Scenario, Writes},
    subject::Subject,
};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Cpu,
    AddedLatency,
    /// By how many milliseconds the slowest step is slower than the control's.
    AddedDelay,
    P50,
    P99,
    Longest,
    /// The only figure that is to be high.
    Rate,
    PeakMib,
    IdleKib,
}

/// A figure of writegate's, as a ratio if there is a subject to take it to, and its limit.
type Target = (Figure, Option<Subject>, f64);

#[derive(Serialize)]
pub struct Verdict {
    #[serde(flatten)]
    case: Case,
    figure: Figure,
    against: Option<Subject>,
    limit: f64,
    /// Absent, as `met` is, if a row that it needs failed or was not run.
    value: Option<f64>,
    met: Option<bool>,
}

fn targets(Case { scenario, http }: Case) -> Vec<Target> {
    use Figure::{AddedDelay, AddedLatency, Cpu, IdleKib, PeakMib, Rate};
    let base = Some(scenario.baseline());
    let peak = (PeakMib, None, 32.0);
    let by_protocol = |h1, h2| if http == Http::H1 { h1 } else { h2 };
    match scenario {
        Scenario::Read => {
            vec![(Cpu, base, by_protocol(0.7, 0.4)), (Cpu, Some(Subject::Mitmproxy), 1.0 / 40.0)]
        }
        Scenario::ReadOne => vec![(Cpu, base, 0.9), (AddedLatency, base, 0.9)],
        Scenario::Download => vec![(Cpu, base, by_protocol(0.6, 0.5)), peak],
        Scenario::UploadBlocked | Scenario::UploadMultipart | Scenario::UploadJson => {
            vec![(Cpu, base, 2.2), peak]
        }
        Scenario::UploadFields => vec![(Cpu, base, 3.0), peak],
        Scenario::UploadRecord => vec![(Cpu, base, 1.1), peak],
        Scenario::Write => vec![(Rate, Some(Subject::Mitmproxy), 10.0)],
        Scenario::Cookies | Scenario::CookiesBlocked => vec![(Cpu, base, 1.3)],
        Scenario::Show | Scenario::Html | Scenario::Suggest => vec![(PeakMib, None, 64.0)],
        Scenario::Connect => vec![(Cpu, base, 0.9)],
        Scenario::Upload | Scenario::SlowReader | Scenario::SlowOrigin => vec![peak],
        Scenario::Uploads => vec![(PeakMib, None, 64.0)],
        Scenario::Stalled | Scenario::StalledRecord | Scenario::StalledLarge | Scenario::BlockedAtOnce => {
            vec![(PeakMib, None, 256.0)]
        }
        Scenario::Report => vec![(PeakMib, None, 128.0)],
        Scenario::Mutations => vec![(AddedDelay, None, 50.0)],
        Scenario::Planned => vec![(Cpu, base, 1.5)],
        Scenario::Idle => vec![(IdleKib, base, 1.0)],
        Scenario::Sessions => vec![(IdleKib, None, 256.0)],
        Scenario::Remembered | Scenario::RememberedLarge => vec![(Cpu, base, 1.05)],
        Scenario::Rules | Scenario::Stored => vec![(Cpu, base, 1.1)],
        // CPU is per unit, so 1 means that ten times the load costs ten times as much.
        Scenario::TenfoldBody | Scenario::TenfoldFields | Scenario::TenfoldSessions => {
            vec![(Cpu, base, 1.0)]
        }
        Scenario::Captured
        | Scenario::Hosts
        | Scenario::HostsP256
        | Scenario::Socket
        | Scenario::FarDownload
        | Scenario::FarUpload => vec![],
    }
}

/// No read is to get worse than in the baseline. A twentieth is left for noise.
fn baseline_targets(scenario: Scenario) -> Vec<Target> {
    let base = Some(Subject::Baseline);
    match scenario {
        Scenario::Idle | Scenario::Sessions | Scenario::TenfoldSessions => {
            vec![(Figure::IdleKib, base, 1.05)]
        }
        _ if scenario.writes() == Writes::Absent => {
            vec![(Figure::Cpu, base, 1.05), (Figure::Rate, base, 0.95)]
        }
        _ => vec![],
    }
}

/// The verdicts on the rows of one case.
pub fn judge(rows: &[Row]) -> Vec<Verdict> {
    let Some(&Row { case, .. }) = rows.iter().find(|row| row.subject == Subject::Writegate) else {
        return Vec::new();
    };
    let verdict = |(figure, against, limit): Target| {
        let value = match against {
            Some(peer) => figure.ratio(rows, Subject::Writegate, peer),
            None => figure.of(rows, Subject::Writegate),
        };
        let met = value.map(|value| if figure == Figure::Rate { value >= limit } else { value <= limit });
        Verdict { case, figure, against, limit, value, met }
    };
    let mut targets = targets(case);
    if rows.iter().any(|row| row.subject == Subject::Baseline) {
        targets.extend(baseline_targets(case.scenario));
    }
    targets.into_iter().map(verdict).collect()
}

impl Figure {
    pub fn ratio(self, rows: &[Row], subject: Subject, base: Subject) -> Option<f64> {
        Some(self.of(rows, subject)? / self.of(rows, base).filter(|base| *base > 0.0)?)
    }

    fn of(self, rows: &[Row], subject: Subject) -> Option<f64> {
        let median = |subject| rows.iter().find(|row| row.subject == subject).map(Row::median);
        let own = median(subject)?;
        match self {
            Self::Cpu => own.cpu_secs_per_unit,
            Self::AddedLatency => Some(own.p50_micros? - median(Subject::Direct)?.p50_micros?),
            Self::AddedDelay => Some((own.longest_micros? - median(Subject::Control)?.longest_micros?) / 1e3),
            Self::P50 => own.p50_micros,
            Self::P99 => own.p99_micros,
            Self::Longest => own.longest_micros,
            Self::Rate => own.units_per_sec,
            Self::PeakMib => own.peak_mib,
            Self::IdleKib => own.idle_kib,
        }
    }
}

impl Verdict {
    pub const HEADINGS: &str = "| scenario | figure | target | reached | verdict |\n|---|---|---|--:|---|";
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { case, figure, against, limit, value, met } = self;
        let (name, sign, unit) = match figure {
            Figure::Cpu => ("CPU", '≤', ""),
            Figure::AddedLatency => ("added median latency", '≤', ""),
            Figure::AddedDelay => ("longest read, less the control's", '≤', " ms"),
            Figure::P50 => ("median latency", '≤', " µs"),
            Figure::P99 => ("p99 latency", '≤', " µs"),
            Figure::Longest => ("longest latency", '≤', " µs"),
            Figure::Rate => ("rate", '≥', ""),
            Figure::PeakMib => ("peak memory", '≤', " MiB"),
            Figure::IdleKib => ("idle memory", '≤', " KiB"),
        };
        let (unit, decimals) = if against.is_some() { ("×", 3) } else { (unit, 1) };
        let peer = against.map(|peer| format!(" {peer}")).unwrap_or_default();
        let value = value.map(|value| format!("{value:.decimals$}{unit}")).unwrap_or_default();
        let verdict = met.map_or("not measured", |met| if met { "met" } else { "**missed**" });
        write!(f, "| {case} | {name} | {sign} {limit}{unit}{peer} | {value} | {verdict} |")
    }
}
