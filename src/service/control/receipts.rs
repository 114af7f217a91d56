//! The routes of receipts and their keys.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Api, Body, Lines, Object, Problem, Reply, auth::Caller};
use crate::{
    ledger,
    ledger::{
        Pruned, receipt,
        receipt::{Listed, Signer},
    },
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    /// A date or a time in UTC.
    before: String,
}

impl From<receipt::Error> for Problem {
    fn from(error: receipt::Error) -> Self {
        ledger::Error::from(error).into()
    }
}

pub async fn export(State(daemon): Api, caller: Caller) -> Result<Lines<Object>, Problem> {
    caller.must_approve("export receipts")?;
    let export = daemon.ledger.export(Signer::open(&daemon.settings.home)?).await?;
    let lines = futures_util::stream::try_unfold(export, async |mut export| {
        Ok::<_, Problem>(export.next().await?.map(|lines| (lines, export)))
    });
    Ok(Lines::new(axum::body::Body::from_stream(lines)))
}

pub async fn keys(State(daemon): Api, _: Caller) -> Reply<Vec<Listed>> {
    Ok(Json(daemon.ledger.keys(&Signer::open(&daemon.settings.home)?).await?))
}

pub async fn rotate(State(daemon): Api, caller: Caller) -> Reply<Vec<Listed>> {
    caller.must_approve("replace the key of receipts")?;
    Ok(Json(Signer::rotate(&daemon.settings.home)?.keys()))
}

pub async fn prune(State(daemon): Api, caller: Caller, Body(Prune { before }): Body<Prune>) -> Reply<Pruned> {
    caller.must_approve("prune receipts")?;
    let time = super::history::time("before", &before)?;
    Ok(Json(daemon.ledger.prune(time).await?))
}
