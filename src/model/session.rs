use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DoubtfulRead, Holder, Mode, Outcome, Proposal, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    #[default]
    Open,
    Closed,
    WriteGateLost,
}

/// A process, told apart from any later one that gets its number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub boot: String,
    pub started: u64,
}

/// All that the ledger keeps of a session, beside its writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRecord {
    pub id: String,
    /// The gate process that owns it.
    pub instance: String,
    pub mode: Mode,
    pub holder: Holder,
    pub state: SessionState,
    pub opened: String,
    pub opened_by: String,
    /// What its client set out to do, masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The origin of its first page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// When a person's turn ends by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_ends: Option<String>,
    /// Where the console adds rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_file: Option<std::path::PathBuf>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pictures: bool,
    /// By variable.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub placeholders: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stray_placeholders: Vec<StrayPlaceholder>,
    /// The variables that no operation may inherit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    pub proxy: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worker_proxies: Vec<String>,
    pub proxy_env: bool,
    pub jail_pid: Option<u32>,
    pub chrome_args: Vec<String>,
    pub cdp_url: Option<String>,
    pub bidi_url: Option<String>,
    pub browser_pid: Option<u32>,
    pub watchers: usize,
    /// What to end and remove if the gate dies.
    pub browser: Option<Process>,
    pub scratch: Option<std::path::PathBuf>,
    /// What the report can't vouch for.
    pub gaps: Vec<String>,
    /// The hashes of persisted queries that were asked for their text, and have not given it.
    pub unread_queries: BTreeSet<String>,
    /// The commit points, if it has a plan, and those that were used before it opened.
    pub plan: Option<Arc<[Write]>>,
    pub used_points: BTreeSet<String>,
    /// The points that the runs before its plan had used.
    pub spent_points: Arc<[Write]>,
    /// How many blocked writes were left out, and how many of those were work.
    pub dropped: u64,
    pub dropped_work: u64,
    pub refused_reads: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubtful_reads: Vec<DoubtfulRead>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<Proposal>,
    /// The presets that it opened with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub presets: Vec<String>,
    /// Whether its writes get made-up answers, and whether they are kept to be sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub simulate: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stage: bool,
    /// How many reads the gate answered itself, since they held a made-up id.
    pub made_up_reads: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub job_warnings: Vec<String>,
    /// The real id for each made-up one that the rest of a stopped job held.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub real_ids: BTreeMap<String, String>,
    /// What went wrong, apart from writes that were not sent.
    pub trouble: Vec<(Outcome, String)>,
    pub not_run: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationEnd>,
}

/// A credential's placeholder, where no rule swaps it. It was left as it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StrayPlaceholder {
    /// The credential's variable.
    pub env: String,
    pub method: String,
    /// Without its query.
    pub url: String,
    pub count: u64,
}

/// How one operation of a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperationEnd {
    pub name: String,
    /// As a shell gives it: 128 plus the signal, if one ended it. Null if it could not start, or the gate stopped it.
    pub exit_code: Option<u8>,
}

impl SessionRecord {
    pub fn is_open(&self) -> bool {
        self.state == SessionState::Open
    }
}
