//! Starts other programs: the browser, and the operations that drive it.

mod driven;
mod environment;
mod find;
pub mod firefox;
pub mod flags;
mod operation;
mod preload;
mod process;
mod profile;
mod stand_in;
pub mod ungated;
pub mod watcher;

use std::{io, path::PathBuf};

pub use self::{
    driven::Wanted,
    environment::{Connection, Environment},
    find::{find_browser, find_chromium},
    operation::Operation,
    process::{Browser, NESTED},
    profile::Profile,
};
use crate::sys::jail;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{what}. Install one with `{install}`, set WRITEGATE_BROWSER to one, or use --no-browser")]
    NoBrowser { what: String, install: &'static str },
    #[error("the browser argument {0} would undo the gate, which sets that itself")]
    UnsafeArgument(String),
    #[error("Firefox {0}")]
    Firefox(String),
    #[error("can't use the profile {}: {source}", path.display())]
    Profile { path: PathBuf, source: io::Error },
    #[error("can't start {program}: {source}")]
    Spawn { program: String, source: io::Error },
    #[error("the browser did not start. It said:\n{0}")]
    NoStart(String),
    #[error(transparent)]
    Jail(#[from] jail::Error),
}

impl Error {
    /// Whether the user asked for something that can't be, so that nothing was started.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::NoBrowser { .. }
                | Self::Jail(_)
                | Self::Firefox(_)
                | Self::UnsafeArgument(_)
                | Self::Profile { .. }
        )
    }
}
