use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What becomes of a write that no rule decides. Loosest first.
// A floor applies by `max`, so the order matters.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Send every write, and record none
    Off,
    /// Send every write, once, with a receipt
    Record,
    /// Let a calibrated model send harmless writes, and hold the rest for a person
    Auto,
    /// Hold every write for a person
    Ask,
    /// Block every write, and report what it would have sent
    #[default]
    Rehearse,
}

/// Who is at the browser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    #[default]
    Guard,
    Person,
}

/// Loosest first, so that layers of policy combine by `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Sent with no record: a read, or a write in mode `off`.
    Pass,
    /// Sent once its intent is durable.
    Send,
    /// Put to the judge, and then to a person.
    Judge,
    /// Held for a person.
    Ask,
    Block,
}
