//! One origin's open connections between requests, and what a request holds while it uses one.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::{h1::H1, h2::H2, mend::http2::Link};

const MAX_IDLE: usize = 64;

#[derive(Default)]
pub struct Idle {
    pub h2: Option<(H2, Instant)>,
    /// What the site said on the latest h2 connection, which may have closed since.
    pub h2_link: Option<Arc<Link>>,
    /// The most recently used last.
    pub h1: Vec<(H1, Instant)>,
    pub has_spoken_h1: bool,
    /// Whether the origin chose HTTP/1 although it was offered h2.
    pub declines_h2: bool,
    /// Whether the origin would speak only h2 although it was offered HTTP/1 first.
    pub declines_h1: bool,
}

/// An HTTP/1 connection that is busy with a response. It goes back to its pool when this is dropped.
pub struct Loan {
    idle: Arc<Mutex<Idle>>,
    connection: Option<H1>,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Loan {
    pub fn new(idle: &Arc<Mutex<Idle>>, connection: H1, turn: Option<OwnedSemaphorePermit>) -> Self {
        Self { idle: idle.clone(), connection: Some(connection), _turn: turn }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|it| !it.is_closed()) {
            let mut idle = self.idle.lock();
            if idle.h1.len() >= MAX_IDLE {
                idle.h1.remove(0);
            }
            idle.h1.push((connection, Instant::now()));
        }
    }
}
