//! WebSockets, gated by message.

mod calls;
mod graphql;
mod plain;
mod socket_io;

use crate::support::*;

/// A `sockets` rule for any test origin.
fn speaking(protocol: &str) -> String {
    rule("sockets", &format!("protocol = '{protocol}'"))
}

/// The control for a refused message: with no gate, it arrives.
async fn arrives_with_no_gate(origin: &Origin, message: impl Into<tokio_tungstenite::tungstenite::Message>) {
    Link::open(&Client::direct(), origin, "/live", &[]).await.up(message).await;
}
