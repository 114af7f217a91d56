//! The command line.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Parser, Subcommand, ValueEnum, value_parser};
use serde::Serialize;
use tempfile::TempDir;

use crate::{
    client::Http,
    origin,
    scenario::{Case, Scenario},
    subject::Subject,
};

/// Measures intercepting proxies side by side, on loopback.
#[derive(Parser, Serialize)]
#[command(args_override_self = true, disable_help_subcommand = true)]
pub struct Options {
    /// What to measure, separated by commas
    #[arg(long, value_delimiter = ',', default_values_t = Scenario::value_variants().to_vec())]
    scenarios: Vec<Scenario>,
    /// Whom to measure, separated by commas
    #[arg(long, value_delimiter = ',', default_values_t = Subject::value_variants().to_vec())]
    proxies: Vec<Subject>,
    /// The protocols, separated by commas; each is spoken on both sides of the proxy
    #[arg(long, value_delimiter = ',', default_value = "h1,h2")]
    http: Vec<Http>,
    /// Trials behind each median
    #[arg(long, default_value = "5")]
    pub repeats: NonZeroUsize,
    /// Length of a timed trial, in milliseconds
    #[arg(long, default_value_t = 600, value_parser = value_parser!(u64).range(1..=3_600_000))]
    pub millis: u64,
    /// Size of a download or an upload, in MiB
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u64).range(1..=1 << 20))]
    pub mib: u64,
    /// Idle connections to hold open
    #[arg(long, default_value = "5000")]
    pub conns: NonZeroUsize,
    /// Idle sessions to hold open
    #[arg(long, default_value = "200")]
    pub sessions: NonZeroUsize,
    /// New hosts to visit
    #[arg(long, default_value = "1000")]
    pub hosts: NonZeroUsize,
    /// Writes in the full ledger
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(2..))]
    pub stored: u32,
    /// Seconds after which a trial fails
    #[arg(long, default_value_t = 120)]
    pub timeout: u64,
    /// Interrupt each gate and wait for it, in place of killing it, so that it can save a profile
    #[arg(long)]
    pub gently: bool,
    /// The writegate executable
    #[arg(long, default_value = "target/release/writegate")]
    #[serde(skip)]
    pub writegate: PathBuf,
    /// Another writegate executable, such as the last release, to measure in turn with the first
    #[arg(long, value_name = "PATH")]
    #[serde(skip)]
    pub baseline: Option<PathBuf>,
    /// mitmproxy's mitmdump executable
    #[arg(long, default_value = ".tools/mitmproxy/bin/mitmdump")]
    #[serde(skip)]
    pub mitmdump: PathBuf,
    /// The folder for results.md, results.json and the trials' files; not on a tmpfs
    #[arg(long, default_value = "target/bench")]
    #[serde(skip)]
    pub out: PathBuf,
    #[command(subcommand)]
    #[serde(skip)]
    pub role: Option<Role>,
}

/// What the rig starts itself as.
#[derive(Subcommand)]
pub enum Role {
    #[command(hide = true)]
    Origin { port: u16, http: Http, ca: PathBuf, kind: origin::Kind },
}

impl Options {
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        self.scenarios.iter().flat_map(|&scenario| {
            scenario.protocols(&self.http).iter().map(move |&http| Case { scenario, http })
        })
    }

    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        let chosen = self.proxies.iter().copied().filter(|subject| *subject != Subject::Baseline);
        chosen.chain(self.baseline.is_some().then_some(Subject::Baseline))
    }

    /// A folder under `out`, since /tmp may be in memory, where a durable write costs nothing.
    pub fn scratch(&self) -> std::io::Result<TempDir> {
        TempDir::with_prefix_in("trial-", std::path::absolute(&self.out)?)
    }

    pub fn span(&self) -> Duration {
        Duration::from_millis(self.millis)
    }

    pub fn body_len(&self) -> u64 {
        self.mib << 20
    }
}

/// Gives a `ValueEnum` one spelling for the command line, the table and the JSON.
macro_rules! spelled_as_option {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(clap::ValueEnum::to_possible_value(self).ok_or(std::fmt::Error)?.get_name())
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}
pub(crate) use spelled_as_option;
