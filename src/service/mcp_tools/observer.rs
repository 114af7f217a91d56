//! Finds the session at each call, since it may open after the server starts, and reads from it.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::answer::{self, Answer, MAX_WRITES};
use crate::{
    model::{SessionState, View, Write},
    service::{
        control::Client,
        daemon::wire::{Collect, Collected},
        discovery,
        failure::Failure,
    },
};

const POLL: Duration = Duration::from_millis(200);

pub struct Observer {
    named: Option<String>,
    /// The session of the last call, where none is named.
    followed: Mutex<Option<String>>,
    /// For each session, the last event that was reported. It stays locked for a whole call, so that
    /// concurrent calls don't report the same write.
    cursors: tokio::sync::Mutex<HashMap<String, u64>>,
}

impl Observer {
    pub fn of(named: Option<String>) -> Self {
        Self { named, followed: Mutex::default(), cursors: tokio::sync::Mutex::default() }
    }

    pub async fn news(&self) -> Result<Answer, Failure> {
        let id = self.session().await?;
        let mut cursors = self.cursors.lock().await;
        let cursor = cursors.entry(id.clone()).or_default();
        let request = Collect { after: Some(*cursor), settle: true, ..Collect::default() };
        let Collected { writes, session, .. } = discovery::of_session(&id)
            .await?
            .post(&discovery::route("sessions", &id, "collect"), &request)
            .await?;

        // A write that the ledger failed to store has `seq` 0 and is returned by every call, so it is sorted
        // last.
        let mut writes = writes.to_vec();
        writes.sort_by_key(|write| (write.seq == 0, write.seq));
        let overflow = writes.iter().enumerate().filter(|(_, write)| answer::matters(write)).nth(MAX_WRITES);
        let (told, rest) = writes.split_at(overflow.map_or(writes.len(), |(at, _)| at));
        *cursor = told.iter().map(|write| write.seq).fold(*cursor, u64::max);
        Ok(answer::news(&session, told, rest.iter().filter(|write| answer::matters(write)).count()))
    }

    pub async fn wait(&self, id: &str, patience: Duration) -> Result<Answer, Failure> {
        let (session, deadline) = (self.session().await?, Instant::now() + patience);
        let (mut client, route) =
            (discovery::of_session(&session).await?, discovery::route("writes", id, ""));
        loop {
            let write: Write = match client.get(&route).await {
                // The gate has gone, and the ledger knows how it ended.
                Err(problem) if problem.code == Client::UNREACHABLE => {
                    client = discovery::of_session(&session).await?;
                    client.get(&route).await?
                }
                found => found?,
            };
            if write.session != session {
                return Err(Failure::failed(format!("that write does not belong to session {session}")));
            }
            if !(write.is_under_way() || write.is_pending()) || Instant::now() >= deadline {
                return Ok(answer::one(&write));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn report(&self) -> Result<Answer, Failure> {
        let id = self.session().await?;
        Ok(answer::report(
            &discovery::of_session(&id).await?.get(&discovery::route("sessions", &id, "report")).await?,
        ))
    }

    /// A session that was found is kept while it is open, and after that until another opens.
    async fn session(&self) -> Result<String, Failure> {
        if let Some(id) = &self.named {
            return Ok(id.clone());
        }
        let mut open: Vec<View> = discovery::any().await?.get("/v1/sessions").await?;
        open.retain(|session| session.state == SessionState::Open);
        let mut followed = self.followed.lock();
        match (&open[..], followed.as_ref()) {
            (_, Some(id)) if open.is_empty() || open.iter().any(|session| session.id == *id) => {
                Ok(id.clone())
            }
            ([only], _) => Ok(followed.insert(only.id.clone()).clone()),
            ([], _) => Err(Failure::failed(
                "No session is open. If the browser has not started yet, open a page and call again. If it \
                 has, it may not be behind the gate: tell the user before you change anything.",
            )),
            (several, _) => {
                let choices: Vec<_> = several
                    .iter()
                    .map(|View { id, mode, opened, .. }| format!("--session {id} ({mode}, opened {opened})"))
                    .collect();
                Err(Failure::failed(format!(
                    "Several sessions are open. Ask the user to start `writegate mcp-tools` with one of:\n{}",
                    choices.join("\n")
                )))
            }
        }
    }
}
