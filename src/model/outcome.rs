//! How a session went, as a whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Mildest first: the worst thing that happened is the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    PartiallySucceeded,
    WriteGateLost,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Succeeded => 0,
            Self::Failed => 1,
            Self::PartiallySucceeded => 3,
            Self::WriteGateLost => 4,
        }
    }
}
