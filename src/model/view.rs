//! A session as its clients see it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Holder, Mode, SessionState, Write};

/// What this release can do, for a client that needs one of them.
pub const CAPABILITIES: &[&str] = &[
    "off", "record", "auto", "ask", "rehearse", "commit", "receipts", "console", "watcher", "attach",
    "person", "marks", "events", "jail", "mcp", "hooks", "fleet", "metrics",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Opened {
    #[serde(flatten)]
    pub session: View,
    /// An agent's token for this session alone.
    pub token: String,
    /// What the opener should know, such as that the floor applies.
    pub notices: Vec<String>,
    /// What the first page has written.
    pub writes: Vec<Write>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    pub id: String,
    pub mode: Mode,
    pub holder: Holder,
    pub state: SessionState,
    pub opened: String,
    pub opened_by: String,
    pub proxy: String,
    pub ca: PathBuf,
    pub chrome_args: Vec<String>,
    pub cdp_url: Option<String>,
    /// Firefox has this in place of `cdp_url`.
    pub bidi_url: Option<String>,
    /// Of the browser that the gate started, while it runs.
    pub browser_pid: Option<u32>,
    pub proxy_env: bool,
    /// Of the process whose namespaces are the session's jail.
    pub jail_pid: Option<u32>,
    pub watchers: usize,
    pub task: Option<String>,
    /// The variables that no operation may inherit.
    #[serde(default)]
    pub withheld: Vec<String>,
    pub capabilities: Vec<String>,
}
