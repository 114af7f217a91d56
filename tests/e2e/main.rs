//! Black-box tests of the `writegate` binary. The oracle is always the test origin's own log.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod browser;
mod cli;
mod credentials;
mod embed;
mod gate;
mod job;
mod layers;
mod ledger;
mod mcp;
mod policy;
mod protocol;
mod proxy;
mod readable;
mod redact;
mod service;
#[path = "../support/mod.rs"]
mod support;
mod ui;
