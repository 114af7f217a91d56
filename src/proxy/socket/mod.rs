//! Upgrades, and the WebSockets that they open.

pub mod message;
mod relay;
mod staged;
pub mod upgrade;
