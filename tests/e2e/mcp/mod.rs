//! `writegate mcp`. The oracle is the fixture server's own log of what it heard.

mod answer;
mod approvals;
mod browser;
mod callers;
mod changes;
mod client;
pub mod hook;
mod input;
mod mixed;
mod modes;
mod passing;
mod permits;
mod questions;
mod record;
mod refusals;
mod remote;
mod replay;
mod revisions;
mod rig;
mod unknown;

pub use answer::Answer;
use client::{Era, Peer};
pub use rig::Rig;

use crate::support::{Value, json};

const READS: &str = "[[reads]]\ntool = 'read'\n";

/// Options under which calls keep their identity when the gate restarts.
const NAMED: &[&str] = &["--session", "chat"];

fn note(text: &str) -> Value {
    json!({"text": text})
}
