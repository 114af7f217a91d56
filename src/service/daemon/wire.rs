//! What the control API takes and gives.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    browser::watcher::Watch,
    model::{Holder, Mode, View},
    policy,
    report::{Report, WriteList},
};

/// Who opened a session, if no agent did.
pub const APPROVER: &str = "approver";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Open {
    pub mode: Mode,
    pub policy: Option<policy::Text>,
    /// The values of the variables that the policy names. The gate never reads its own for a caller.
    pub secrets: BTreeMap<String, String>,
    /// The text of the file that the policy's `[judge]` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<String>,
    /// What the client sets out to do, for the judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    pub port: u16,
    pub no_browser: bool,
    pub headless: bool,
    pub url: Option<String>,
    pub profile: Option<PathBuf>,
    /// Works on `profile` itself, not on a copy.
    pub keep_profile: bool,
    /// Starts with a person's turn.
    pub person: bool,
    pub watch: Watch,
    pub browser_args: Vec<String>,
    pub proxy_env: bool,
    /// Runs the browser and the operations where the gate is the only way out. Implies `proxy_env`.
    pub jail: bool,
    /// Seconds for which a write waits for a person; 120 if absent. 0 means that nobody is there.
    pub ask_timeout: Option<u32>,
    /// A report, whose writes of the work may each be sent once without asking.
    pub commit: Option<Arc<Report>>,
    /// A process of this host. The session ends with it, and not with its browser.
    pub owner_pid: Option<u32>,
    /// Where the proxy listens, in place of `port` on loopback. Only the gate's own process sets it.
    #[serde(skip)]
    pub listen: Option<SocketAddr>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attach {
    pub cdp: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HandOver {
    pub holder: Holder,
    pub seconds: Option<u32>,
}

impl HandOver {
    /// How long a person's turn lasts if nobody ends it.
    pub fn seconds(&self) -> u32 {
        self.seconds.unwrap_or(600)
    }
}

#[derive(Serialize, Deserialize)]
pub struct HandedOver {
    pub session: View,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub agent: String,
}

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub token: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mark {
    pub mark: Option<String>,
}

/// Asks for the writes that have changed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Collect {
    /// A sequence number. Without it, the gate goes on from the last call that had none.
    pub after: Option<u64>,
    /// First lets the writes that are on their way arrive.
    pub settle: bool,
    /// How long to wait if there is nothing new.
    pub wait_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Collected {
    pub writes: WriteList,
    pub seq: u64,
    pub session: View,
}

/// What only the driver of a session knows, for its report.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Close {
    pub not_run: Vec<String>,
    pub failures: Vec<String>,
    /// Skips the wait for late writes.
    pub hurry: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    pub applied: bool,
}
