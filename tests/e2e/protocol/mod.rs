//! GraphQL, JSON-RPC and Socket.IO over HTTP.

pub mod graphql;
pub mod rpc;
