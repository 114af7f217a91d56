//! All that differs between Unix systems, the jail aside. On Linux it can also tie
//! a child's life to the gate's.
#![allow(unsafe_code)]

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io,
    os::{
        fd::{FromRawFd, OwnedFd},
        unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    },
    path::Path,
};

use command_fds::{CommandFdExt, FdMapping};
pub use nix::sys::signal::Signal;
use nix::{
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::Pid,
};
use tokio::process::Command;

pub fn make_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let mode = fs::metadata(path)?.permissions().mode();
    if mode & 0o1000 != 0 {
        return Err(io::Error::other("it is a shared folder, and the gate's keys need a private one"));
    }
    if mode & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Opens a file for writing, and makes it private if it is new.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false).mode(0o600);
    options
}

/// Writes a shell script that only this user may run.
pub fn write_script(path: &Path, commands: &str) -> io::Result<()> {
    fs::write(path, format!("#!/bin/sh\n{commands}\n"))?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

/// As a shell gives it: 128 plus the signal, if one ended the process.
pub fn exit_code(status: std::process::ExitStatus) -> Option<u8> {
    use std::os::unix::process::ExitStatusExt;
    status.code().or(status.signal().map(|signal| 128 + signal))?.try_into().ok()
}

pub fn is_read_only(folder: &Path) -> bool {
    nix::unistd::access(folder, nix::unistd::AccessFlags::W_OK).is_err() && folder.exists()
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub fn user_name() -> String {
    let uid = nix::unistd::geteuid();
    nix::unistd::User::from_uid(uid).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name)
}

/// The program that hands a link to the user's own browser.
pub const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

pub fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// Whether stdout and stderr are one terminal, pipe or file.
pub fn is_stdout_stderr() -> bool {
    let identity = |stat: nix::Result<libc::stat>| stat.ok().map(|stat| (stat.st_dev, stat.st_ino));
    identity(nix::sys::stat::fstat(io::stdout())) == identity(nix::sys::stat::fstat(io::stderr()))
}

/// A proxy needs two descriptors for each connection, and the usual soft limit is 1,024.
pub fn raise_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(65_536).max(soft), hard);
    }
}

/// The variables that no child inherits: the gate's own secrets, and each judge's key.
static WITHHELD: parking_lot::Mutex<Vec<String>> = parking_lot::Mutex::new(Vec::new());

pub fn withhold(names: &[String]) {
    let mut withheld = WITHHELD.lock();
    let new: Vec<_> = names.iter().filter(|name| !withheld.contains(name)).cloned().collect();
    withheld.extend(new);
}

pub fn keep_secrets_from(command: &mut Command) {
    let own = [
        "WRITEGATE_TOKEN",
        "WRITEGATE_LEDGER",
        "WRITEGATE_UPSTREAM_PROXY",
        "WRITEGATE_WEBHOOK",
        "WRITEGATE_WEBHOOK_SECRET",
    ];
    for name in WITHHELD.lock().iter().map(String::as_str).chain(own) {
        command.env_remove(name);
    }
}

/// Has the kernel kill the child when the calling thread ends, so call it from the main thread.
pub fn die_with_parent(command: &mut Command) {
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
    #[cfg(not(target_os = "linux"))]
    let _ = command;
}

/// Has the child lead a session and a group of its own, with no controlling terminal.
pub fn start_new_session(command: &mut Command) {
    // SAFETY: the hook makes one system call that is safe after `fork`, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
}

/// Hands the child two descriptors as its 3 and 4, where Chromium looks for a DevTools pipe.
pub fn pass_as_3_and_4(command: &mut Command, fds: [OwnedFd; 2]) {
    let mappings = fds.into_iter().zip(3..).map(|(parent_fd, child_fd)| FdMapping { parent_fd, child_fd });
    command.fd_mappings(mappings.collect()).expect("the two numbers differ");
}

/// The descriptors 3 and 4 that this process was started with, as its own and blocking.
pub fn take_3_and_4() -> Option<[fs::File; 2]> {
    let take = |fd| {
        // SAFETY: `fcntl` only fails on a descriptor that is not open.
        let is_open = unsafe {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0 && libc::fcntl(fd, libc::F_SETFL, 0) == 0
        };
        // SAFETY: it is open, and the caller has opened nothing yet, so nothing else owns it.
        is_open.then(|| unsafe { fs::File::from_raw_fd(fd) })
    };
    Some([take(3)?, take(4)?])
}

/// Signals the process group that one of our own children leads.
pub fn signal_group(leader: u32, signal: Signal) {
    let _ = nix::sys::signal::killpg(Pid::from_raw(leader.cast_signed()), signal);
}

/// Signals a child of ours that has not been waited for.
pub fn signal_child(pid: u32, signal: Signal) {
    let _ = nix::sys::signal::kill(Pid::from_raw(pid.cast_signed()), signal);
}
