//! `/v1/events`: a write a line, at each change of its state.

use std::{sync::Arc, time::Duration};

use axum::extract::{Query, State};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;

use super::{
    Api, Asked, Lines, Problem,
    auth::{Bearer, Caller, Scope},
};
use crate::{model::Write, service::daemon::Daemon};

/// A blank line this often shows each side that the other is still there.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    /// Only this session's writes.
    session: Option<String>,
    /// Resumes after this `seq`.
    #[serde(default)]
    after: u64,
    /// Skips all but this many of the home's events so far, whatever their session.
    latest: Option<u64>,
    /// Stays open for new writes.
    #[serde(default)]
    follow: bool,
}

struct Reader {
    daemon: Arc<Daemon>,
    /// Checked again for each batch, since it may be revoked.
    token: String,
    wanted: Wanted,
}

pub async fn stream(
    State(daemon): Api,
    caller: Caller,
    Bearer(token): Bearer,
    wanted: Asked<Wanted>,
) -> Result<Lines<Write>, Problem> {
    let Query(mut wanted) = wanted.map_err(Problem::invalid)?;
    wanted.session = wanted.session.or_else(|| caller.session().map(str::to_owned));
    if let Some(id) = &wanted.session {
        Scope::of(&daemon, caller, id).await?;
    }
    if let Some(latest) = wanted.latest {
        wanted.after = wanted.after.max(daemon.ledger.last_seq().await?.saturating_sub(latest));
    }
    let lines = futures_util::stream::try_unfold(Reader { daemon, token, wanted }, async |mut reader| {
        Ok::<_, Problem>(reader.next().await?.map(|lines| (lines, reader)))
    });
    Ok(Lines::new(axum::body::Body::from_stream(lines)))
}

impl Reader {
    async fn next(&mut self) -> Result<Option<String>, Problem> {
        let (mut changes, heartbeat) = (self.daemon.ledger.changes(), Instant::now() + HEARTBEAT);
        while Instant::now() < heartbeat {
            // Read before the events, so that the last of them are not missed.
            let goes_on = match &self.wanted.session {
                Some(id) if self.wanted.follow => self.daemon.record(id).await?.is_open(),
                _ => self.wanted.follow,
            };
            let events = self.daemon.ledger.events(self.wanted.session.clone(), self.wanted.after).await?;
            let Some(last) = events.last() else {
                if !goes_on {
                    return Ok(None);
                }
                changes.next().await;
                continue;
            };
            self.wanted.after = last.seq;
            let (caller, mut lines) = (Caller::with(&self.daemon, &self.token).await?, String::new());
            for write in &events {
                if self.wanted.session.is_some() || caller.sees(&self.daemon, write).await? {
                    lines += &(serde_json::to_string(write).unwrap_or_default() + "\n");
                }
            }
            if !lines.is_empty() {
                return Ok(Some(lines));
            }
        }
        Ok(Some("\n".into()))
    }
}
