//! Who is measured. A new peer is a variant here, with its program and the way to start it.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    client::Endpoint,
    gate,
    options::{Options, spelled_as_option},
    process::{Server, free_port},
    scenario::Scenario,
};

pub const LOG: &str = "proxy.log";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Subject {
    /// No proxy
    Direct,
    /// With its defaults, in the mode that the scenario names
    Writegate,
    /// The writegate of --baseline, which takes part whenever that is given
    Baseline,
    /// Passes everything, and decides and records nothing
    Hudsucker,
    /// Passes everything, streaming and quiet
    Mitmproxy,
    /// writegate with the lighter load that the scenario names
    Control,
    /// Hashing alone, the least that cutting a blocked upload can cost
    Sha256,
}
spelled_as_option!(Subject);

impl Subject {
    pub fn takes_part(self, scenario: Scenario) -> bool {
        match self {
            Self::Writegate => true,
            // The full ledger is in writegate's format, which another release may not read.
            Self::Baseline => scenario != Scenario::Stored,
            _ => scenario.peers().contains(&self),
        }
    }

    pub fn is_gate(self) -> bool {
        matches!(self, Self::Writegate | Self::Baseline | Self::Control)
    }

    /// By how much its bodies are smaller.
    pub fn body_share(self) -> u64 {
        match self {
            Self::Mitmproxy => 8,
            Self::Control => 10,
            _ => 1,
        }
    }

    /// The proxy's executable, if this is a proxy.
    pub fn program(self, options: &Options) -> Result<Option<PathBuf>> {
        Ok(match self {
            Self::Direct | Self::Sha256 => None,
            Self::Mitmproxy => Some(std::path::absolute(&options.mitmdump)?),
            Self::Writegate | Self::Control => Some(std::path::absolute(&options.writegate)?),
            Self::Baseline => options.baseline.as_ref().map(std::path::absolute).transpose()?,
            Self::Hudsucker => Some(env::current_exe()?.with_file_name("hudsucker-peer")),
        })
    }

    /// Starts the proxy, with its files in `dir`.
    pub async fn start(
        self,
        scenario: Scenario,
        origin: &Endpoint,
        dir: &Path,
        options: &Options,
    ) -> Result<Option<Server>> {
        let Some(program) = self.program(options)? else { return Ok(None) };
        let port = free_port()?;
        let mut command = Command::new(program);
        // The caller's settings, a parent proxy above all, must not reach a measurement.
        command.env_clear().current_dir(dir);
        let ca = match self {
            Self::Direct | Self::Sha256 => return Ok(None),
            Self::Writegate | Self::Baseline | Self::Control => {
                gate::configure(&mut command, scenario, self, port, dir)?;
                command.env("WRITEGATE_UPSTREAM_CA", &origin.ca);
                "home/certs/ca.pem"
            }
            Self::Mitmproxy => {
                command.args(["--quiet", "--listen-host", "127.0.0.1", "--listen-port", &port.to_string()]);
                let trust = format!("ssl_verify_upstream_trusted_ca={}", origin.ca.display());
                for setting in ["confdir=mitm", "stream_large_bodies=64k", "upstream_cert=false", &trust] {
                    command.args(["--set", setting]);
                }
                "mitm/mitmproxy-ca-cert.pem"
            }
            Self::Hudsucker => {
                command.args([&port.to_string(), "peer-ca.pem"]).arg(&origin.ca);
                "peer-ca.pem"
            }
        };
        let endpoint = Endpoint { port, ca: dir.join(ca) };
        Server::start(command, endpoint, &dir.join(LOG)).await.map(Some)
    }
}
