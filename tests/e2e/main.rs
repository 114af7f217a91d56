//! Black-box tests of the `writegate` binary. The oracle is always the test origin's own log.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "their users need Unix"))]

#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod credentials;
mod embed;
mod gate;
mod job;
mod layers;
mod ledger;
#[cfg(unix)]
mod mcp;
mod policy;
mod protocol;
mod proxy;
mod readable;
mod redact;
mod service;
#[path = "../support/mod.rs"]
mod support;
#[cfg(unix)]
mod ui;
