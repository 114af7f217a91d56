//! Shows that no sender compiles without its proof. Each pair differs only in what is handed over.
//! This module is no part of the API, and a release build does not have it.
//!
//! An HTTP read:
//!
//! ```
//! # use writegate::senders::*;
//! async fn send(it: ReadPermit<Exchange>) { http::read(it).await; }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! async fn send(it: Exchange) { http::read(it).await; }
//! ```
//!
//! An HTTP write:
//!
//! ```
//! # use writegate::senders::*;
//! async fn send(it: Clearance<Exchange>, reply: Return) { http::write(it, reply).await; }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! async fn send(it: Exchange, reply: Return) { http::write(it, reply).await; }
//! ```
//!
//! An upgrade:
//!
//! ```
//! # use writegate::senders::*;
//! async fn send(it: Proof<Exchange>, reply: &Return) { let _ = http::handshake(it, reply).await; }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! async fn send(it: Exchange, reply: &Return) { let _ = http::handshake(it, reply).await; }
//! ```
//!
//! A socket's message:
//!
//! ```
//! # use writegate::senders::*;
//! async fn send(it: Proof<SocketMessage>, to: &mut OriginSink, lease: &Lease) { to.send(it, lease).await; }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! async fn send(it: SocketMessage, to: &mut OriginSink, lease: &Lease) { to.send(it, lease).await; }
//! ```
//!
//! A tool call that writes:
//!
//! ```
//! # use writegate::senders::*;
//! async fn send(it: Clearance<ToolRequest>) {
//!     invoke(it, async { Ok(|_| async { Ran::Lost(String::new()) }) }).await;
//! }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! async fn send(it: ToolRequest) {
//!     invoke(it, async { Ok(|_| async { Ran::Lost(String::new()) }) }).await;
//! }
//! ```
//!
//! A tool call that reads:
//!
//! ```
//! # use writegate::senders::*;
//! fn arguments(it: ReadPermit<ToolRequest>) -> Approved { it.into() }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! fn arguments(it: ToolRequest) -> Approved { it.into() }
//! ```
//!
//! A proof is used once:
//!
//! ```compile_fail
//! # use writegate::senders::*;
//! async fn send(it: Clearance<Exchange>, first: Return, second: Return) {
//!     http::write(it, first).await;
//!     http::write(it, second).await;
//! }
//! ```
//!
//! What it holds can be read, and not changed:
//!
//! ```
//! # use writegate::senders::*;
//! fn look(it: &mut Clearance<Exchange>) { let _ = &it.payload().head; }
//! ```
//! ```compile_fail
//! # use writegate::senders::*;
//! fn look(it: &mut Clearance<Exchange>) { let _ = &mut it.payload().head; }
//! ```

pub use crate::{
    gate::{Clearance, Proof, ReadPermit, session::Lease},
    mcp::tool::{Approved, Ran, ToolRequest, invoke},
    proxy::{
        server::exchange::{Exchange, Return},
        socket::message::{OriginSink, SocketMessage},
        upstream::send as http,
    },
};
