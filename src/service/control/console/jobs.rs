//! A whole job for the console: a session's staged writes, the plan that it commits, or the plan in a file.

use std::{collections::HashSet, path::PathBuf};

use axum::{
    Json,
    extract::{Path, State},
};
use serde::Serialize;

use super::{Context, Standing, Unlisted};
use crate::{
    ledger,
    model::{Write, format},
    plan,
    service::{
        control::{Api, Body, Caller, Problem, Reply},
        daemon::{Daemon, wire::Ids},
        failure::Failure,
        run::report_file,
    },
    ui::table::Sheet,
};

/// The name of the job that `console --plan` shows. Any other is a session's id.
const FILE: &str = "plan";

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Staged,
    Committing,
    File,
}

#[derive(Serialize)]
pub struct Job {
    kind: Kind,
    context: Option<Context>,
    /// The path of the plan's file, quoted for a shell.
    file: Option<String>,
    sheet: Sheet,
    /// Of the staged writes, or of the writes that have used a point.
    standings: Vec<Standing>,
    /// The points that were used before the session opened.
    used: Vec<String>,
    warnings: Vec<String>,
}

pub async fn show(State(daemon): Api, caller: Caller, Path(id): Path<String>) -> Reply<Unlisted<Job>> {
    caller.must_approve("review a job")?;
    let job = if id == FILE { of_file(&daemon).await? } else { of_session(&daemon, &id).await? };
    Ok(Json(Unlisted(job)))
}

async fn of_session(daemon: &Daemon, id: &str) -> Result<Job, Problem> {
    let record = daemon.record(id).await?;
    let add = |all: &mut Vec<_>, write: Write| {
        all.extend((write.staged || write.point().is_some()).then(|| write.abridged()))
    };
    let (writes, plan) = (daemon.ledger.fold_writes(id, 0, Vec::new(), add).await?, record.plan.clone());
    let (sheet, writes) =
        offload(move || Ok((Sheet::of(plan.as_deref().unwrap_or(&writes)), writes))).await?;
    Ok(Job {
        kind: if record.plan.is_some() { Kind::Committing } else { Kind::Staged },
        context: Some(Context::of(daemon, &record).await?),
        file: None,
        sheet,
        standings: writes.into_iter().map(Standing::of).collect(),
        used: record.used_points.into_iter().collect(),
        warnings: record.job_warnings,
    })
}

async fn of_file(daemon: &Daemon) -> Result<Job, Problem> {
    let path = plan_file(daemon)?;
    let file = Some(format::quoted(&path.to_string_lossy()));
    let (sheet, ids, warnings) = offload(move || {
        let report = report_file::read_plan(&path)?;
        let points = plan::points(&report);
        Ok((Sheet::of(&points), points.into_iter().map(|point| point.id).collect(), report.coverage.notes))
    })
    .await?;
    let used = daemon.ledger.used(ids).await?.into_iter().collect();
    Ok(Job { kind: Kind::File, context: None, file, sheet, standings: Vec::new(), used, warnings })
}

pub(super) async fn point(daemon: &Daemon, caller: &Caller, job: &str, id: &str) -> Result<Write, Problem> {
    caller.must_approve("review a job")?;
    let points = if job == FILE {
        let path = plan_file(daemon)?;
        offload(move || Ok(plan::points(&report_file::read_plan(&path)?).into())).await?
    } else {
        daemon.record(job).await?.plan.unwrap_or_default()
    };
    let found = points.iter().find(|point| point.id == id).cloned();
    found.ok_or_else(|| ledger::Error::NoSuchWrite(id.into()).into())
}

/// Gives the ids of the points that are gone.
pub async fn drop_points(State(daemon): Api, caller: Caller, Body(Ids { ids, .. }): Body<Ids>) -> Reply<Ids> {
    caller.must_approve("drop a point")?;
    let (path, ids) = (plan_file(&daemon)?, HashSet::<_>::from_iter(ids));
    let keep = move |point: Write| (!ids.contains(&point.id)).then_some(point);
    let ids = offload(move || report_file::edit(&path, |report| Ok(plan::rewrite(report, keep)))).await?;
    Ok(Json(Ids { ids, state: None }))
}

fn plan_file(daemon: &Daemon) -> Result<PathBuf, Problem> {
    let none = || Problem::invalid("this gate shows no plan; `writegate console --plan FILE` does");
    daemon.settings.plan.clone().ok_or_else(none)
}

async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Problem> {
    let done = tokio::task::spawn_blocking(work).await.map_err(ledger::Error::from)?;
    done.map_err(|failure| Problem::invalid(failure.message))
}
