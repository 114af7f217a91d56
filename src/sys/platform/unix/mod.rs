//! Linux and macOS.

mod browser;
mod children;
mod files;
mod signals;
mod terminal;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

pub use self::{browser::*, children::*, files::*, signals::*, terminal::*};

/// What this system can't do, the jail aside, for `doctor` to say.
pub const LACKS: &[&str] = if cfg!(target_os = "linux") {
    &[]
} else {
    &["if a gate is killed outright, its operation and a Firefox run on, with no proxy to send through"]
};

/// The error of a socket for an address family that the system does not have.
pub const NO_SUCH_FAMILY: i32 = libc::EAFNOSUPPORT;

/// Whether a listener needs SO_REUSEADDR to get a port that has just been in use.
pub const REUSE_ADDRESS: bool = true;

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub fn user_name() -> String {
    let uid = nix::unistd::geteuid();
    nix::unistd::User::from_uid(uid).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name)
}

pub fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// A proxy needs two descriptors for each connection, and the usual soft limit is 1,024, or 256 on macOS.
pub fn raise_file_limit() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    // macOS may refuse more than the second, whatever its hard limit says.
    let _ = [65_536, 10_240]
        .iter()
        .any(|&most| setrlimit(Resource::RLIMIT_NOFILE, hard.min(most).max(soft), hard).is_ok());
}

/// Runs the program's main function. It stays on the main thread, to which the lives of children are tied.
pub fn run_main<T: Send + 'static>(main: fn() -> T) -> T {
    main()
}
