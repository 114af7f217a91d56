//! One measurement: a fresh origin, a fresh proxy, the load, and the checks of its result.

use std::{os::unix::fs::symlink, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use http_body_util::BodyExt;
use rustls::crypto::aws_lc_rs::DEFAULT_KX_GROUPS;
use serde::Serialize;
use tokio::time::timeout;

use crate::{
    captured,
    client::{BROWSER_GROUPS, Dialer},
    gate,
    load::{self, Load, Work},
    options::Options,
    origin::{self, Tally},
    planned,
    process::Server,
    saved,
    scenario::{Case, Scenario, Unit, Writes},
    subject::Subject,
};

/// The figures of a trial, or their medians. Those that don't apply are absent.
#[derive(Serialize)]
pub struct Sample {
    pub cpu_secs_per_unit: Option<f64>,
    pub units_per_sec: Option<f64>,
    pub p50_micros: Option<f64>,
    pub p99_micros: Option<f64>,
    pub longest_micros: Option<f64>,
    pub peak_mib: Option<f64>,
    pub idle_kib: Option<f64>,
}

/// `prepared` holds a saved report, or a home for writegate to use in place of a fresh one.
pub async fn run(case: Case, subject: Subject, prepared: Option<&Path>, options: &Options) -> Result<Sample> {
    let work = if subject == Subject::Sha256 {
        load::hash(case.scenario.body(subject, options))?
    } else if let Some((arguments, dir)) = saved::command(case.scenario).zip(prepared) {
        saved::read(arguments, subject, dir, options).await?
    } else {
        let limit = Duration::from_secs(options.timeout);
        timeout(limit, exchange(case, subject, prepared, options))
            .await
            .context("--timeout was reached")??
    };
    Ok(Sample::new(case.scenario, work))
}

async fn exchange(
    Case { scenario, http }: Case,
    subject: Subject,
    stored: Option<&Path>,
    options: &Options,
) -> Result<Work> {
    let dir = options.scratch()?;
    if let (Some(stored), Subject::Writegate) = (stored, subject) {
        symlink(stored.join(gate::HOME), dir.path().join(gate::HOME))?;
    }
    let origin = origin::start(http, scenario.origin(), dir.path()).await?;
    let mut rehearsed = Tally::default();
    if scenario == Scenario::Planned {
        rehearsed.reads = planned::rehearse(subject, http, &origin.endpoint, dir.path(), options).await?;
    } else if scenario == Scenario::Captured && subject.is_gate() {
        rehearsed = captured::learn(subject, http, &origin.endpoint, dir.path(), options).await?;
    }
    let proxy = subject.start(scenario, &origin.endpoint, dir.path(), options).await?;
    let groups = if scenario == Scenario::HostsP256 { BROWSER_GROUPS } else { DEFAULT_KX_GROUPS };
    let dialer =
        Dialer::offering(groups, http, &origin.endpoint, proxy.as_ref().map(|proxy| &proxy.endpoint))?;
    let load = Load { dialer: &dialer, proxy: proxy.as_ref().map(Server::pid) };
    let mut work = scenario.drive(load, subject, dir.path(), options).await?;

    let body = scenario.body(subject, options);
    let is_upload = scenario.unit() == Unit::Gib || scenario == Scenario::BlockedAtOnce;
    let is_cut = is_upload && matches!(scenario.writes(), Writes::Blocked | Writes::Recorded);
    match proxy {
        Some(proxy) if subject.is_gate() && is_cut => {
            gate::check_report(proxy, dir.path(), body, dialer.posted()).await?;
            if scenario.writes() == Writes::Recorded {
                gate::check_receipts(dir.path(), body, subject, options).await?;
            }
        }
        Some(proxy) if scenario == Scenario::Report => {
            work.spent.usage.as_mut().context("a gate has a meter")?.peak_kib = proxy.interrupt().await?;
            gate::check_large_report(dir.path())?;
        }
        Some(proxy) if subject.is_gate() && options.gently => drop(proxy.interrupt().await?),
        _ => drop(proxy),
    }
    let mut expected = dialer.tally();
    expected.reads += rehearsed.reads;
    expected.writes += rehearsed.writes;
    expected.write_bytes += rehearsed.write_bytes;
    let mut direct = Dialer::new(http, &origin.endpoint, None)?.dial().await?;
    let arrived: Tally = serde_json::from_slice(&direct.get("/tally").await?.collect().await?.to_bytes())?;
    if scenario == Scenario::StalledRecord {
        // A gate may pass the start of a write that it records. No body arrives whole.
        expected.writes = arrived.writes;
    }
    ensure!(arrived == expected, "the origin saw {arrived:?}, not {expected:?}");
    Ok(work)
}

impl Sample {
    fn new(scenario: Scenario, Work { units, spent, mut latencies }: Work) -> Self {
        latencies.sort_unstable();
        let micros =
            |percent: usize| Some(latencies.get(latencies.len() * percent / 100)?.as_secs_f64() * 1e6);
        let usage = spent.usage.as_ref();
        let idles = scenario == Scenario::Idle || scenario.unit() == Unit::Session;
        Self {
            cpu_secs_per_unit: usage.map(|usage| usage.cpu.as_secs_f64() / units),
            units_per_sec: Some(units / spent.wall.as_secs_f64()),
            p50_micros: micros(50),
            p99_micros: micros(99),
            longest_micros: latencies.last().map(|longest| longest.as_secs_f64() * 1e6),
            peak_mib: usage.and_then(|usage| Some(usage.peak_kib? / 1024.0)),
            idle_kib: usage.filter(|_| idles).map(|usage| usage.grown_kib / units),
        }
    }

    /// The median of each figure on its own.
    pub fn median(samples: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> Option<f64>| {
            let mut values: Vec<_> = samples.iter().filter_map(figure).collect();
            values.sort_by(f64::total_cmp);
            let last = values.len().checked_sub(1)?;
            Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
        };
        Self {
            cpu_secs_per_unit: median(|sample| sample.cpu_secs_per_unit),
            units_per_sec: median(|sample| sample.units_per_sec),
            p50_micros: median(|sample| sample.p50_micros),
            p99_micros: median(|sample| sample.p99_micros),
            longest_micros: median(|sample| sample.longest_micros),
            peak_mib: median(|sample| sample.peak_mib),
            idle_kib: median(|sample| sample.idle_kib),
        }
    }
}
