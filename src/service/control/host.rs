//! The routes about the gate itself: its state, its tokens and its CA.

use axum::{
    Json,
    extract::{Path, State},
    response::IntoResponse,
};
use http::header;
use serde_json::{Value, json};

use super::{Api, Body, Problem, Reply, auth::Caller};
use crate::{
    model::CAPABILITIES,
    proxy::ca::{Authority, Facts},
    service::{daemon, daemon::wire::Agent},
};

pub const OPENAPI: &str = include_str!("../../../docs/openapi.json");

pub async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], OPENAPI)
}

pub async fn status(State(daemon): Api, _: Caller) -> Json<Value> {
    let instance = daemon.instance();
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "instance": instance.map(|instance| &instance.id),
        "daemon": instance.is_some_and(|instance| instance.daemon),
        "floor": daemon.settings.floor,
        "capabilities": CAPABILITIES,
    }))
}

pub async fn create_token(
    State(daemon): Api,
    caller: Caller,
    Body(Agent { agent }): Body<Agent>,
) -> Reply<Value> {
    caller.must_approve("make a token")?;
    Caller::check_agent_name(&agent)?;
    Ok(Json(json!({"token": daemon.ledger.grant_token(&agent, None).await?, "agent": agent})))
}

pub async fn revoke_tokens(State(daemon): Api, caller: Caller, Path(agent): Path<String>) -> Reply<Value> {
    caller.must_approve("revoke a token")?;
    Caller::check_agent_name(&agent)?;
    match daemon.ledger.revoke(agent.clone()).await? {
        0 => Err(Problem::new(
            http::StatusCode::NOT_FOUND,
            "no_such_agent",
            format!("the agent {agent} has no token"),
        )),
        revoked => Ok(Json(json!({"revoked": revoked}))),
    }
}

pub async fn ca(State(daemon): Api, _: Caller) -> Reply<Facts> {
    Ok(Json(Authority::open(&daemon.settings.home).map_err(daemon::Error::from)?.facts()))
}

pub async fn rotate_ca(State(daemon): Api, caller: Caller) -> Reply<Facts> {
    caller.must_approve("replace the CA")?;
    Ok(Json(Authority::rotate(&daemon.settings.home).map_err(daemon::Error::from)?.facts()))
}
