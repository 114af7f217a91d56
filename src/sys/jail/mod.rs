//! A jail, whose only ways out are the sockets on which the gate listens inside. Only Linux has one.

#[cfg(not(target_os = "linux"))]
mod absent;
#[cfg(target_os = "linux")]
mod linux;

use std::ffi::OsStr;

use tokio::process::Command;

#[cfg(not(target_os = "linux"))]
pub use self::absent::*;
#[cfg(target_os = "linux")]
pub use self::linux::*;
use super::platform;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't make the jail: {0}")]
    Refused(String),
    #[error("can't make the jail: {0}")]
    Io(#[from] std::io::Error),
}

/// Whether a jail can be made here, found out by making one and entering it.
pub fn probe() -> Result<(), Error> {
    let home = tempfile::tempdir()?;
    Jail::start(home.path(), &[]).map(drop)
}

/// A command for `program`, in the jail of that keeper if there is one. Only the first
/// `descriptors` go in with it, since any other might lead out.
pub fn command(
    keeper: Option<u32>,
    program: &OsStr,
    arguments: &[impl AsRef<OsStr>],
    descriptors: u32,
) -> Command {
    let Some(keeper) = keeper else { return platform::command(program, arguments).into() };
    let mut command = entrance(keeper, descriptors);
    // No display can be reached, so a browser inside must know to do without.
    command.arg(program).args(arguments).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    command
}
