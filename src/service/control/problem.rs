use std::fmt::Display;

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ledger, service::daemon};

/// Why a request to the API failed. The code is stable.
#[derive(Debug, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    /// Stable, such as invalid, unauthorized, forbidden, no_such_session, no_such_write, wrong_state,
    /// session_ended or canary_failed.
    pub code: String,
    /// The cause, in words.
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, message: impl Display) -> Self {
        Self { status, code: code.into(), message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }
}

impl From<daemon::Error> for Problem {
    fn from(error: daemon::Error) -> Self {
        use daemon::Error::*;
        let (status, code) = match &error {
            Invalid(_)
            | Ledger(ledger::Error::TooNew { .. } | ledger::Error::BadUrl(_))
            | Home(_)
            | Ca(_) => (StatusCode::BAD_REQUEST, "invalid"),
            Launch(error) if error.is_usage() => (StatusCode::BAD_REQUEST, "invalid"),
            NoSuchSession(_) => (StatusCode::NOT_FOUND, "no_such_session"),
            Ledger(ledger::Error::NoSuchWrite(_)) => (StatusCode::NOT_FOUND, "no_such_write"),
            Ledger(
                ledger::Error::WrongState { .. } | ledger::Error::TooLate(_) | ledger::Error::Changed { .. },
            ) => (StatusCode::CONFLICT, "wrong_state"),
            Ended(_) => (StatusCode::CONFLICT, "session_ended"),
            Elsewhere(_) => (StatusCode::CONFLICT, "session_elsewhere"),
            NoDaemon => (StatusCode::CONFLICT, "no_daemon"),
            Canary(_) | FirefoxCanary(_) => (StatusCode::CONFLICT, "canary_failed"),
            Launch(_) | DevTools(_) => (StatusCode::BAD_GATEWAY, "browser_failed"),
            Ledger(_) => (StatusCode::SERVICE_UNAVAILABLE, "ledger_unavailable"),
            Start(_) => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
        };
        Self::new(status, code, error)
    }
}

impl From<ledger::Error> for Problem {
    fn from(error: ledger::Error) -> Self {
        daemon::Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}
