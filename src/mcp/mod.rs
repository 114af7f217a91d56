//! The MCP adapter. `front` is a server to the client, `upstream` a client of the real server, and `relay` joins them.
//! Every tool call goes through `tool`.
//!
//! Messages pass as JSON, and not as a library's types, which would drop each feature that they do not know.

mod approval;
mod calls;
mod fit;
pub mod front;
pub mod hook;
pub mod message;
mod outline;
mod relay;
mod results;
pub mod tool;
mod upstream;

pub use self::{
    approval::Elicitation,
    relay::{Adapter, Notices},
    upstream::{Server, Upstream},
};

/// The revision in which each request stands alone.
const MODERN: &str = "2026-07-28";
/// The revisions that begin with `initialize`, the latest first.
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// The keys of `_meta` that belong to one hop, and the header of a legacy session.
mod key {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const PROGRESS: &str = "progressToken";
    pub const SESSION: &str = "mcp-session-id";
}

/// How the gate names itself, to a client or a server.
pub fn own_info() -> serde_json::Value {
    serde_json::json!({"name": "writegate", "version": env!("CARGO_PKG_VERSION")})
}
