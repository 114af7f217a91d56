//! An MCP server that drives a browser. The gate decides what the browser sends, and tells the agent in the
//! result of its own call.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{
    advice::needs_a_notice,
    daemon::{Daemon, wire::Collect},
    mcp_tools::answer::{self, Answer},
};
use crate::{
    browser::ungated,
    gate::Gate,
    mcp::Notices,
    policy::{Policy, Text},
};

/// A policy under which every tool call is a read: a click changes nothing until its page sends a request,
/// and the proxy decides that. Stricter rules, such as `deny`, still apply to the calls.
pub fn calls_as_reads() -> Policy {
    let text = Text::new("--browser", "[[reads]]\ntool = \"*\"\n");
    Policy::compile(&text, &|_| None).expect("it is a valid policy")
}

pub struct BrowserNotices {
    daemon: Arc<Daemon>,
    gate: Arc<Gate>,
    /// The last event that the agent was told of. It stays locked while a notice is built, so that concurrent
    /// calls don't report the same write.
    told: tokio::sync::Mutex<u64>,
    /// Set once the server has started a browser outside the gate.
    ungated: Arc<std::sync::OnceLock<&'static str>>,
}

impl BrowserNotices {
    pub fn new(daemon: Arc<Daemon>, gate: Arc<Gate>) -> Self {
        let notices = Self { daemon, gate: gate.clone(), told: 0.into(), ungated: Arc::default() };
        let (found, ended) = (notices.ungated.clone(), gate.session.ended.clone());
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            let note = ungated::notice(std::process::id()).await;
            gate.session.note_gap(found.get_or_init(|| note));
        }));
        notices
    }

    async fn since_last(&self) -> Option<(String, Value)> {
        let (id, mut told) = (&self.gate.session.id, self.told.lock().await);
        let mut warnings = Vec::from_iter(self.ungated.get().copied());
        warnings.extend(self.gate.session.lost.is_cancelled().then_some("the gate was lost"));
        let request = Collect { after: Some(*told), settle: true, ..Collect::default() };
        let mut writes = Vec::new();
        match self.daemon.collect(id, request).await {
            Ok(news) => {
                news.writes.for_each(|write| writes.extend(needs_a_notice(&write).then_some(write)));
                *told = news.seq;
            }
            Err(_) => warnings.push("the gate can't read its record, so it is not known what was sent"),
        }
        let Answer { words, data } = answer::notice(id, &writes, &warnings);
        (!writes.is_empty() || !warnings.is_empty()).then_some((words, data))
    }
}

impl Notices for BrowserNotices {
    fn next(&self) -> BoxFuture<'_, Option<(String, Value)>> {
        Box::pin(self.since_last())
    }
}
