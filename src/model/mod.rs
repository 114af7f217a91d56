//! The types that every other module shares. Nothing here does I/O.

mod action;
mod description;
pub mod format;
mod host_pattern;
mod identity;
mod job;
mod judgement;
mod learn;
mod mode;
mod outcome;
pub mod pattern;
mod plan;
mod readable;
mod reason;
mod review;
pub mod schema;
mod session;
mod state;
mod target;
mod view;
mod write;

pub use action::Action;
pub use description::{Body, Description, Field, File, MASK, Masked};
pub use host_pattern::HostPattern;
pub use identity::{BodyStart, DECISIVE_HEADERS, Identity};
pub use job::{Job, MadeUpId, Need};
pub use judgement::{Finding, Judgement};
pub use learn::{DoubtfulRead, Proposal, RuleAnswer, commented_rule, with_rule};
pub use mode::{Holder, Mode, Verdict};
pub use outcome::Outcome;
pub use pattern::Pattern;
pub use plan::{Commit, Planned, Point, PointState};
pub use readable::{ChangeKind, Changes, Decoded, Encoding, FieldChange, LineChange};
pub use reason::Reason;
pub use review::{Review, ReviewError, from_now};
pub use session::{OperationEnd, Process, SessionRecord, SessionState, StrayPlaceholder};
pub use state::State;
pub use target::{Host, Scheme, Target, is_link_local};
pub use view::{CAPABILITIES, Opened, View};
pub use write::{Call, Change, Channel, Hint, Kind, Source, SourceType, Trigger, User, UserEvidence, Write};

/// A moment as every record spells it, such as `2026-12-25T10:00:00.000Z`. It sorts as text.
pub fn timestamp(time: std::time::SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

/// Spells a unit enum in `Display` as it is spelled in JSON, so that the two can't drift apart.
macro_rules! display_as_json {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match serde_json::to_value(self) {
                    Ok(serde_json::Value::String(name)) => f.pad(&name),
                    _ => Err(std::fmt::Error),
                }
            }
        }
    )+};
}

display_as_json!(
    Mode,
    Holder,
    SessionState,
    PointState,
    Reason,
    Outcome,
    State,
    Channel,
    Kind,
    SourceType,
    ChangeKind,
    Finding
);
