//! The side that faces origins: connections, their pools, and sending.

pub mod connector;
mod cookies;
pub mod idle;
pub mod missed;
pub mod origin;
pub mod pin;
pub mod pool;
pub mod send;
pub mod staged;
