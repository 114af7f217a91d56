//! The routes by which writes are looked at, and approvers decide them.

use std::collections::HashSet;

use axum::{
    Json,
    extract::{Path, State},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Api, Asked, Body, Problem, Reply,
    auth::{Caller, Scope},
};
use crate::{
    model::{Review, Write},
    service::daemon::{
        Daemon,
        wire::{Decided, Decision, Ids, Resolve},
    },
};

const DECIDE: &str = "approve, deny or resolve a write";

pub async fn pending(State(daemon): Api, caller: Caller) -> Reply<Vec<Write>> {
    visible(&daemon, &caller, daemon.ledger.pending().await?).await
}

pub async fn unknown(State(daemon): Api, caller: Caller) -> Reply<Vec<Write>> {
    visible(&daemon, &caller, daemon.ledger.unknown().await?).await
}

async fn visible(daemon: &Daemon, caller: &Caller, writes: Vec<Write>) -> Reply<Vec<Write>> {
    let mut seen = Vec::new();
    for write in writes {
        if caller.sees(daemon, &write).await? {
            seen.push(write);
        }
    }
    Ok(Json(seen))
}

pub async fn show(State(daemon): Api, caller: Caller, Path(id): Path<String>) -> Reply<Write> {
    let write = daemon.ledger.write(id).await?;
    if !caller.sees(&daemon, &write).await? {
        return Err(Problem::forbidden("this token gives no access to that write's session"));
    }
    Ok(Json(write))
}

/// The state that an answer was given for.
#[derive(Deserialize, JsonSchema)]
pub struct Seen {
    /// Nothing is done to a write that is no longer in this state.
    state: Option<crate::model::State>,
}

pub async fn approve(api: Api, caller: Caller, id: Path<String>, seen: Asked<Seen>) -> Reply<Write> {
    decide(api, &caller, id, seen, Review::Approve).await
}

pub async fn deny(api: Api, caller: Caller, id: Path<String>, seen: Asked<Seen>) -> Reply<Write> {
    decide(api, &caller, id, seen, Review::Deny).await
}

pub async fn resolve(
    api: Api,
    caller: Caller,
    id: Path<String>,
    seen: Asked<Seen>,
    Body(Resolve { applied, correct }): Body<Resolve>,
) -> Reply<Write> {
    let review = if correct { Review::Correct { applied } } else { Review::Resolve { applied } };
    decide(api, &caller, id, seen, review).await
}

async fn decide(
    State(daemon): Api,
    caller: &Caller,
    Path(id): Path<String>,
    seen: Asked<Seen>,
    review: Review,
) -> Reply<Write> {
    let (approver, seen) = (caller.approver(DECIDE)?, seen.map_err(Problem::invalid)?.state);
    Ok(Json(daemon.ledger.review(id, seen, review, approver).await?))
}

pub async fn approve_each(State(daemon): Api, caller: Caller, Body(ids): Body<Ids>) -> Reply<Decided> {
    decide_each(&daemon, &caller, ids, Review::Approve).await
}

pub async fn deny_each(State(daemon): Api, caller: Caller, Body(ids): Body<Ids>) -> Reply<Decided> {
    decide_each(&daemon, &caller, ids, Review::Deny).await
}

pub async fn approve_session(State(daemon): Api, scope: Scope) -> Reply<Decided> {
    decide_session(&daemon, &scope, Review::Approve).await
}

pub async fn deny_session(State(daemon): Api, scope: Scope) -> Reply<Decided> {
    decide_session(&daemon, &scope, Review::Deny).await
}

async fn decide_session(daemon: &Daemon, scope: &Scope, review: Review) -> Reply<Decided> {
    let job = daemon.ledger.review_job(&scope.session.id, review, scope.caller.approver(DECIDE)?).await?;
    let others = daemon.ledger.pending().await?.into_iter().filter(|write| !write.staged);
    let ids = others.filter(|write| write.session == scope.session.id).map(|write| write.id).collect();
    let Json(Decided { results }) =
        decide_each(daemon, &scope.caller, Ids { ids, state: None }, review).await?;
    let job = job.into_iter().map(|write| Decision { id: write.id.clone(), write: Some(write), error: None });
    Ok(Json(Decided { results: job.chain(results).collect() }))
}

async fn decide_each(
    daemon: &Daemon,
    caller: &Caller,
    Ids { mut ids, state }: Ids,
    review: Review,
) -> Reply<Decided> {
    let (approver, mut seen) = (caller.approver(DECIDE)?, HashSet::new());
    ids.retain(|id| seen.insert(id.clone()));
    let decided = daemon.ledger.review_each(ids.clone(), state, review, approver).await?;
    let results = ids.into_iter().zip(decided).map(|(id, decided)| match decided {
        Ok(write) => Decision { id, write: Some(write), error: None },
        Err(error) => Decision { id, write: None, error: Some(error.into()) },
    });
    Ok(Json(Decided { results: results.collect() }))
}
