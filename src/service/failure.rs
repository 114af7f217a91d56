use std::fmt::Display;

use http::StatusCode;

use super::{control::Problem, daemon, settings};
use crate::{browser, browser::watcher, ledger, proxy::ca, sys::home};

/// Why a command ends early, with its exit code.
pub struct Failure {
    pub code: u8,
    pub message: String,
}

impl Failure {
    pub fn failed(message: impl Display) -> Self {
        Self { code: 1, message: message.to_string() }
    }

    /// Nothing was started.
    pub fn usage(message: impl Display) -> Self {
        Self { code: 2, message: message.to_string() }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        if problem.status == StatusCode::BAD_REQUEST { Self::usage(problem) } else { Self::failed(problem) }
    }
}

impl From<settings::Error> for Failure {
    fn from(error: settings::Error) -> Self {
        Self::usage(error)
    }
}

/// An error has the same exit code whether it arose here or behind the API.
macro_rules! as_the_api_would {
    ($($source:ty),+) => {$(
        impl From<$source> for Failure {
            fn from(error: $source) -> Self {
                Problem::from(daemon::Error::from(error)).into()
            }
        }
    )+};
}

as_the_api_would!(daemon::Error, ca::Error, home::Error, browser::Error, ledger::Error, watcher::Error);

/// An exit code, or what went wrong.
pub type Done = Result<u8, Failure>;
