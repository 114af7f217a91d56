use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::format::visible;

/// A rule that the gate has drafted for a request which looks harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    /// Counted from 1 in each session.
    pub number: usize,
    /// The method and masked URL of the request that led to it.
    pub request: String,
    /// The evidence.
    pub why: String,
    /// TOML.
    pub rule: String,
    /// Absent while the request waits for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<RuleAnswer>,
    /// What the answer added to the policy, with its comment, as TOML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learnt: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleAnswer {
    /// The rule is right.
    Accept,
    /// What looked like noise is a read.
    Read,
    /// It is a real write.
    Write,
    /// No rule, and no more questions about it in this session.
    Skip,
}

/// GETs of one kind that were sent as reads, and may be links that write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DoubtfulRead {
    pub method: String,
    /// Of the first, masked.
    pub url: String,
    pub signature: String,
    pub why: String,
    pub count: u64,
}

/// A line break in a client's text would end the comment, so it is spelled out.
pub fn commented_rule(request: &str, why: &str, rule: &str) -> String {
    format!("# Learnt from {}\n# {}\n{rule}", visible(request), visible(why).replace(". ", ".\n# "))
}

/// A policy's text with a learnt rule at its end.
pub fn with_rule(policy: &str, rule: &str) -> String {
    let gap = if policy.is_empty() {
        ""
    } else if policy.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    [policy, gap, rule].concat()
}
