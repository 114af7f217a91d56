//! Starting and ending other programs.

use std::{
    ffi::OsStr,
    io,
    os::unix::process::ExitStatusExt,
    process::{self, ExitStatus},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tokio::process::{Child, Command};

use crate::sys::platform::{Apart, Stop};

/// With a script after them, these words run it.
pub const SHELL: &[&str] = &["/bin/sh", "-c"];

pub fn command(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> process::Command {
    let mut command = process::Command::new(program);
    command.args(arguments);
    command
}

/// A child's process group, if it has one of its own.
pub struct Group(Option<u32>);

impl Group {
    /// Only while the leader has not been waited for, or its helpers are still there. Later its number is free.
    pub fn stop(&self, how: Stop) {
        let _ = self.0.map(|leader| killpg(Pid::from_raw(leader.cast_signed()), signal(how)));
    }
}

/// On Linux the kernel kills the child when the calling thread ends, so call it from the main thread.
pub fn spawn(command: &mut Command, apart: Apart) -> io::Result<(Child, Group)> {
    match apart {
        Apart::No => &mut *command,
        Apart::Group => command.process_group(0),
        // SAFETY: the hook makes one system call that is safe after `fork`, and allocates nothing.
        Apart::Session => unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) },
    };
    #[cfg(target_os = "linux")]
    {
        let parent = nix::unistd::getpid();
        let arm = move || {
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            // The parent may have died before the signal was armed.
            if nix::unistd::getppid() == parent { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
        };
        // SAFETY: the hook makes two system calls that are safe after `fork`, and allocates nothing.
        unsafe { command.pre_exec(arm) };
    }
    let child = command.spawn()?;
    let leader = child.id().filter(|_| apart != Apart::No);
    Ok((child, Group(leader)))
}

/// Ends one process, which the caller knows to be its own.
pub fn stop(pid: u32, how: Stop) {
    let _ = kill(Pid::from_raw(pid.cast_signed()), signal(how));
}

fn signal(how: Stop) -> Signal {
    match how {
        Stop::Ask => Signal::SIGTERM,
        Stop::Kill => Signal::SIGKILL,
    }
}

/// As a shell gives it: 128 plus the signal, if one ended the process.
pub fn exit_code(status: ExitStatus) -> Option<u8> {
    status.code().or(status.signal().map(|signal| 128 + signal))?.try_into().ok()
}

/// It changes when the parent dies.
pub fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}
