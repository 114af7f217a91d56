//! The MCP adapter. `front` is a server to the client, `upstream` a client of the real server, and
//! every tool call between them goes through `tool`.

mod connection;
mod fit;
mod front;
pub mod hook;
mod listen;
mod remote;
mod results;
pub mod tool;
mod upstream;

use rmcp::{ServiceExt, service::ServerInitializeError};

use self::{front::Front, tool::Tools};
pub use self::{
    listen::{Callers, serve_http},
    upstream::{Server, Upstream},
};
use crate::sys::random;

/// The largest message that is taken from a client or a server.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// What all the clients of one gate share.
pub struct Adapter {
    pub tools: Tools,
    pub upstream: Upstream,
    /// The session identity of the calls that bring none.
    pub session: Option<String>,
    /// Where the server drives a browser.
    pub notices: Option<Box<dyn Notices>>,
}

/// Tells an agent what became of the writes that its calls caused.
pub trait Notices: Send + Sync {
    /// What has happened since the last notice, in words and as data. `None` if nothing has.
    fn next(&self) -> futures_util::future::BoxFuture<'_, Option<(String, serde_json::Value)>>;
}

/// Serves one client, until it closes stdin.
pub async fn serve_stdio(adapter: std::sync::Arc<Adapter>, caller: String) -> Result<(), String> {
    let front = Front::new(adapter, Some(front::Stdio { caller, connection: random::id("stdio") }));
    match front.serve((tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(service) => service.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(format!("the client does not speak MCP: {error}")),
    }
}
