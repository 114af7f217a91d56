//! Sessions, and the tokens of agents and named approvers.

use std::time::SystemTime;

use super::{
    Error, Ledger,
    row::{Row, params},
    tx::Tx,
    unanswered,
};
use crate::{
    model::{Change, Reason, SessionRecord, SessionState, State, timestamp},
    sys::random,
};

/// What an agent's token reaches: the sessions that this agent opened, or one session alone.
#[derive(Clone, Debug)]
pub struct Grant {
    pub agent: String,
    pub session: Option<String>,
    /// The token's SHA-256 digest.
    pub digest: String,
}

impl Grant {
    /// What stands for a named approver in place of an agent's name, which has no colon.
    pub fn for_approver(name: &str) -> String {
        format!("approver:{name}")
    }

    pub fn approver(&self) -> Option<&str> {
        self.agent.strip_prefix("approver:")
    }
}

impl Ledger {
    pub fn save_session(&self, session: SessionRecord) -> impl Future<Output = Result<(), Error>> + use<> {
        if let Some(mirror) = self.owner.mirror.as_ref().filter(|_| session.instance == self.owner.id) {
            if session.is_open() { mirror.open(&session.id) } else { mirror.end(&session.id) }
        }
        self.transact(async move |tx| tx.save_session(&session).await)
    }

    pub async fn session(&self, id: &str) -> Result<Option<SessionRecord>, Error> {
        let id = id.to_owned();
        self.read(async move |tx| {
            Ok(tx.all("SELECT json FROM sessions WHERE id = $1", params![id]).await?.pop())
        })
        .await
    }

    /// Every open session and the latest `ended` others, oldest first.
    pub async fn sessions(&self, ended: u32) -> Result<Vec<SessionRecord>, Error> {
        let sql = "SELECT json FROM sessions WHERE state = 'open'
                   OR id IN (SELECT id FROM sessions WHERE state <> 'open' ORDER BY opened DESC LIMIT $1) ORDER BY opened";
        self.read(async move |tx| tx.all(sql, params![ended]).await).await
    }

    /// Makes a token. It is returned once and stored nowhere.
    pub async fn grant_token(&self, agent: &str, session: Option<&str>) -> Result<String, Error> {
        let kind = if agent.contains(':') { "person" } else { "agent" };
        let token = format!("wg_{kind}_{}", hex::encode(random::bytes::<24>()));
        let row =
            (digest(&token), agent.to_owned(), session.map(str::to_owned), timestamp(SystemTime::now()));
        self.transact(async move |tx| {
            tx.execute(
                "INSERT INTO tokens (digest, agent, session, created) VALUES ($1, $2, $3, $4)",
                params![row.0, row.1, row.2, row.3],
            )
        })
        .await?;
        Ok(token)
    }

    /// The look-up is by digest, so its timing says nothing of any token.
    pub async fn grant_of(&self, token: &str) -> Result<Option<Grant>, Error> {
        self.grant_by_digest(digest(token)).await
    }

    pub async fn grant_by_digest(&self, digest: String) -> Result<Option<Grant>, Error> {
        let sql = "SELECT agent, session, digest FROM tokens WHERE digest = $1";
        let grant = |row: &Row| Ok(Grant { agent: row.get(0)?, session: row.get(1)?, digest: row.get(2)? });
        self.read(async move |tx| Ok(tx.rows(sql, params![digest], grant).await?.pop())).await
    }

    /// Returns how many tokens the agent had.
    pub async fn revoke(&self, agent: String) -> Result<usize, Error> {
        let sql = "DELETE FROM tokens WHERE agent = $1 RETURNING agent";
        self.transact(async move |tx| Ok(tx.column::<String>(sql, params![agent]).await?.len())).await
    }
}

fn digest(token: &str) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, token.as_bytes()))
}

impl Tx<'_> {
    pub(super) async fn save_session(&self, session: &SessionRecord) -> Result<(), Error> {
        let sql = "INSERT INTO sessions (id, instance, state, opened, json) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (id) DO UPDATE SET state = excluded.state, json = excluded.json";
        let json = serde_json::to_string(session)?;
        self.execute(
            sql,
            params![session.id, session.instance, session.state.to_string(), session.opened, json],
        )?;
        if session.state == SessionState::Open {
            return Ok(());
        }
        // The session has ended, so nothing else will settle its open writes.
        let sql =
            "SELECT id FROM writes WHERE session = $1 AND state IN ('sending', 'held', 'approved', 'staged')
                   ORDER BY arrival";
        let reason =
            if session.state == SessionState::Closed { Reason::SessionEnded } else { Reason::GateDied };
        for id in self.column::<String>(&self.locking(sql), params![session.id]).await? {
            match self.all_or_nothing(self.end_write(&id, reason)).await {
                // Its retries must still find it, and the others must still end.
                Err(error @ Error::Row(_)) => {
                    tracing::warn!("{id} could not be ended: {error}");
                    let sql = "UPDATE writes SET unanswered = $1 WHERE id = $2 AND state = 'sending'";
                    let marked = async { self.execute(sql, params![unanswered::until(State::Sending), id]) };
                    let _ = self.all_or_nothing(marked).await;
                }
                ended => ended?,
            }
        }
        Ok(())
    }

    async fn end_write(&self, id: &str, reason: Reason) -> Result<(), Error> {
        let write = self.write(id).await?;
        let change = match write.state {
            State::Sending => Some(Change::new(State::Unknown, reason)),
            // Its request is gone with its gate, and its approval serves no other.
            _ if write.staged => Some(Change::new(State::NotSent, Reason::SessionEnded)),
            _ => write.abandoned(),
        };
        if let Some(change) = change {
            self.advance(write, change).await?;
        }
        Ok(())
    }
}
