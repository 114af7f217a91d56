//! What the MCP adapter needs from the ledger, apart from deciding a call.

use super::Gate;
use crate::{ledger, model::Write};

impl Gate {
    /// Records the definitions of a server's tools, and gives the names of those that have changed.
    pub async fn note_tools(
        &self,
        server: &str,
        tools: Vec<(String, String)>,
    ) -> Result<Vec<String>, ledger::Error> {
        self.ledger.note_tools(server, tools).await
    }

    /// The sealed result that a replayed call is to get, if it was kept.
    pub async fn result_for(&self, replayed: &Write) -> Option<String> {
        self.ledger.result_of(replayed.duplicate_of.as_ref()?).await.ok()?
    }
}
