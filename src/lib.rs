//! A local proxy that decides every write a browser makes.
//!
//! Programs use it through the `writegate` command and its control API. `docs/architecture.md`
//! has the map of these modules.

mod ca;
mod cli;
mod coding;
mod control;
mod cutter;
mod daemon;
mod gate;
mod home;
mod html;
mod inspect;
mod launch;
mod ledger;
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
mod watcher;
mod words;

pub use cli::main;
