//! The record: its formats, its receipts, and a fleet that shares it.

#[cfg(unix)]
pub mod fleet;
#[cfg(unix)]
pub mod formats;
#[cfg(unix)]
mod plans;
#[cfg(unix)]
pub mod receipts;
pub mod store;
