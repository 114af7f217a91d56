//! The routes under `/v1/sessions`.

use std::sync::Arc;

use axum::{Json, extract::State};

use super::{
    Api, Body, Problem, Reply, Streamed,
    auth::{Caller, Scope},
};
use crate::{
    gate::AnswerError,
    model::{Holder, Mode, Opened, Proposal, View},
    policy::Policy,
    report::Report,
    service::{
        daemon,
        daemon::{
            Daemon,
            wire::{
                AnswerProposal, Attach, BeginScope, Close, Collect, Collected, HandOver, HandedOver,
                MAX_MARK_LENGTH, Mark, Open, ReviewJob, ScopeBegun, StagedJob, Token,
            },
        },
    },
};

pub async fn open(State(daemon): Api, caller: Caller, Body(request): Body<Open>) -> Reply<Opened> {
    Ok(Json(open_as(daemon, caller, request).await?))
}

pub async fn open_as(daemon: Arc<Daemon>, caller: Caller, request: Open) -> Result<Opened, Problem> {
    let policy = may_open(&caller, &request)?;
    // In a task of its own, so that a caller who goes away does not leave half a session.
    let opening = tokio::spawn(async move { daemon.open(request, policy, caller.name()).await });
    Ok(opening.await.map_err(|error| daemon::Error::Start(error.to_string()))??)
}

/// Checks the request, and that this caller may make it. Returns the request's compiled policy.
pub fn may_open(caller: &Caller, request: &Open) -> Result<Policy, Problem> {
    if caller.session().is_some() {
        return Err(Problem::forbidden(
            "a session's token works only for that session, and can't open another",
        ));
    }
    let policy = request.check()?;
    if let Some(what) = loosening(request, &policy) {
        caller.must_approve(&what)?;
    }
    Ok(policy)
}

/// What in a request to open a session an agent may not ask for.
fn loosening(request: &Open, policy: &Policy) -> Option<String> {
    if request.person {
        Some("hand a browser to a person".into())
    } else if request.commit.is_some() {
        Some("commit a plan".into())
    } else if request.learn.is_some() {
        Some("learn rules".into())
    } else if !policy.credentials.is_empty()
        || !policy.client_certs.is_empty()
        || !request.credentials.files.is_empty()
    {
        Some("set a credential or a client certificate".into())
    } else if request.mode < Mode::Ask {
        Some(format!("open a session in mode {}", request.mode))
    } else if let Some(rule) = policy.rules_for_approvers().first() {
        Some(format!("use a policy that loosens ({rule})"))
    } else if request.profile.is_some() || !request.browser_args.is_empty() {
        // A profile could expose the gate's files, and a browser argument can run any program as the gate's
        // user.
        Some("give the browser a profile or arguments".into())
    } else {
        // An old port may still have a browser on it, from a session with other rules.
        (request.port != 0 || request.listen.is_some()).then(|| "choose a session's port".into())
    }
}

pub async fn list(State(daemon): Api, caller: Caller) -> Reply<Vec<View>> {
    let reached = daemon.records().await?.into_iter().filter(|session| caller.reaches(session));
    Ok(Json(reached.map(|session| daemon.view(session)).collect()))
}

pub async fn token(State(daemon): Api, Scope { session, .. }: Scope) -> Reply<Token> {
    daemon.live(&session.id).await?;
    Ok(Json(Token { token: daemon.ledger.grant_token(&session.opened_by, Some(&session.id)).await? }))
}

pub async fn attach(State(daemon): Api, scope: Scope, Body(request): Body<Attach>) -> Reply<View> {
    let live = daemon.live(&scope.session.id).await?;
    daemon.attach(&live, &request).await?;
    let _ = live.gate.save().await;
    Ok(Json(daemon.view(live.gate.session.record())))
}

pub async fn hand_over(State(daemon): Api, scope: Scope, Body(request): Body<HandOver>) -> Reply<HandedOver> {
    if request.holder == Holder::Person {
        scope.caller.must_approve("hand a browser to a person")?;
    }
    let live = daemon.live(&scope.session.id).await?;
    let warnings = live.hand_over(&request).await;
    Ok(Json(HandedOver { session: daemon.view(live.gate.session.record()), warnings }))
}

pub async fn answer_proposal(
    State(daemon): Api,
    scope: Scope,
    Body(request): Body<AnswerProposal>,
) -> Reply<Proposal> {
    scope.caller.must_approve("answer a proposal")?;
    let live = daemon.live(&scope.session.id).await?;
    live.gate.answer_proposal(request.number, request.answer).map(Json).map_err(|error| match error {
        AnswerError::NotOpen(_) => Problem::new(http::StatusCode::CONFLICT, "wrong_state", error.to_string()),
        AnswerError::Invalid(_) => Problem::invalid(error),
    })
}

pub async fn job(State(daemon): Api, scope: Scope, Body(request): Body<ReviewJob>) -> Reply<StagedJob> {
    Ok(Json(daemon.review_job(&scope.session.id, request.end).await?))
}

pub async fn show(State(daemon): Api, scope: Scope) -> Reply<View> {
    Ok(Json(daemon.view(scope.session)))
}

pub async fn mark(State(daemon): Api, scope: Scope, Body(request): Body<Mark>) -> Reply<Mark> {
    if request.mark.as_ref().is_some_and(|mark| mark.chars().count() > MAX_MARK_LENGTH) {
        return Err(Problem::invalid(format!("a mark has at most {MAX_MARK_LENGTH} characters")));
    }
    daemon.live(&scope.session.id).await?.mark(request.mark.as_deref());
    Ok(Json(request))
}

pub async fn begin_scope(
    State(daemon): Api,
    scope: Scope,
    Body(request): Body<BeginScope>,
) -> Reply<ScopeBegun> {
    Ok(Json(daemon.begin_scope(&scope.session.id, request).await?))
}

pub async fn collect(
    State(daemon): Api,
    scope: Scope,
    Body(request): Body<Collect>,
) -> Result<Streamed<Collected>, Problem> {
    Ok(Streamed(daemon.collect(&scope.session.id, request).await?))
}

pub async fn report(State(daemon): Api, scope: Scope) -> Result<Streamed<Report>, Problem> {
    Ok(Streamed(daemon.report(&scope.session.id).await?))
}

pub async fn close(
    State(daemon): Api,
    scope: Scope,
    Body(request): Body<Close>,
) -> Result<Streamed<Report>, Problem> {
    if scope.caller.session().is_some() && request != Close::default() {
        return Err(Problem::forbidden("only whoever opened a session may add to its report"));
    }
    Ok(Streamed(daemon.close(&scope.session.id, request).await?))
}
