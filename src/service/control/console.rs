//! The console: its files, and the routes that it alone uses.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::get,
};
use http::header;
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Api, Object, Reply,
    auth::{Bearer, Caller, unauthorized},
    tickets, writes,
};
use crate::{
    model::View,
    service::daemon::{Daemon, wire::Token},
    ui::{html, html::Card},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const FILES: [(&str, &str, &str); 11] = [
    ("/", "text/html", include_str!("../../ui/console/index.html")),
    ("/console/icon.svg", "image/svg+xml", include_str!("../../ui/console/icon.svg")),
    ("/console/style.css", "text/css", html::STYLE),
    ("/console/console.css", "text/css", include_str!("../../ui/console/console.css")),
    ("/console/main.js", "text/javascript", include_str!("../../ui/console/main.js")),
    ("/console/api.js", "text/javascript", include_str!("../../ui/console/api.js")),
    ("/console/draw.js", "text/javascript", include_str!("../../ui/console/draw.js")),
    ("/console/jobs.js", "text/javascript", include_str!("../../ui/console/jobs.js")),
    ("/console/queue.js", "text/javascript", include_str!("../../ui/console/queue.js")),
    ("/console/sessions.js", "text/javascript", include_str!("../../ui/console/sessions.js")),
    ("/console/timeline.js", "text/javascript", include_str!("../../ui/console/timeline.js")),
];

/// The files hold no data, so they need no token.
pub fn files() -> Router<Arc<Daemon>> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE.as_str(), format!("{kind}; charset=utf-8")),
            ("content-security-policy", POLICY.into()),
            ("x-frame-options", "DENY".into()),
            ("x-content-type-options", "nosniff".into()),
            ("cross-origin-opener-policy", "same-origin".into()),
            ("cross-origin-resource-policy", "same-origin".into()),
            ("cache-control", "no-store".into()),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}

pub async fn ticket(caller: Caller) -> Reply<Token> {
    caller.must_approve("open the console")?;
    Ok(Json(tickets::issue()))
}

pub async fn key(Bearer(ticket): Bearer) -> Reply<Token> {
    let spent = || unauthorized("this link has been used, or is too old; `writegate console` makes another");
    tickets::trade(&ticket).map(Json).ok_or_else(spent)
}

/// A session, as the console lists it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConsoleSession")]
pub struct Listed {
    #[serde(flatten)]
    session: View,
    /// Whether this process hosts it, and so can hand it over.
    here: bool,
}

pub async fn sessions(State(daemon): Api, caller: Caller) -> Reply<Vec<Listed>> {
    let Json(all) = super::sessions::list(State(daemon.clone()), caller).await?;
    let listed = |session: View| Listed { here: daemon.hosted(&session.id).is_some(), session };
    Ok(Json(all.into_iter().map(listed).collect()))
}

#[derive(Serialize, JsonSchema)]
pub struct ConsoleCard(#[schemars(with = "Object")] Card);

pub async fn card(daemon: Api, caller: Caller, id: Path<String>) -> Reply<ConsoleCard> {
    Ok(Json(ConsoleCard(Card::of(&writes::show(daemon, caller, id).await?.0))))
}
