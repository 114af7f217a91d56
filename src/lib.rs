//! A local proxy that decides every write a browser makes.
//!
//! Programs use it through the `writegate` command and its control API. A Rust program can also
//! [`embed`] the gate in front of its own tools.

// A build for fuzzing has no entrance but the harnesses, so that only what they reach is compiled.
#![cfg_attr(fuzzing, allow(dead_code, unused_imports))]

mod body;
mod browser;
mod cli;
mod credentials;
#[cfg(not(fuzzing))]
pub mod embed;

#[cfg(fuzzing)]
pub mod fuzz;
mod gate;
mod ledger;
mod mcp;
mod model;
mod plan;
mod policy;
mod protocol;
mod proxy;
mod redact;
mod report;
#[cfg(all(debug_assertions, not(fuzzing)))]
#[doc(hidden)]
pub mod senders;
mod service;
mod simulate;
mod sys;
mod ui;

#[cfg(not(fuzzing))]
pub use cli::main;
