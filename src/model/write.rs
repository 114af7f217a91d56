use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Description, Identity, Judgement, MadeUpId, Masked, Need, Planned, Reason, State, timestamp};

/// One write, with its secrets masked, as the ledger holds it and reports show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Write {
    /// The ledger's number for the latest change of state; 0 if the ledger could not take it.
    pub seq: u64,
    pub id: String,
    pub session: String,
    /// When it reached the gate.
    #[schemars(extend("format" = "date-time"))]
    pub time: String,
    pub kind: Kind,
    pub channel: Channel,
    pub state: State,
    pub reason: Reason,
    /// The rule that decided it, as `FILE:LINE`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The cause of a failure, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The origin's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Of a resolved write: whether it took effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<bool>,
    /// Until when it may be approved, or its approval be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub expires: Option<String>,
    /// The last approver to decide it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    /// If it was approved or denied with others by one answer, an id that they share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bulk: Option<String>,
    /// Who opened its session: an agent's name, or `approver`.
    #[serde(default)]
    pub by: String,
    /// A digest of the policies under which it was decided.
    #[serde(default)]
    pub policy: String,
    #[serde(default)]
    pub mark: Option<String>,
    /// The scope that it was made in, if it came by a worker's port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Whether its answer is shown as a page. If it is not sent, that is the gate's own, with status 200.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub navigation: bool,
    #[serde(flatten)]
    #[schemars(with = "Description")]
    pub request: Masked<Description>,
    /// Absent from a write that was recorded in ledger format 2 or earlier, or has been pruned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// Who was signed in. Absent where the gate can't tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<User>,
    #[serde(default)]
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<Hint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Planned>,
    /// An earlier write that was the same, and was blocked, abandoned or unknown, or is replayed.
    #[serde(default, rename = "twin_of", skip_serializing_if = "Option::is_none")]
    pub duplicate_of: Option<String>,
    /// The first try, if this is a client's retry of a write that was refused, or whose answer it missed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    /// Of a tool call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// In mode auto.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<Judgement>,
    /// Whether it was blocked, and its client was told that it had succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// Whether its client was told that it had succeeded, and it was kept to be sent with its job.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub staged: bool,
    /// The ids in its made-up answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made_up: Vec<MadeUpId>,
    /// The made-up ids that it held when it arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Need>,
}

/// Who was signed in when a write was made. A commit point holds for that user alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub known_by: UserEvidence,
    /// The user's name, the credential's header, or the profile's folder.
    pub name: String,
    /// A keyed digest, which is equal for the same user.
    pub digest: String,
}

/// What shows who is signed in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UserEvidence {
    SignIn,
    Credential,
    Profile,
}

impl std::fmt::Display for User {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.known_by {
            UserEvidence::SignIn => write!(f, "{}, by the sign-in", self.name),
            UserEvidence::Credential => write!(f, "the credential in {}", self.name),
            UserEvidence::Profile => write!(f, "the profile {}", self.name),
        }
    }
}

/// Who called which tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub tool: String,
    pub caller: String,
    /// The caller's own session, which may span many of the gate's.
    pub session: Option<String>,
    /// Only for the record: a retry has a new one.
    pub request_id: Option<String>,
    /// What the server says of the tool. Such a call is never replayed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only_hint: bool,
    /// A digest of the tool's description and schemas, as the server listed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

impl Write {
    /// Whether this is part of what the user set out to do. A refused socket or tunnel is not.
    pub fn is_work(&self) -> bool {
        self.kind == Kind::Work && self.channel.carries_an_action()
    }

    /// The hash that it shares with anything that may be its retry, if its body was read whole.
    pub(crate) fn repeat_hash(&self) -> Option<&String> {
        self.identity.as_ref()?.repeat.as_ref()
    }

    pub fn stops_a_run(&self) -> bool {
        self.is_work() && self.state.stops_a_run()
    }

    /// Its reason in words, with the cause if there is one.
    pub fn why(&self) -> String {
        self.reason.explain_with(self.detail.as_deref().or(self.rule.as_deref()))
    }

    /// Whether an approver may still approve or deny it.
    pub fn is_pending(&self) -> bool {
        let in_time =
            self.expires.as_ref().is_some_and(|expires| *expires > timestamp(std::time::SystemTime::now()));
        in_time && matches!(self.state, State::Held | State::Abandoned | State::Staged)
    }

    /// Whether it is between its arrival and its outcome.
    pub fn is_under_way(&self) -> bool {
        matches!(
            (self.state, self.reason),
            (State::Held | State::Sending, _) | (State::Approved, Reason::Approved)
        )
    }

    /// Where the write stands now.
    pub fn standing(&self) -> Change {
        let Self { state, reason, status, applied, .. } = *self;
        Change {
            state,
            reason,
            status,
            applied,
            detail: self.detail.clone(),
            expires: self.expires.clone(),
            approver: self.approver.clone(),
        }
    }

    pub fn apply(&mut self, change: Change) {
        Change {
            state: self.state,
            reason: self.reason,
            detail: self.detail,
            status: self.status,
            applied: self.applied,
            expires: self.expires,
            approver: self.approver,
        } = change;
    }
}

/// The part of a write that an event changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub state: State,
    pub reason: Reason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
}

impl Change {
    pub fn new(state: State, reason: Reason) -> Self {
        Self { state, reason, detail: None, status: None, applied: None, expires: None, approver: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Work,
    SignIn,
    Noise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Http,
    /// An upgrade.
    Socket,
    /// One message on a WebSocket.
    Message,
    /// Bytes that are not HTTP.
    Tunnel,
    Webtransport,
    /// A call of a tool.
    Tool,
}

impl Channel {
    /// Whether it does something itself, and does not only open a connection.
    pub fn carries_an_action(self) -> bool {
        matches!(self, Self::Http | Self::Message | Self::Tool)
    }
}

/// Who in the browser sent a write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    #[serde(rename = "type")]
    pub kind: SourceType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The accessible name of the control whose use caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<String>,
    /// Absent where no watcher can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
}

/// What happened in a page just before it sent a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A click, a drop, a choice, a shortcut, or a form's submission.
    Gesture,
    /// Text was entered.
    Typing,
    /// The page had just loaded, and had not been used.
    Load,
    /// None of those.
    Idle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceType {
    Page,
    Frame,
    Worker,
    SharedWorker,
    ServiceWorker,
    Browser,
    /// The driver's own HTTP client, such as Playwright's `request`.
    Driver,
    #[default]
    Unknown,
}

/// A rule that the user may want, for a blocked request that looks harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hint {
    pub why: String,
    /// TOML, ready to paste into a policy.
    pub rule: String,
}
