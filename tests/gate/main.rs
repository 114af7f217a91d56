//! Black-box tests of the `writegate` binary. The oracle is always the test origin's own log.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod auto;
mod browser;
mod ca;
mod daemon;
mod doctor;
mod embed;
mod fleet;
mod formats;
mod hook;
#[cfg(target_os = "linux")]
mod jail;
mod ledger;
mod limits;
mod manual;
mod mcp;
mod operating;
mod policy;
mod prompt;
mod proxy;
mod receipts;
mod record;
mod run;
mod sockets;
mod support;
mod webhook;
