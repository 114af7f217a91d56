//! The rule that says a write only reads, or is noise: drafted, and saved once an approver has seen it.

use std::path::PathBuf;

use axum::{
    Json,
    extract::{Path, State},
};
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Asked, Body, Caller, Problem, Reply, client::Client};
use crate::{
    model::{Mode, Write, commented_rule},
    policy::advice::{Guess, RuleKind},
    service::{daemon::Daemon, discovery, run::rule_file},
};

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Harmless {
    Reads,
    Noise,
}

#[derive(Deserialize, JsonSchema)]
pub struct Wanted {
    /// `reads` or `noise`.
    kind: Harmless,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftRule {
    kind: Harmless,
    /// TOML.
    rule: String,
    /// Where it is saved. Null if neither the session nor the host has a policy file.
    file: Option<PathBuf>,
}

pub async fn draft(
    State(daemon): Api,
    caller: Caller,
    Path(id): Path<String>,
    wanted: Asked<Wanted>,
) -> Reply<DraftRule> {
    caller.must_approve("draft a rule")?;
    let kind = wanted.map_err(Problem::invalid)?.kind;
    Ok(Json(draft_for(&daemon, &daemon.ledger.write(id).await?, kind).await?))
}

async fn draft_for(daemon: &Daemon, write: &Write, kind: Harmless) -> Result<DraftRule, Problem> {
    let (section, words) = match kind {
        Harmless::Reads => (RuleKind::Reads, "only reads"),
        Harmless::Noise => (RuleKind::Noise, "is noise"),
    };
    let guess = Guess::as_said(write, section).ok_or_else(|| {
        let cause =
            "another rule decides it, or it looks too much like a real change for a narrow rule to be safe";
        Problem::invalid(format!("the gate can't draft a rule that this {words}: {cause}"))
    })?;
    let session = daemon.record(&write.session).await?;
    // Under a floor, a session's own policy can't loosen. In a fleet, its file may be on another host.
    let own = session.policy_file.filter(|path| daemon.settings.floor < Mode::Auto && path.is_file());
    let why = format!("A person said that it {words}.");
    Ok(DraftRule {
        kind,
        rule: commented_rule(&write.request.place(), &why, &guess.rule),
        file: own.or_else(|| daemon.settings.policy_file.clone()),
    })
}

pub async fn save(
    State(daemon): Api,
    caller: Caller,
    Path(id): Path<String>,
    Body(seen): Body<DraftRule>,
) -> Reply<DraftRule> {
    caller.must_approve("save a rule")?;
    let write = daemon.ledger.write(id).await?;
    if let Some(owner) = Client::of_other_gate(&daemon, &write.session).await? {
        return Ok(Json(owner.post(&discovery::route("writes", &write.id, "rule"), &seen).await?));
    }
    let draft = draft_for(&daemon, &write, seen.kind).await?;
    if (&draft.rule, &draft.file) != (&seen.rule, &seen.file) {
        let message = "that is not the rule which the gate drafts now, so nothing was saved";
        return Err(Problem::new(StatusCode::CONFLICT, "wrong_state", message));
    }
    let none =
        || Problem::invalid("there is no policy file to add it to; start the session with --policy FILE");
    let (file, rule) = (draft.file.clone().ok_or_else(none)?, draft.rule.clone());
    let saved = tokio::task::spawn_blocking(move || rule_file::append(&file, &rule)).await;
    saved.map_err(Problem::invalid)?.map_err(Problem::invalid)?;
    if draft.file == daemon.settings.policy_file {
        daemon.reload_policy();
    } else {
        daemon.add_rule(&write.session, &draft.rule)?;
    }
    Ok(Json(draft))
}
