//! One origin's open connections between requests, and what a request holds while it uses one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use hyper::client::conn::{http1, http2};
use parking_lot::Mutex;

use crate::sys::net::dial::Form;

const MAX_IDLE: usize = 64;

/// `B` is the body of a request.
pub struct Idle<B> {
    pub h2: Option<(H2<B>, Instant)>,
    /// The most recently used last.
    pub h1: Vec<(H1<B>, Instant)>,
    pub has_spoken_h1: bool,
    /// Whether the origin chose HTTP/1 although it was offered h2.
    pub declines_h2: bool,
    pub declines_h1: bool,
}

pub struct H1<B> {
    pub sender: http1::SendRequest<B>,
    pub form: Form,
}

pub struct H2<B> {
    pub sender: http2::SendRequest<B>,
    pub streams: Streams,
}

/// How many streams an h2 origin allows at once. The pool and the connection's task hold a clone
/// each; every other clone stands for an open stream.
#[derive(Clone)]
pub struct Streams(Arc<AtomicUsize>);

/// A connection, or a stream of one, that is busy with a response.
pub enum Loan<B> {
    H1(Arc<Mutex<Idle<B>>>, Option<H1<B>>),
    H2(#[allow(dead_code, reason = "held to be counted")] Streams),
}

impl<B> Default for Idle<B> {
    fn default() -> Self {
        Self { h2: None, h1: Vec::new(), has_spoken_h1: false, declines_h2: false, declines_h1: false }
    }
}

impl<B> H2<B> {
    pub fn share(&self) -> Self {
        Self { sender: self.sender.clone(), streams: self.streams.clone() }
    }
}

impl Streams {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(limit.into()))
    }

    pub fn set_limit(&self, limit: usize) {
        self.0.store(limit, Relaxed);
    }

    /// Past the limit a request would queue behind streams that may never end.
    pub fn has_room(&self) -> bool {
        Arc::strong_count(&self.0).saturating_sub(2) < self.0.load(Relaxed)
    }
}

impl<B> Drop for Loan<B> {
    fn drop(&mut self) {
        let Self::H1(idle, connection) = self else { return };
        if let Some(connection) = connection.take().filter(|it| !it.sender.is_closed()) {
            let mut idle = idle.lock();
            if idle.h1.len() >= MAX_IDLE {
                idle.h1.remove(0);
            }
            idle.h1.push((connection, Instant::now()));
        }
    }
}
