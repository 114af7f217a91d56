//! What the tests do differently on Windows.

use std::{ffi::OsString, process::ExitStatus};

#[cfg(unix)]
pub use nix::sys::signal::Signal;
#[cfg(windows)]
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};

/// The exit code that stands for a kill on Windows.
const KILLED: i32 = 9009009;

/// An operation that hands its environment to the test, then waits for a line or the end of stdin.
pub const WAIT: &str = if cfg!(windows) {
    "set > env.part&& move env.part env >nul&& set /p line=& exit 0"
} else {
    "env > env.part && mv env.part env && { read -r line || true; }"
};

/// The variables that no program can do without.
pub fn inherited() -> impl Iterator<Item = (&'static str, OsString)> {
    let names: &[_] = if cfg!(windows) { &["PATH", "PATHEXT", "SystemRoot", "TEMP"] } else { &["PATH"] };
    names.iter().filter_map(|&name| Some((name, std::env::var_os(name)?)))
}

#[cfg(unix)]
pub fn signal(pid: u32, signal: Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.try_into().unwrap()), signal).unwrap();
}

#[cfg(windows)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::upper_case_acronyms, reason = "the names that they have on Unix")]
pub enum Signal {
    SIGINT,
    SIGKILL,
    SIGSTOP,
    SIGTERM,
    SIGUSR1,
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "the standard library kills only a child that it may change")]
pub fn signal(pid: u32, signal: Signal) {
    assert_eq!(signal, Signal::SIGKILL, "Windows has no such signal");
    // SAFETY: neither call takes a pointer. The handle is left open until the tests end.
    assert_ne!(unsafe { TerminateProcess(OpenProcess(PROCESS_TERMINATE, 0, pid), KILLED as u32) }, 0);
}

/// `None` if it was killed.
pub fn exit_code(status: ExitStatus) -> Option<i32> {
    status.code().filter(|&code| !cfg!(windows) || code != KILLED)
}
