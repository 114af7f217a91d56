//! `/v1/writes`: the whole ledger, searched and paged.

use std::time::SystemTime;

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Api, Asked, Caller, Problem, Reply};
use crate::ledger::{Found, Search};

/// In bytes.
const MAX_QUERY: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    /// A write's id, or words that are all in its method, URL, mark or values, whatever their case. A field is found
    /// as `name=value` too.
    #[serde(default)]
    q: String,
    state: Option<crate::model::State>,
    session: Option<String>,
    /// From this time on: a date, or a time in UTC as RFC 3339 writes it.
    since: Option<String>,
    /// Before this time.
    until: Option<String>,
    /// Older than the write with this id.
    before: Option<String>,
}

pub async fn search(State(daemon): Api, caller: Caller, wanted: Asked<Wanted>) -> Reply<Found> {
    caller.must_approve("search the ledger")?;
    let Wanted { q, state, session, since, until, before } = wanted.map_err(Problem::invalid)?.0;
    if q.len() > MAX_QUERY {
        return Err(Problem::invalid(format!("a search has at most {MAX_QUERY} bytes")));
    }
    let search = Search {
        words: Search::words_of(&q).map_err(Problem::invalid)?,
        state,
        session,
        since: since.map(|text| time("since", &text)).transpose()?,
        until: until.map(|text| time("until", &text)).transpose()?,
    };
    Ok(Json(daemon.ledger.search(search, before).await?))
}

/// `name` is the parameter's.
pub(super) fn time(name: &str, text: &str) -> Result<SystemTime, Problem> {
    humantime::parse_rfc3339_weak(text)
        .or_else(|_| humantime::parse_rfc3339(&format!("{text}T00:00:00Z")))
        .map_err(|_| {
            Problem::invalid(format!(
                "{name}: {text:?} is not a date or a time in UTC, such as 2026-01-31 or 2026-01-31T09:00:00Z"
            ))
        })
}
