//! Which HTTP a site speaks, so that a client can be offered the same. All threads and clients of a proxy share it.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use http::{header::UPGRADE, request::Parts};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{connector::Connector, origin::Origin};
use crate::{
    model::Target,
    proxy::shape::Shape,
    sys::net::{
        dial::{Offer, Stream},
        tls::Hello,
    },
};

/// As many as a browser opens to an HTTP/1 site, which is what small servers are made for.
pub const CONNECTIONS: usize = 6;
/// How long a client's handshake waits for the site's.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the probe's connection is kept for the first request.
const SPARE: Duration = Duration::from_secs(10);

pub struct Site {
    pub target: Target,
    is_known: AtomicBool,
    chose_h1: AtomicBool,
    requires_h1: AtomicBool,
    probing: Arc<tokio::sync::Mutex<()>>,
    spare: Mutex<Option<(Stream, Arc<Hello>, Instant)>>,
    /// The pool that opened the latest h2 connection.
    h2: Mutex<Weak<Origin>>,
    seat: Seat,
}

/// Held by each client's connection that was offered only HTTP/1, to count them.
#[derive(Clone, Default)]
pub struct Seat(Arc<()>);

/// An extension of the requests that a browser sends in h2 for a site that speaks only HTTP/1. They take turns on as
/// many connections as the browser would have opened.
#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

impl Default for Turns {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(CONNECTIONS)))
    }
}

impl Turns {
    pub(super) async fn take(&self) -> Option<OwnedSemaphorePermit> {
        self.0.clone().acquire_owned().await.ok()
    }
}

impl Site {
    pub fn new(target: Target) -> Self {
        let ([is_known, chose_h1, requires_h1], (probing, spare, h2, seat)) = Default::default();
        Self { target, is_known, chose_h1, requires_h1, probing, spare, h2, seat }
    }

    pub fn speaks_h1(&self) -> bool {
        self.chose_h1.load(Relaxed) || self.requires_h1()
    }

    pub(super) fn requires_h1(&self) -> bool {
        self.requires_h1.load(Relaxed)
    }

    pub(super) fn require_h1(&self) {
        self.requires_h1.store(true, Relaxed);
    }

    /// What the site chose, when it was offered both.
    pub(super) fn note_choice(&self, is_h2: bool) {
        self.chose_h1.store(!is_h2, Relaxed);
        self.is_known.store(true, Relaxed);
    }

    pub(super) fn note_h2(&self, origin: &Arc<Origin>) {
        *self.h2.lock() = Arc::downgrade(origin);
    }

    /// Dials the site to learn which HTTP it speaks, unless that is known. The first request then gets that
    /// connection. A site that is down or slow stays unknown, and the client's handshake goes on.
    pub(super) async fn probe(self: &Arc<Self>, connector: &Arc<Connector>, hello: &Arc<Hello>) {
        if self.is_known.load(Relaxed) || !connector.may_ask(&self.target) {
            return;
        }
        if let Ok(probing) = self.probing.clone().try_lock_owned() {
            let (site, dialler, hello) = (self.clone(), connector.clone(), hello.clone());
            connector.drive(async move {
                let stream = dialler.dial(&site.target, Offer::Either, Some(&hello)).await.ok()?;
                site.note_choice(stream.is_h2);
                *site.spare.lock() = Some((stream, hello, Instant::now()));
                drop(probing);
                tokio::time::sleep(SPARE).await;
                site.spare.lock().take().map(drop)
            });
        }
        let _ = timeout(PATIENCE, self.probing.lock()).await;
    }

    /// Takes the probe's connection. If it is too old or was made for another hello, it is closed: while it stays
    /// open, a server with one thread serves no other connection.
    pub(super) fn take_spare(&self, hello: Option<&Hello>, max_idle: Duration) -> Option<Stream> {
        let (stream, own, made) = self.spare.lock().take()?;
        (Some(&*own) == hello && made.elapsed() < max_idle).then_some(stream)
    }

    /// `Some` if a client is to be offered only HTTP/1. Where writes may be held, its last connection still gets h2:
    /// with all of them held, a browser could read nothing more from the site.
    pub(super) fn seat(&self, may_hold: bool) -> Option<Seat> {
        let seat = self.speaks_h1().then(|| self.seat.clone())?;
        (!may_hold || Arc::strong_count(&seat.0) <= CONNECTIONS).then_some(seat)
    }

    /// The pool in which the same browser would open this WebSocket as an h2 stream.
    pub(super) fn for_socket(&self, head: &Parts, shape: &Shape) -> Option<Arc<Origin>> {
        let origin =
            self.h2.lock().upgrade().filter(|origin| origin.takes_sockets_in_h2() && !self.speaks_h1())?;
        let is_websocket = head.headers.get(UPGRADE)?.as_bytes().eq_ignore_ascii_case(b"websocket");
        let is_same_client = origin.shape.hello.as_ref()?.ciphers == shape.hello.as_ref()?.ciphers;
        (is_websocket && is_same_client).then_some(origin)
    }
}
