//! GraphQL, JSON-RPC and Socket.IO over HTTP.

pub mod graphql;
mod hidden;
pub mod rpc;
