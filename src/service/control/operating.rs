//! The routes for whoever keeps the gate running. They need no token, and tell nothing of any write.

use axum::{Json, extract::State, response::IntoResponse};
use http::{StatusCode, header};
use serde_json::json;

use super::Api;

pub async fn health(State(daemon): Api) -> impl IntoResponse {
    let (code, status) = match daemon.stopping.run_until_cancelled(daemon.ledger.beat()).await {
        Some(Ok(true)) => (StatusCode::OK, "ok"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "ledger_unavailable"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "shutting_down"),
    };
    (code, Json(json!({"status": status})))
}

pub async fn metrics(State(daemon): Api) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, crate::service::metrics::CONTENT_TYPE)], daemon.metrics())
}
