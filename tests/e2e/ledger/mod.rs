//! The record: its formats, its receipts, and a fleet that shares it.

#[cfg(unix)]
pub mod fleet;
pub mod formats;
mod plans;
#[cfg(unix)]
pub mod receipts;
pub mod store;
