//! Real Chromium. Each test runs one driver of `tests/rigs/drivers` twice: with no gate, then through one.

mod answers;
mod channels;
mod chrome;
pub mod chromium;
mod console;
mod daemon;
mod endings;
#[cfg(target_os = "linux")]
mod jail;
#[cfg(target_os = "linux")]
pub mod jail_commands;
mod launch;
mod login;
mod loss;
mod notice;
mod observer;
mod record;
mod rig;
mod watcher;
