//! The way out: dialling an origin, directly or through a parent proxy, and the gate's own requests.

mod address;
pub mod dial;
mod endpoint;
pub mod parent;
pub mod roots;
pub mod tcp;
pub mod tls;
pub mod wire;

pub use self::{
    address::{Refusal, Space, guard_port},
    dial::Dialer,
    endpoint::{Endpoint, Failure},
};

/// An error with its causes, which is where hyper keeps what is worth knowing.
pub fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
