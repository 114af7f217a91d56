//! The record: its formats, its receipts, and a fleet that shares it.

pub mod fleet;
pub mod formats;
mod plans;
pub mod receipts;
pub mod store;
