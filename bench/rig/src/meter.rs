//! What a stretch of work costs a process.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use nix::{time::clock_getcpuclockid, unistd::Pid};
use tokio::time::sleep;

use crate::machine::field;

/// A process is at rest when it uses under 1% of a core for this long.
const REST: Duration = Duration::from_millis(25);
const MAX_RESTS: usize = 80;

pub struct Meter {
    /// The proxy, or none on a direct connection.
    before: Option<(Pid, Reading)>,
    start: Instant,
}

pub struct Spent {
    pub wall: Duration,
    pub usage: Option<Usage>,
}

pub struct Usage {
    pub cpu: Duration,
    pub grown_kib: f64,
    pub peak_kib: Option<f64>,
}

struct Reading {
    cpu: Duration,
    resident_kib: f64,
    peak_kib: f64,
}

impl Meter {
    pub async fn start(proxy: Option<Pid>) -> Result<Self> {
        let before = match proxy {
            Some(pid) => Some((pid, Reading::at_rest(pid).await?)),
            None => None,
        };
        Ok(Self { before, start: Instant::now() })
    }

    pub async fn stop(self) -> Result<Spent> {
        let wall = self.start.elapsed();
        let Some((pid, before)) = self.before else { return Ok(Spent { wall, usage: None }) };
        let after = Reading::at_rest(pid).await?;
        let usage = Usage {
            cpu: after.cpu - before.cpu,
            grown_kib: after.resident_kib - before.resident_kib,
            peak_kib: Some(after.peak_kib),
        };
        Ok(Spent { wall, usage: Some(usage) })
    }
}

impl Reading {
    /// Waits for the process to rest, so that work it puts off until after its answer counts.
    async fn at_rest(pid: Pid) -> Result<Self> {
        let mut cpu = cpu_time(pid)?;
        for _ in 0..MAX_RESTS {
            sleep(REST).await;
            let earlier = std::mem::replace(&mut cpu, cpu_time(pid)?);
            if cpu - earlier < REST / 100 {
                break;
            }
        }
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let kib = |name| -> Result<f64> {
            Ok(field(&status, name).context("the proxy has ended")?.trim_end_matches(" kB").parse()?)
        };
        Ok(Self { cpu, resident_kib: kib("VmRSS")?, peak_kib: kib("VmHWM")? })
    }
}

/// The most memory that the process has had, or nothing once it has ended.
pub fn peak_kib(pid: Pid) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    field(&status, "VmHWM")?.trim_end_matches(" kB").parse().ok()
}

/// User and system time of all the threads that the process has had, to the nanosecond.
pub fn cpu_time(pid: Pid) -> Result<Duration> {
    Ok(clock_getcpuclockid(pid)?.now()?.into())
}
