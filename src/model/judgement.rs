//! What came of putting a write to the judge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// The only one that sends.
    Cleared,
    Asks,
    Uncalibrated,
    NoModel,
    TooLarge,
    MissingKey,
    Timeout,
    Unreachable,
    ErrorStatus,
    Refusal,
    Malformed,
    Paused,
}

/// What came of putting a write to the judge, in mode auto.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub outcome: Finding,
    /// The API's format.
    pub provider: Option<String>,
    pub host: Option<String>,
    pub model: Option<String>,
    /// The version of the question.
    pub prompt: u32,
    /// How likely it is that a person should see the write first.
    pub score: Option<f64>,
    pub threshold: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Finding {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Cleared => "the judge found it harmless",
            Self::Asks => "the judge did not clear it",
            Self::Uncalibrated => "the judge is not calibrated",
            Self::NoModel => "the policy's [judge] names no model",
            Self::TooLarge => "it can't be shown whole to the judge",
            Self::MissingKey => "the judge's key is missing",
            Self::Timeout => "the judge did not answer in time",
            Self::Unreachable => "the judge could not be reached",
            Self::ErrorStatus => "the judge answered with an error",
            Self::Refusal => "the judge refused to answer",
            Self::Malformed => "the judge's answer can't be read",
            Self::Paused => "the judge keeps failing, and is not called for now",
        }
    }
}
