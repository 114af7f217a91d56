//! What the control API takes and gives.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    browser::watcher::Watch,
    credentials::Loaded,
    model::{Holder, Mode, OperationEnd, RuleAnswer, State, View, Write},
    policy,
    report::{Report, WriteList},
    service::control::Problem,
};

/// Who opened a session, if no agent did.
pub const APPROVER: &str = "approver";
pub const MAX_MARK_LENGTH: usize = 200;
const TURN_SECONDS: u32 = 600;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Open {
    pub mode: Mode,
    pub policy: Option<policy::Text>,
    /// The values of the variables that the policy names. The gate never reads its own for a caller.
    pub secrets: BTreeMap<String, String>,
    /// The real values for the policy's `credentials` and `client_certs`. Takes an approver.
    #[serde(skip_serializing_if = "Loaded::is_empty")]
    pub credentials: Loaded,
    /// The text of the file that the policy's `[judge]` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<String>,
    /// A descriptor set, in base64, for each file that the policy's `protobuf` names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protobuf: Vec<String>,
    /// What the client sets out to do, for the judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The proxy's port; 0 picks a free one.
    pub port: u16,
    pub no_browser: bool,
    pub headless: bool,
    /// The first page.
    pub url: Option<String>,
    /// A folder on the gate's host. The browser gets a copy of it.
    pub profile: Option<PathBuf>,
    /// Works on `profile` itself, not on a copy.
    pub keep_profile: bool,
    /// Starts with a person's turn.
    pub person: bool,
    pub watch: Watch,
    pub browser_args: Vec<String>,
    /// Operations get the usual proxy and CA variables.
    pub proxy_env: bool,
    /// On Linux, the browser and the operations have no way out but the gate. Implies `proxy_env`.
    pub jail: bool,
    /// Seconds for which a write waits for a person; 120 if absent, or 3600 with `stage`. 0 means that nobody is there.
    pub ask_timeout: Option<u32>,
    /// A plan: its writes of the work may each be sent once without asking. Takes an approver and mode ask.
    pub commit: Option<Arc<Report>>,
    /// Proposes rules for requests that look harmless. Each waits up to `ask_timeout` for the answer. Takes an approver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learn: Option<Learn>,
    /// In a rehearsal, a blocked write gets a made-up success.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub simulate: bool,
    /// In mode ask, a write gets a made-up success and is kept. The gate sends all once they are approved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stage: bool,
    /// The page shows a notice of each write that is not sent, where an agent reads it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub page_notice: bool,
    /// The console shows a picture of the page while a write waits. It is not masked, and is kept in memory alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pictures: bool,
    /// The file on the gate's host to which the console adds rules. An agent's is ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_file: Option<PathBuf>,
    /// A process of this host. The session ends with it, and not with its browser.
    pub owner_pid: Option<u32>,
    /// Where the proxy listens, in place of `port` on loopback. Only the gate's own process sets it.
    #[serde(skip)]
    pub listen: Option<SocketAddr>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Learn {
    /// What is learnt is added to this policy, which applies beside `policy`. The gate writes no file.
    pub file: policy::Text,
    /// Accepts the rules that the gate is confident of, and proposes no others.
    #[serde(default)]
    pub accept_likely: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerProposal {
    /// The proposal's.
    pub number: usize,
    pub answer: RuleAnswer,
}

/// Asks for a session's job.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewJob {
    /// Says that the work has ended: later writes are refused, and the time to decide starts.
    pub end: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StagedJob {
    /// Those that nobody has decided, in the order in which they would be sent.
    pub writes: Vec<Write>,
    /// Of documents that the job read and then wrote, and that have changed on the site.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attach {
    /// The browser's DevTools endpoint: ws:// or http://, on loopback.
    pub cdp: String,
    /// One of the session's `worker_proxies`, if the browser uses that and not the session's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<String>,
}

/// Ends a worker's scope, and begins its next.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BeginScope {
    /// Any name for a client that runs one test at a time. It gets a proxy port at its first scope, and keeps it.
    #[schemars(length(max = MAX_MARK_LENGTH))]
    pub worker: String,
    /// The mark of the scope's writes, such as the test's name.
    #[serde(default)]
    #[schemars(length(max = MAX_MARK_LENGTH))]
    pub name: Option<String>,
    /// In a rehearsal, the scope's blocked writes get a made-up success.
    #[serde(default)]
    pub simulate: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ScopeBegun {
    /// The `scope` of its writes.
    pub id: String,
    /// The worker's proxy URL.
    pub proxy: String,
    /// All of its writes come after this sequence number.
    pub seq: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Turn")]
pub struct HandOver {
    pub holder: Holder,
    /// When a person's turn expires.
    #[schemars(extend("default" = TURN_SECONDS))]
    pub seconds: Option<u32>,
}

impl HandOver {
    /// How long a person's turn lasts if nobody ends it.
    pub fn seconds(&self) -> u32 {
        self.seconds.unwrap_or(TURN_SECONDS)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Turned")]
pub struct HandedOver {
    pub session: View,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub agent: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub token: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mark {
    /// Null clears it.
    #[schemars(length(max = MAX_MARK_LENGTH))]
    pub mark: Option<String>,
}

/// Asks for the writes that have changed.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Collect {
    /// A sequence number. Without it, the gate goes on from the last call that had none.
    pub after: Option<u64>,
    /// First lets the writes that are on their way arrive.
    pub settle: bool,
    /// How long to wait if there is nothing new.
    pub wait_ms: u64,
    /// Only this scope's writes. Without `after`, all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Collected {
    #[schemars(with = "Vec<crate::model::Write>")]
    #[serde(
        serialize_with = "WriteList::serialize_unparsed",
        deserialize_with = "WriteList::deserialize_unparsed"
    )]
    pub writes: WriteList,
    /// The next call's `after`.
    pub seq: u64,
    pub session: View,
}

/// What only the session's driver knows, for its report. A session's own token may give none of it.
#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Close {
    pub not_run: Vec<String>,
    pub failures: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationEnd>,
    /// Notes for the coverage, which they make incomplete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<String>,
    /// Skips the wait for late writes.
    pub hurry: bool,
    /// Seconds for which the driver has waited for answers already. They count towards the gate's 20.
    #[serde(skip_serializing_if = "is_zero")]
    pub waited: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ids {
    /// Of writes.
    pub ids: Vec<String>,
    /// Nothing is done to a write that is no longer in this state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Decided {
    /// One for each write, in the order in which they were decided.
    pub results: Vec<Decision>,
}

/// It has either `write` or `error`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<Write>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    /// Whether the write took effect.
    pub applied: bool,
    /// Changes the outcome of a write that is resolved already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub correct: bool,
}
