//! Classifies, describes and decides a request. It is pure: no I/O and no clock.

pub mod advice;
mod answer;
mod builtin;
mod credential;
mod decide;
mod file;
mod glob;
mod index;
pub mod judge;
mod link;
mod lint;
mod matcher;
mod names;
mod path;
mod permit;
mod presets;
mod protected;
mod readings;
mod request;
mod rules;
mod signs;
mod sql;
mod text;
mod tool;
mod values;
pub mod vocabulary;

use std::{collections::BTreeMap, sync::Arc};

use self::matcher::{Match, Matcher};
pub use self::{
    answer::AnswerRule,
    builtin::{is_browser_host, is_report, is_vendor_host},
    credential::{ClientCertRule, CredentialRule, Origin},
    decide::Decision,
    link::Link,
    permit::{Arguments, Permitted},
    presets::PRESETS,
    request::Request,
    rules::Rules,
    signs::is_named_as_background,
    text::{Error, Text},
    tool::ToolCall,
};
#[cfg(fuzzing)]
pub use self::{
    matcher::Match as PathMatch, path::PathPattern, readings::Readings, sql::only_reads as sql_only_reads,
};
use crate::{body::decode::Schemas, model::HostPattern, protocol::SocketKind};

/// One policy file, checked and compiled.
#[derive(Default)]
pub struct Policy {
    /// The file names of the policy and of its calibration.
    files: Vec<String>,
    judge: Option<judge::Config>,
    /// The text of the calibration file that `[judge]` names. The caller loads it along with the policy.
    pub calibration: Option<String>,
    /// The names of the presets that it uses.
    presets: Vec<String>,
    /// The files that `protobuf` names, and what the caller loads from them.
    pub protobuf: Vec<String>,
    pub schemas: Schemas,
    /// Its text, with that of each preset that it uses.
    text: String,
    allowed_hosts: Option<Vec<HostPattern>>,
    noise_hosts: Vec<HostPattern>,
    local_network_access: Vec<HostPattern>,
    secret_fields: Vec<String>,
    /// The values of the variables that the policy names.
    secrets: BTreeMap<String, String>,
    rules: Vec<Rule>,
    permits: Vec<permit::Permit>,
    pub credentials: Vec<Arc<CredentialRule>>,
    pub client_certs: Vec<ClientCertRule>,
    pub hold_cookies: Vec<HostPattern>,
    index: index::Index,
}

struct Rule {
    section: Section,
    /// Where it stands, as `FILE:LINE`.
    label: Arc<str>,
    is_of_a_preset: bool,
    matcher: Matcher,
    /// Only a `sockets` rule has this.
    socket: Option<SocketKind>,
    /// The `values` of a `signatures` rule, or the `names` of a `vary` rule.
    values: Vec<String>,
    /// False on a `writes` rule for a tool whose repeated calls must each run.
    replays: bool,
    /// True on a `writes` rule for a tool whose failed call may be made again at once.
    retries_errors: bool,
    /// True in the preset `analytics`, whose reads go to no site of the user's.
    is_open_to_agents: bool,
    /// Only an `answers` rule has this.
    answer: Option<AnswerRule>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    SignIn,
    Writes,
    Reads,
    Noise,
    Sockets,
    Signatures,
    Deny,
    Ask,
    Allow,
    Protected,
    Vary,
    Answers,
}

impl Section {
    const ALL: [Self; 12] = [
        Self::SignIn,
        Self::Writes,
        Self::Reads,
        Self::Noise,
        Self::Sockets,
        Self::Signatures,
        Self::Deny,
        Self::Ask,
        Self::Allow,
        Self::Protected,
        Self::Vary,
        Self::Answers,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::SignIn => "sign_in",
            Self::Writes => "writes",
            Self::Reads => "reads",
            Self::Noise => "noise",
            Self::Sockets => "sockets",
            Self::Signatures => "signatures",
            Self::Deny => "deny",
            Self::Ask => "ask",
            Self::Allow => "allow",
            Self::Protected => "protected",
            Self::Vary => "vary",
            Self::Answers => "answers",
        }
    }

    /// Whether its rules can let something pass that would not pass without them.
    fn loosens(self) -> bool {
        matches!(self, Self::SignIn | Self::Reads | Self::Sockets | Self::Allow | Self::Vary)
    }
}

impl Policy {
    fn section(&self, section: Section) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.section == section)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.text, &self.calibration) == (&other.text, &other.calibration)
            && self.schemas.to_sets() == other.schemas.to_sets()
    }

    pub fn judge(&self) -> Option<&judge::Config> {
        self.judge.as_ref()
    }

    pub fn secrets(&self) -> &BTreeMap<String, String> {
        &self.secrets
    }

    /// The `FILE:LINE` of each rule that can let something pass which would not pass without it.
    pub fn loosening_rules(&self) -> Vec<&str> {
        self.loosening(|_| true)
    }

    /// The loosening rules that an agent may not use.
    pub fn rules_for_approvers(&self) -> Vec<&str> {
        self.loosening(|rule| !rule.is_open_to_agents)
    }

    fn loosening(&self, counts: impl Fn(&Rule) -> bool) -> Vec<&str> {
        let link_local = self.allowed_hosts.iter().flatten().any(HostPattern::is_link_local);
        let rules = Section::ALL
            .into_iter()
            .filter(|section| section.loosens())
            .flat_map(|section| self.section(section))
            .filter(|rule| counts(rule))
            .map(|rule| &*rule.label);
        rules.chain(link_local.then_some("the link-local address in allowed_hosts")).collect()
    }
}
