//! The routes by which writes are looked at, and approvers decide them.

use std::collections::HashSet;

use axum::{
    Json,
    extract::{Path, State},
};

use super::{
    Api, Body, Problem, Reply,
    auth::{Caller, Scope},
};
use crate::{
    model::{Review, Write},
    service::daemon::{
        Daemon,
        wire::{Decided, Decision, Ids, Resolve},
    },
    sys::platform,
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
        return Err(Problem::forbidden("this token does not reach that write's session"));
    }
    Ok(Json(write))
}

pub async fn approve(State(daemon): Api, caller: Caller, Path(id): Path<String>) -> Reply<Write> {
    decide(&daemon, &caller, id, Review::Approve).await
}

pub async fn deny(State(daemon): Api, caller: Caller, Path(id): Path<String>) -> Reply<Write> {
    decide(&daemon, &caller, id, Review::Deny).await
}

pub async fn approve_each(
    State(daemon): Api,
    caller: Caller,
    Body(Ids { ids }): Body<Ids>,
) -> Reply<Decided> {
    decide_each(&daemon, &caller, ids, Review::Approve).await
}

pub async fn deny_each(State(daemon): Api, caller: Caller, Body(Ids { ids }): Body<Ids>) -> Reply<Decided> {
    decide_each(&daemon, &caller, ids, Review::Deny).await
}

pub async fn approve_session(State(daemon): Api, scope: Scope) -> Reply<Decided> {
    decide_session(&daemon, &scope, Review::Approve).await
}

pub async fn deny_session(State(daemon): Api, scope: Scope) -> Reply<Decided> {
    decide_session(&daemon, &scope, Review::Deny).await
}

async fn decide_session(daemon: &Daemon, scope: &Scope, review: Review) -> Reply<Decided> {
    scope.caller.must_approve(DECIDE)?;
    let job = daemon.ledger.review_job(&scope.session.id, review, platform::user_name()).await?;
    let others = daemon.ledger.pending().await?.into_iter().filter(|write| !write.staged);
    let ids = others.filter(|write| write.session == scope.session.id).map(|write| write.id).collect();
    let Json(Decided { results }) = decide_each(daemon, &scope.caller, ids, review).await?;
    let job = job.into_iter().map(|write| Decision { id: write.id.clone(), write: Some(write), error: None });
    Ok(Json(Decided { results: job.chain(results).collect() }))
}

async fn decide_each(daemon: &Daemon, caller: &Caller, ids: Vec<String>, review: Review) -> Reply<Decided> {
    caller.must_approve(DECIDE)?;
    let (mut seen, mut results) = (HashSet::new(), Vec::new());
    for id in ids {
        if seen.insert(id.clone()) {
            results.push(match decide(daemon, caller, id.clone(), review).await {
                Ok(Json(write)) => Decision { id, write: Some(write.abridged()), error: None },
                Err(problem) => Decision { id, write: None, error: Some(problem) },
            });
        }
    }
    Ok(Json(Decided { results }))
}

pub async fn resolve(
    State(daemon): Api,
    caller: Caller,
    Path(id): Path<String>,
    Body(Resolve { applied }): Body<Resolve>,
) -> Reply<Write> {
    decide(&daemon, &caller, id, Review::Resolve { applied }).await
}

async fn decide(daemon: &Daemon, caller: &Caller, id: String, review: Review) -> Reply<Write> {
    caller.must_approve(DECIDE)?;
    // An approver is whoever can read the home, which is private to this user.
    Ok(Json(daemon.ledger.review(id, review, platform::user_name()).await?))
}
