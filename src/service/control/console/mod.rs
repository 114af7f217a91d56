//! The routes that the console alone uses.

mod files;
pub mod jobs;

use std::time::SystemTime;

use axum::{
    Json,
    extract::{Path, State},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::files::files;
use super::{
    Api, Asked, Client, Object, Problem, Reply,
    auth::{Bearer, Caller, unauthorized},
    tickets,
    tickets::Holder,
    writes,
};
use crate::{
    model::{self, Reason, SessionRecord, View, Write, timestamp},
    service::{
        daemon::{Daemon, wire::Token},
        discovery,
    },
    ui::html::Card,
};

/// An answer whose shape may change, so the OpenAPI document does not give it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConsoleData", bound = "")]
pub struct Unlisted<T>(#[schemars(with = "Object")] T);

pub async fn ticket(caller: Caller) -> Reply<Token> {
    caller.must_approve("open the console")?;
    Ok(Json(tickets::issue(Holder::of(&caller))))
}

/// Takes a ticket, a key that is to be renewed, or a named approver's token.
pub async fn key(State(daemon): Api, Bearer(token): Bearer) -> Reply<Token> {
    let holder = match (tickets::spend(&token), Caller::with(&daemon, &token).await) {
        (Some(holder), _) => holder,
        (_, Ok(caller)) if caller.named().is_some() => Holder::of(&caller),
        (_, Ok(_)) if tickets::holder_of_key(&daemon, &token).is_some() => Holder::Owner,
        (_, Err(problem)) if problem.status.is_server_error() => return Err(problem),
        _ if token.starts_with("wg_") => {
            return Err(unauthorized("that token is not a named approver's, or it has been revoked"));
        }
        _ => {
            return Err(unauthorized(
                "this link has been used, or is too old; `writegate console` makes another",
            ));
        }
    };
    Ok(Json(tickets::key_for(&daemon, &holder)))
}

/// What tells a person which session this is.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Context {
    session: String,
    /// The start of it.
    title: Option<String>,
    agent: String,
    /// The origin of its first page, or else of its first work.
    site: Option<String>,
}

impl Context {
    const MAX_TITLE: usize = 300;

    async fn of(daemon: &Daemon, record: &SessionRecord) -> Result<Self, Problem> {
        let site = match &record.site {
            Some(site) => Some(site.clone()),
            None => daemon.ledger.first_site(&record.id).await?,
        };
        let title = record.task.as_deref().map(|task| crate::ui::terminal::shortened(task, Self::MAX_TITLE));
        Ok(Self { session: record.id.clone(), title, agent: record.opened_by.clone(), site })
    }
}

/// A session, as the console lists it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConsoleSession")]
pub struct Listed {
    #[serde(flatten)]
    session: View,
    context: Context,
    /// Whether this process hosts it, and so can hand it over.
    here: bool,
    /// Whether it commits a plan.
    planned: bool,
}

pub async fn sessions(State(daemon): Api, caller: Caller) -> Reply<Vec<Listed>> {
    let mut listed = Vec::new();
    for record in daemon.records().await?.into_iter().filter(|record| caller.reaches(record)) {
        listed.push(Listed {
            context: Context::of(&daemon, &record).await?,
            here: daemon.hosted(&record.id).is_some(),
            planned: record.plan.is_some(),
            session: daemon.view(record),
        });
    }
    Ok(Json(listed))
}

#[derive(Deserialize, JsonSchema)]
pub struct After {
    /// The last answer's `seq`. Without it, the answer has all that an approver can act on.
    after: Option<u64>,
}

#[derive(Serialize)]
pub struct News {
    writes: Vec<Standing>,
    seq: u64,
    /// By the gate's clock, which decides what has expired.
    now: String,
    approver: String,
    has_plan: bool,
}

/// Where a write stands.
#[derive(Serialize)]
pub struct Standing {
    seq: u64,
    id: String,
    session: String,
    state: model::State,
    reason: Reason,
    why: String,
    status: Option<u16>,
    expires: Option<String>,
    applied: Option<bool>,
    staged: bool,
    /// The commit point that it has used.
    point: Option<String>,
}

impl Standing {
    fn of(write: Write) -> Self {
        let (why, point) = (write.why(), write.point().map(Into::into));
        let Write { seq, id, session, state, reason, status, expires, applied, staged, .. } = write;
        Self { seq, id, session, state, reason, why, status, expires, applied, staged, point }
    }
}

/// Answers at once, and never long-polls: a browser allows six connections to one host, so a few open tabs
/// would use them all.
pub async fn news(State(daemon): Api, caller: Caller, after: Asked<After>) -> Reply<Unlisted<News>> {
    let approver = caller.approver("follow the console")?;
    let (writes, seq) = match after.map_err(Problem::invalid)?.after {
        Some(after) => daemon.ledger.changed_since(after, Standing::of).await?,
        None => daemon.ledger.open_to_review(Standing::of).await?,
    };
    let (now, has_plan) = (timestamp(SystemTime::now()), daemon.settings.plan.is_some());
    Ok(Json(Unlisted(News { writes, seq, now, approver, has_plan })))
}

#[derive(Deserialize, JsonSchema)]
pub struct InPlan {
    /// Shows the point of this job's plan, which may have been edited since it was a write.
    plan: Option<String>,
}

#[derive(Serialize)]
pub struct Shown {
    #[serde(flatten)]
    card: Card,
    standing: Standing,
    context: Option<Context>,
    may_have_picture: bool,
    /// Whether it is work that no rule has decided.
    takes_a_rule: bool,
}

pub async fn card(
    api: Api,
    caller: Caller,
    id: Path<String>,
    asked: Asked<InPlan>,
) -> Reply<Unlisted<Shown>> {
    let daemon = api.0.clone();
    let (write, record) = match asked.map_err(Problem::invalid)?.0.plan {
        Some(job) => (jobs::point(&daemon, &caller, &job, &id).await?, None),
        None => {
            let write = writes::show(api, caller, id).await?.0;
            let record = daemon.record(&write.session).await.ok();
            (write, record)
        }
    };
    let context = match &record {
        Some(record) => Some(Context::of(&daemon, record).await?),
        None => None,
    };
    Ok(Json(Unlisted(Shown {
        card: Card::of(&write),
        context,
        takes_a_rule: record.is_some() && write.is_work() && write.rule.is_none(),
        may_have_picture: write.is_pending() && record.is_some_and(|record| record.pictures),
        standing: Standing::of(write),
    })))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    /// In base64. Null if there is none, or none yet.
    jpeg: Option<String>,
}

pub async fn picture(State(daemon): Api, caller: Caller, Path(id): Path<String>) -> Reply<Picture> {
    caller.must_approve("see a picture")?;
    let write = daemon.ledger.write(id).await?;
    if let Some(owner) = Client::of_other_gate(&daemon, &write.session).await? {
        return Ok(Json(owner.get(&discovery::route("console/writes", &write.id, "picture")).await?));
    }
    let kept = daemon.hosted(&write.session).and_then(|live| live.picture(&write.id));
    Ok(Json(Picture { jpeg: kept.filter(|_| write.is_pending()).map(|jpeg| jpeg.to_string()) }))
}
