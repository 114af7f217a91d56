//! The side that faces clients: from a connection to a decided request.

pub mod accept;
pub mod answer;
pub mod canary;
pub mod connection_limit;
pub mod exchange;
pub mod intake;
mod intercept;
mod made_up;
pub mod network_error;
pub mod route;
pub mod serve;
pub mod shutdown;
pub mod sniff;
pub mod streams;
pub mod workers;
pub mod write;
