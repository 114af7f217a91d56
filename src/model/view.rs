//! A session as its clients see it.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Holder, Mode, Proposal, SessionState, Write};

/// What this release can do, for a client that needs one of them.
pub const CAPABILITIES: &[&str] = &[
    "off",
    "record",
    "auto",
    "ask",
    "rehearse",
    "commit",
    "receipts",
    "console",
    "watcher",
    "attach",
    "person",
    "marks",
    "events",
    "jail",
    "mcp",
    "hooks",
    "fleet",
    "metrics",
    "learn",
    "simulate",
    "stage",
    "scopes",
    "page_notice",
    "credentials",
    "search",
    "pictures",
];

/// A session that has just opened.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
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

/// A session.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct View {
    pub id: String,
    pub mode: Mode,
    pub holder: Holder,
    /// When a person's turn ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub turn_ends: Option<String>,
    pub state: SessionState,
    #[schemars(extend("format" = "date-time"))]
    pub opened: String,
    /// An agent's name, or `approver`.
    pub opened_by: String,
    /// The session's own proxy URL.
    pub proxy: String,
    /// The proxy URL of each worker that has begun a scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worker_proxies: Vec<String>,
    /// The path of the CA's certificate.
    pub ca: PathBuf,
    /// For a browser launched by hand.
    pub chrome_args: Vec<String>,
    pub cdp_url: Option<String>,
    /// Firefox has this in place of `cdp_url`.
    pub bidi_url: Option<String>,
    /// Of the browser that the gate started, while it runs.
    pub browser_pid: Option<u32>,
    pub proxy_env: bool,
    /// Of the process whose namespaces are the session's jail.
    pub jail_pid: Option<u32>,
    /// How many browsers are watched.
    pub watchers: usize,
    pub task: Option<String>,
    /// The variables that no operation may inherit.
    #[serde(default)]
    pub withheld: Vec<String>,
    /// For each credential, the variable and the placeholder that an operation gets in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub placeholders: BTreeMap<String, String>,
    pub capabilities: Vec<String>,
    /// The rules that the gate has drafted, in a session that learns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<Proposal>,
    /// Whether its writes get made-up answers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulate: bool,
    /// Whether they are also kept, to be sent as one job.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stage: bool,
    /// Of documents that the job read and then wrote, and that have changed on the site.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub job_warnings: Vec<String>,
}
