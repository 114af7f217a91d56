//! A local proxy that decides every write a browser makes.
//!
//! Programs use it through the `writegate` command and its control API. A Rust program can also
//! [`embed`] the gate in front of its own tools.

// A build for fuzzing has no entrance but the harnesses, so that only what they reach is compiled.
#![cfg_attr(fuzzing, allow(dead_code, unused_imports))]

mod ca;
mod cli;
mod coding;
mod control;
mod cutter;
mod daemon;
#[cfg(not(fuzzing))]
pub mod embed;
#[cfg(fuzzing)]
pub mod fuzz;
mod gate;
mod home;
mod html;
mod inspect;
mod judge;
mod launch;
mod ledger;
mod mcp;
mod metrics;
mod model;
mod net;
mod platform;
mod policy;
mod proxy;
mod random;
mod receipt;
mod session;
mod settings;
mod spool;
mod tool;
mod watcher;
mod words;

#[cfg(not(fuzzing))]
pub use cli::main;
