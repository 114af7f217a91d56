//! The protocols over HTTP.

mod batch;
mod calls;
mod captured;
pub mod graphql;
mod hidden;
mod polling;
pub mod rpc;

use crate::support::*;

/// Each request arrives with no gate, and not through this one. Gives the gate's answers.
pub async fn stopped(gate: &Gate, origin: &Origin, requests: &[Request]) -> Vec<Reply> {
    let mut answers = Vec::new();
    for request in requests {
        control(origin, request).await;
        let reply = gate.send(request).await;
        assert!(origin.lines().is_empty(), "it arrived: {request:?}");
        assert!(reply.headers.contains_key("writegate-id"), "{reply:?}");
        answers.push(reply);
    }
    answers
}
