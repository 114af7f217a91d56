//! The side that faces origins: connections, their pools, and sending.

mod connection;
pub mod connector;
mod cookies;
mod edits;
mod h1;
pub mod h2;
pub mod idle;
mod issuers;
mod local_network;
pub mod mend;
pub mod missed;
pub mod origin;
pub mod pin;
pub mod pool;
pub mod send;
pub mod site;
pub mod staged;
mod unanswered;
