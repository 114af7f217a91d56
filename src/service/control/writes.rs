//! The routes by which writes are looked at, and approvers decide them.

use axum::{
    Json,
    extract::{Path, State},
};

use super::{Api, Body, Problem, Reply, auth::Caller};
use crate::{
    model::{Review, Write},
    service::daemon::{Daemon, wire::Resolve},
    sys::platform,
};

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

pub async fn resolve(
    State(daemon): Api,
    caller: Caller,
    Path(id): Path<String>,
    Body(Resolve { applied }): Body<Resolve>,
) -> Reply<Write> {
    decide(&daemon, &caller, id, Review::Resolve { applied }).await
}

async fn decide(daemon: &Daemon, caller: &Caller, id: String, review: Review) -> Reply<Write> {
    caller.must_approve("approve, deny or resolve a write")?;
    // An approver is whoever can read the home, which is private to this user.
    Ok(Json(daemon.ledger.review(id, review, platform::user_name()).await?))
}
