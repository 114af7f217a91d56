//! The routes about the gate itself: its state, its tokens and its CA.

use axum::{
    Json,
    extract::{Path, State},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, Body, Object, Problem, Reply, auth::Caller};
use crate::{
    ledger::Grant,
    model::{CAPABILITIES, Mode},
    proxy::ca::{Authority, Facts},
    service::{
        daemon,
        daemon::wire::{Agent, Token},
    },
};

#[derive(Serialize, JsonSchema)]
pub struct Status {
    version: &'static str,
    /// This gate process. Null if it hosts no sessions.
    instance: Option<String>,
    /// True for `serve`, false for the gate of one `run`.
    daemon: bool,
    floor: Mode,
    capabilities: &'static [&'static str],
}

#[derive(Serialize, JsonSchema)]
pub struct AgentToken {
    token: String,
    agent: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Revoked {
    /// How many tokens.
    revoked: usize,
}

pub async fn openapi() -> Json<Object> {
    Json(super::openapi::document(&super::routes()))
}

pub async fn status(State(daemon): Api, _: Caller) -> Json<Status> {
    let instance = daemon.instance();
    Json(Status {
        version: env!("CARGO_PKG_VERSION"),
        instance: instance.map(|instance| instance.id.clone()),
        daemon: instance.is_some_and(|instance| instance.daemon),
        floor: daemon.settings.floor,
        capabilities: CAPABILITIES,
    })
}

pub async fn create_token(
    State(daemon): Api,
    caller: Caller,
    Body(Agent { agent }): Body<Agent>,
) -> Reply<AgentToken> {
    caller.must_approve("make a token")?;
    Caller::check_name(&agent)?;
    Ok(Json(AgentToken { token: daemon.ledger.grant_token(&agent, None).await?, agent }))
}

pub async fn revoke_tokens(State(daemon): Api, caller: Caller, Path(agent): Path<String>) -> Reply<Revoked> {
    caller.must_approve("revoke a token")?;
    Caller::check_name(&agent)?;
    revoked(daemon.ledger.revoke(agent.clone()).await?, "agent", &agent)
}

pub async fn create_approver(State(daemon): Api, caller: Caller, Path(name): Path<String>) -> Reply<Token> {
    caller.must_approve("make a token")?;
    Caller::check_name(&name)?;
    Ok(Json(Token { token: daemon.ledger.grant_token(&Grant::for_approver(&name), None).await? }))
}

pub async fn revoke_approver(State(daemon): Api, caller: Caller, Path(name): Path<String>) -> Reply<Revoked> {
    caller.must_approve("revoke a token")?;
    Caller::check_name(&name)?;
    revoked(daemon.ledger.revoke(Grant::for_approver(&name)).await?, "approver", &name)
}

fn revoked(count: usize, kind: &str, name: &str) -> Reply<Revoked> {
    let none = format!("the {kind} {name} has no token");
    match count {
        0 => Err(Problem::new(http::StatusCode::NOT_FOUND, &format!("no_such_{kind}"), none)),
        revoked => Ok(Json(Revoked { revoked })),
    }
}

pub async fn ca(State(daemon): Api, _: Caller) -> Reply<Facts> {
    Ok(Json(Authority::open(&daemon.settings.home).map_err(daemon::Error::from)?.facts()))
}

pub async fn rotate_ca(State(daemon): Api, caller: Caller) -> Reply<Facts> {
    caller.must_approve("replace the CA")?;
    Ok(Json(Authority::rotate(&daemon.settings.home).map_err(daemon::Error::from)?.facts()))
}
