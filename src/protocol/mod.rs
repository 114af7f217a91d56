//! The protocols that ride on HTTP and WebSockets.

pub mod graphql;
pub mod message;
pub mod socket_io;
