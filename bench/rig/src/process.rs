//! Child processes that listen on loopback.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    fcntl::{PosixFadviseAdvice, posix_fadvise},
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::time::sleep;

use crate::{client::Endpoint, meter::peak_kib};

const POLL: Duration = Duration::from_millis(10);

/// Killed when dropped. Its waits are bounded by the trial's timeout.
pub struct Server {
    child: Child,
    pub endpoint: Endpoint,
}

/// The port is left in `TIME_WAIT`, so only a server that asks for it by number can get it.
pub fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let _closed_last = TcpStream::connect(address)?;
    drop(listener.accept()?);
    Ok(address.port())
}

/// What a command prints, if it succeeds.
pub async fn output(command: Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = tokio::process::Command::from(command).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("can't start {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}

/// A program that has just been linked is mapped in larger pieces than one read from disk, and so seems to take more memory.
pub fn drop_from_cache(program: &Path) -> Result<()> {
    let file = File::open(program)?;
    file.sync_all()?;
    Ok(posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
}

pub fn stdout_beside(log: &Path) -> PathBuf {
    log.with_extension("out")
}

impl Server {
    /// Returns once the command has written its CA and opened its port. Its stderr goes to `log`.
    pub async fn start(mut command: Command, endpoint: Endpoint, log: &Path) -> Result<Self> {
        let name = command.get_program().display().to_string();
        command.stdin(Stdio::null()).stdout(File::create(stdout_beside(log))?).stderr(File::create(log)?);
        let child = command.spawn().with_context(|| format!("can't start {name}"))?;
        let mut server = Self { child, endpoint };
        loop {
            sleep(POLL).await;
            if let Some(status) = server.child.try_wait()? {
                let said = fs::read_to_string(stdout_beside(log))? + &fs::read_to_string(log)?;
                bail!("{name} ended at once ({status}): {}", said.trim());
            }
            let Endpoint { port, ca } = &server.endpoint;
            if ca.exists() && TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).is_ok() {
                return Ok(server);
            }
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Sends Ctrl-C and waits for the end. Returns the peak memory in KiB, as last seen before that.
    pub async fn interrupt(mut self) -> Result<Option<f64>> {
        // The peak that `wait4` gives would count the rig's own memory from before the exec.
        let mut peak = peak_kib(self.pid());
        kill(self.pid(), Signal::SIGINT)?;
        while self.child.try_wait()?.is_none() {
            peak = peak_kib(self.pid()).or(peak);
            sleep(Duration::from_millis(1)).await;
        }
        Ok(peak)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
