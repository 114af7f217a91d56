//! The routes for whoever keeps the gate running. They need no token, and tell nothing of any write.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Api,
    openapi::{Described, JSON, Operation},
};

#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Health {
    Ok,
    LedgerUnavailable,
    ShuttingDown,
}

impl IntoResponse for Health {
    fn into_response(self) -> Response {
        let code = if matches!(self, Self::Ok) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (code, Json(self)).into_response()
    }
}

impl Described for Health {
    fn describe(operation: &mut Operation) {
        operation.answer::<Self>("200", "`status` is ok", JSON);
        operation.answer::<Self>("503", "`status` is ledger_unavailable or shutting_down", JSON);
    }
}

pub async fn health(State(daemon): Api) -> Health {
    match daemon.stopping.run_until_cancelled(daemon.ledger.beat()).await {
        Some(Ok(true)) => Health::Ok,
        Some(_) => Health::LedgerUnavailable,
        None => Health::ShuttingDown,
    }
}

pub struct Metrics(String);

impl IntoResponse for Metrics {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, crate::service::metrics::CONTENT_TYPE)], self.0).into_response()
    }
}

impl Described for Metrics {
    fn describe(operation: &mut Operation) {
        operation.answer::<String>("200", "Done", "application/openmetrics-text");
    }
}

pub async fn metrics(State(daemon): Api) -> Metrics {
    Metrics(daemon.metrics())
}
