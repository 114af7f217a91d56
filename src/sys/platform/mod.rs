//! All that differs between Linux, macOS and Windows, the jail aside. `unix` and `windows` give the same names.
#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
mod process_table;
#[cfg(target_os = "linux")]
mod procfs;
#[cfg(test)]
mod tests;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(target_os = "linux"))]
pub use self::process_table::{Running, epoch};
#[cfg(target_os = "linux")]
pub use self::procfs::{Running, epoch};
#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;
pub use super::withheld::{keep_secrets_from, withhold};

/// How a process is ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// It may tidy up first.
    Ask,
    Kill,
}

/// How far a child is set apart from the terminal.
#[derive(Clone, Copy, PartialEq)]
pub enum Apart {
    /// It can read from the terminal, and gets its Ctrl-C.
    No,
    /// It leads a group of its own, which Ctrl-C does not reach.
    Group,
    /// The same, and it can't even open the terminal.
    Session,
}

/// What the start of a process is counted from.
#[derive(PartialEq)]
pub struct Epoch {
    /// Tells this machine's processes from another's, and from those of an earlier boot where the count starts anew.
    pub name: String,
    /// In seconds since 1970.
    pub time: u64,
}
