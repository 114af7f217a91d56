//! Upgrades, and the WebSockets that they open.

pub mod relay;
pub mod upgrade;
