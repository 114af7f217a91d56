//! A report of very many writes, made once in a run, and the commands that read it.

use std::{
    fs::File,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::StatusCode;
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::{
    body::{self, Shape},
    client::{Dialer, Http},
    gate::{self, REPORT},
    load::{FORM_PATH, Load, Work},
    meter::{Spent, Usage, cpu_time, peak_kib},
    options::Options,
    origin,
    scenario::Scenario,
    subject::Subject,
};

pub const WRITES: usize = 100_000;

pub fn command(scenario: Scenario) -> Option<&'static [&'static str]> {
    match scenario {
        Scenario::Show => Some(&["report", REPORT]),
        Scenario::Html => Some(&["report", "--html", REPORT]),
        Scenario::Suggest => Some(&["policy", "suggest", REPORT]),
        _ => None,
    }
}

/// The folder that holds the report.
pub async fn make(options: &Options) -> Result<TempDir> {
    let dir = options.scratch()?;
    let origin = origin::start(Http::H2, origin::Kind::Plain, dir.path()).await?;
    let gate =
        Subject::Writegate.start(Scenario::UploadBlocked, &origin.endpoint, dir.path(), options).await?;
    let gate = gate.context("writegate is a proxy")?;
    let load = Load { dialer: &Dialer::new(Http::H2, &origin.endpoint, Some(&gate.endpoint))?, proxy: None };
    load.post_each(32, FORM_PATH, Shape::Form, WRITES, body::form, StatusCode::FORBIDDEN).await?;
    gate.interrupt().await?;
    gate::check_count(&dir.path().join(REPORT), WRITES)?;
    Ok(dir)
}

/// The command's use of memory and CPU is read every millisecond until it exits.
pub async fn read(arguments: &[&str], subject: Subject, dir: &Path, options: &Options) -> Result<Work> {
    let mut command = Command::new(subject.program(options)?.context("only a gate has commands")?);
    let (printed, start) = (File::create(dir.join("printed"))?, Instant::now());
    let mut child = command.args(arguments).env_clear().current_dir(dir).stdout(printed).spawn()?;
    let (pid, mut usage) = (
        Pid::from_raw(child.id().cast_signed()),
        Usage { cpu: Duration::ZERO, grown_kib: 0.0, peak_kib: None },
    );
    while child.try_wait()?.is_none() {
        (usage.cpu, usage.peak_kib) = (cpu_time(pid).unwrap_or(usage.cpu), peak_kib(pid).or(usage.peak_kib));
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    ensure!(child.wait()?.success() && dir.join("printed").metadata()?.len() > 0, "{arguments:?} failed");
    Ok(Work {
        units: WRITES as f64,
        spent: Spent { wall: start.elapsed(), usage: Some(usage) },
        latencies: Vec::new(),
    })
}
