//! What a session did, and what it can't vouch for. A report of any size takes little memory.

mod builder;
mod gaps;
mod job;
mod list;
mod summary;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{builder::ReportBuilder, gaps::unreachable, list::WriteList};
use crate::model::{Commit, DoubtfulRead, Job, Mode, OperationEnd, Outcome, Proposal, StrayPlaceholder};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(extend("const" = Report::VERSION))]
    pub version: u32,
    pub session: String,
    pub mode: Mode,
    pub outcome: Outcome,
    pub summary: String,
    /// The report is complete up to this sequence number, unless `coverage` says otherwise.
    #[serde(default)]
    pub seq: u64,
    /// Each write once, in its last state, in order of arrival.
    #[schemars(with = "Vec<crate::model::Write>")]
    pub writes: WriteList,
    #[serde(default)]
    pub not_run: Vec<String>,
    /// Of `writegate run`: those that were started, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationEnd>,
    /// How many reads were refused, by host. They stop nothing.
    #[serde(default)]
    pub refused_reads: std::collections::BTreeMap<String, u64>,
    /// GETs that were sent as reads, and may be links that write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubtful_reads: Vec<DoubtfulRead>,
    /// Placeholders of credentials that turned up where no rule swaps them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stray_placeholders: Vec<StrayPlaceholder>,
    /// The presets of the apps that the gate recognised, unless they are in use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offered_presets: Vec<String>,
    /// The rules that the gate drafted, in a session that learns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<Proposal>,
    pub coverage: Coverage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// Of a session that stages its writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// How many reads the gate answered itself, since they held a made-up id.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub made_up_reads: u64,
}

/// What the report can't vouch for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub complete: bool,
    pub notes: Vec<String>,
}

impl Report {
    pub const VERSION: u32 = 1;
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
