//! Each tool as its server last listed it, so that a change is noticed after a restart too.

use std::time::SystemTime;

use super::{Error, Ledger, Tx, row::params};
use crate::model::{Change, Reason, State, Write, timestamp};

impl Ledger {
    /// Takes names with definitions, and gives the names of those that have changed. Their approvals lapse.
    pub async fn note_tools(&self, server: &str, tools: Vec<(String, String)>) -> Result<Vec<String>, Error> {
        let id =
            |name: &str| blake3::hash(serde_json::json!([server, name]).to_string().as_bytes()).to_string();
        let tools: Vec<_> =
            tools.into_iter().map(|(name, definition)| (id(&name), name, definition)).collect();
        // Usually none is new, so nothing is written.
        let new = self.read(async move |tx| {
            let known: Vec<_> = tools.iter().map(|(id, ..)| tx.definition(id)).collect();
            let mut new = Vec::new();
            for (tool, known) in tools.into_iter().zip(known) {
                new.extend((known.await?.last() != Some(&tool.2)).then_some(tool));
            }
            new.sort();
            Ok(new)
        });
        let new = new.await?;
        if new.is_empty() {
            return Ok(Vec::new());
        }
        self.transact(async move |tx| {
            let mut changed = Vec::new();
            for (id, name, definition) in &new {
                if let Some(old) = tx.definition(id).await?.pop().filter(|old| old != definition) {
                    tx.lapse(name, &old).await?;
                    changed.push(name.clone());
                }
                let sql = "INSERT INTO tools (id, definition) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET definition = $2";
                tx.execute(sql, params![id, definition])?;
            }
            Ok(changed)
        })
        .await
    }
}

impl<'a> Tx<'a> {
    fn definition(&self, id: &str) -> impl Future<Output = Result<Vec<String>, Error>> + use<'a> {
        self.column(&self.locking("SELECT definition FROM tools WHERE id = $1"), params![id])
    }

    /// Ends the holds and approvals of the calls that were made of the tool as it was, or may have been.
    async fn lapse(&self, tool: &str, old: &str) -> Result<(), Error> {
        let sql = "SELECT json FROM writes WHERE expires > $1 AND state IN ('held', 'approved')
                   AND id IN (SELECT write_id FROM calls WHERE until IS NULL)";
        for write in self.all::<Write>(&self.locking(sql), params![timestamp(SystemTime::now())]).await? {
            if write
                .call
                .as_ref()
                .is_some_and(|it| it.tool == tool && it.definition.as_ref().is_none_or(|its| its == old))
            {
                self.advance(write, Change::new(State::Expired, Reason::ToolChanged)).await?;
            }
        }
        Ok(())
    }
}
