//! Upgrades, and the WebSockets that they open.

pub mod message;
mod relay;
pub mod upgrade;
