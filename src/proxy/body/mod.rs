//! The bodies that the proxy sends: to an origin, and back to a client. Both pull one frame at a
//! time, so the slower side sets the pace.

mod reply;
mod upload;

use std::{task::Poll, time::Duration};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::BodyExt;
use hyper::body::Incoming;

pub use self::{reply::Reply, upload::Upload};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Next = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// How long a client may pause in a body that is being discarded.
pub const STALL: Duration = Duration::from_secs(10);

/// Reads a body to its end. A page hangs if it is answered while its upload is left unread.
pub async fn drain(mut body: Incoming) {
    while let Ok(Some(Ok(_))) = tokio::time::timeout(STALL, body.frame()).await {}
}

/// Drains a body in a task of its own, for a caller that can't wait. Outside a runtime, the body is dropped.
pub fn drain_in_background(body: Incoming) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(drain(body));
    }
}
