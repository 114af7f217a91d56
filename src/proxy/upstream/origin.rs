//! The connections to one origin for clients of one shape, and which of them a request gets.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use http::{Response, StatusCode, Version, header::UPGRADE, request::Parts};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    connection::{Miss, OriginConnection, Sender},
    connector::Connector,
    h1::H1,
    h2::H2,
    idle::Idle,
    mend::http2::Link,
    site::{CONNECTIONS, Site, Turns},
};
use crate::{
    model::{Scheme, Target},
    proxy::{
        body::{Reply, Upload},
        shape::Shape,
    },
    sys::net::{
        Failure,
        dial::{self, Form, Offer},
    },
};

/// A write reuses only a connection used this recently. The origin may be closing an older one, and
/// the write's outcome would then be unknown.
const JUST_USED: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(60);
/// How long a request waits for a connection that another is making or finishing with.
const QUEUE: Duration = Duration::from_secs(2);
/// The most times that a request is offered to a site. Chromium makes as many tries.
pub(super) const MAX_TRIES: usize = 3;

pub struct Origin {
    pub target: Target,
    pub site: Arc<Site>,
    pub(super) shape: Shape,
    pub(super) connector: Arc<Connector>,
    pub(super) idle: Arc<Mutex<Idle>>,
    /// Whether this pool serves one client, whose authentication is bound to the connection.
    is_private: bool,
    /// One dial at a time until the origin turns out to speak HTTP/1, since one h2 connection is enough.
    dials: Semaphore,
}

impl Origin {
    pub fn new(site: Arc<Site>, shape: Shape, connector: Arc<Connector>) -> Arc<Self> {
        Self::with(site, shape, connector, false)
    }

    /// The same origin, with connections that no one else gets.
    pub fn private(&self) -> Arc<Self> {
        Self::with(self.site.clone(), self.shape.clone(), self.connector.clone(), true)
    }

    fn with(site: Arc<Site>, shape: Shape, connector: Arc<Connector>, is_private: bool) -> Arc<Self> {
        let (target, idle, dials) = (site.target.clone(), Arc::default(), Semaphore::new(1));
        Arc::new(Self { target, site, shape, connector, idle, is_private, dials })
    }

    /// Sends a request that needs no clearance. A read is tried again where a browser would do so, and anything else
    /// only with proof that the site did not process it.
    pub(super) async fn send(
        self: &Arc<Self>,
        head: Parts,
        body: Upload,
        is_a_read: bool,
    ) -> Result<Response<Reply>, Failure> {
        let mut max_idle = if is_a_read && body.is_in_memory() { IDLE } else { JUST_USED };
        for _ in 1..MAX_TRIES {
            let Some(copy) = body.copy() else { break };
            let connection = self.connect(&head, max_idle).await?;
            let may_be_stale = is_a_read && !connection.is_fresh;
            let is_h1 = matches!(connection.sender, Sender::H1(_));
            match connection.send_once(head.clone(), copy).await {
                Ok(response) if may_be_stale && is_h1 && response.status() == StatusCode::REQUEST_TIMEOUT => {
                }
                Err(Miss::Cut(_)) if may_be_stale => {}
                Err(Miss::WantsH1 { is_unprocessed, .. }) if is_a_read || is_unprocessed => {}
                Err(Miss::Unsent(dial::Error::Closed(_) | dial::Error::TurnedAway(_))) => {}
                sent => return Ok(sent?),
            }
            // The other idle HTTP/1 connections may be just as stale, so the next try dials. A failed h2
            // connection has been retired already.
            if is_h1 {
                max_idle = Duration::ZERO;
            }
        }
        Ok(Box::pin(async { self.connect(&head, max_idle).await?.send_once(head, body).await }).await?)
    }

    pub(super) async fn connect_for_write(
        self: &Arc<Self>,
        head: &Parts,
    ) -> Result<OriginConnection, Failure> {
        Ok(self.connect(head, JUST_USED).await?)
    }

    /// Drops the connections that have been idle for long, and says whether any is left.
    pub fn sweep(&self) -> bool {
        let mut idle = self.idle.lock();
        idle.h1.retain(|(h1, used)| !h1.is_closed() && used.elapsed() < IDLE);
        idle.h2.take_if(|(h2, used)| h2.is_closed() || used.elapsed() > IDLE);
        idle.h2.is_some() || !idle.h1.is_empty()
    }

    pub(super) fn takes_sockets_in_h2(&self) -> bool {
        self.idle.lock().h2_link.as_ref().is_some_and(|link| link.takes_sockets.load(Relaxed))
    }

    /// Offers the origin what the client has offered the gate, where possible, so the request changes least.
    fn offer(&self, head: &Parts) -> Offer {
        let offered_h2 = || self.shape.hello.as_ref().is_some_and(|hello| hello.offers(b"h2"));
        match self.target.scheme {
            _ if head.headers.contains_key(UPGRADE) => Offer::H1,
            _ if self.site.requires_h1() => Offer::H1First,
            Scheme::Http if head.version == Version::HTTP_2 => Offer::H2,
            Scheme::Https if !self.is_private && (head.version == Version::HTTP_2 || offered_h2()) => {
                Offer::Either
            }
            _ => Offer::H1First,
        }
    }

    /// Returns a connection that has been idle for less than `max_idle`, or a new one.
    async fn connect(self: &Arc<Self>, head: &Parts, max_idle: Duration) -> Result<OriginConnection, Miss> {
        let offer = self.offer(head);
        let by_h2 = (offer == Offer::H1 && !self.is_private)
            .then(|| self.site.for_socket(head, &self.shape))
            .flatten();
        let (origin, offer) = by_h2.as_ref().map_or((self, offer), |origin| (origin, Offer::Either));
        let turn = match head.extensions.get::<Turns>() {
            Some(turns) => Box::pin(turns.take()).await,
            None => None,
        };
        let (sender, is_fresh) = match origin.pooled(offer, max_idle) {
            Some(sender) => (sender, false),
            None => Box::pin(origin.new_connection(offer, max_idle)).await.map_err(Miss::Unsent)?,
        };
        Ok(OriginConnection { origin: origin.clone(), sender, is_fresh, turn })
    }

    /// Also returns whether the connection was dialled for this request.
    async fn new_connection(
        self: &Arc<Self>,
        offer: Offer,
        max_idle: Duration,
    ) -> Result<(Sender, bool), dial::Error> {
        if let Some(h1) = self.pinned(offer).await {
            return Ok((Sender::H1(h1), false));
        }
        // Requests do not queue for long behind a dial that hangs.
        let _permit = tokio::time::timeout(QUEUE, self.dials.acquire()).await;
        if let Some(sender) = self.pooled(offer, max_idle) {
            return Ok((sender, false));
        }
        let hello = self.shape.hello.as_deref();
        match self.site.take_spare(hello, max_idle).filter(|_| offer == Offer::Either) {
            Some(spare) => Ok((self.open(spare, offer).await?, false)),
            None => {
                Ok((self.open(self.connector.dial(&self.target, offer, hello).await?, offer).await?, true))
            }
        }
    }

    /// Authentication is bound to the connection, so it is reused at any age, and waited for if it is busy.
    async fn pinned(&self, offer: Offer) -> Option<H1> {
        if !self.is_private {
            return None;
        }
        let (mut h1, _) = self.idle.lock().h1.pop_if(|(h1, _)| can_carry(h1, offer))?;
        tokio::time::timeout(QUEUE, h1.ready()).await.ok()?.then_some(h1)
    }

    fn pooled(&self, offer: Offer, max_idle: Duration) -> Option<Sender> {
        let (mut idle, now) = (self.idle.lock(), Instant::now());
        let wants_h2 = match offer {
            Offer::H1 => false,
            Offer::H1First => idle.declines_h1,
            Offer::Either => !idle.declines_h2,
            Offer::H2 => true,
        };
        if wants_h2 {
            let (h2, used) = idle.h2.as_mut().filter(|(h2, used)| h2.is_ready() && now - *used < max_idle)?;
            *used = now;
            return Some(Sender::H2(h2.clone()));
        }
        let at = idle
            .h1
            .iter()
            .rposition(|(h1, used)| h1.is_ready() && can_carry(h1, offer) && now - *used < max_idle)?;
        Some(Sender::H1(idle.h1.remove(at).0))
    }

    async fn open(self: &Arc<Self>, stream: dial::Stream, offer: Offer) -> Result<Sender, dial::Error> {
        if offer == Offer::Either && self.shape.hello.as_ref().is_some_and(|hello| hello.offers(b"http/1.1"))
        {
            self.site.note_choice(stream.is_h2);
        }
        if stream.is_h2 {
            let link = Link::new(self.idle.lock().h2_link.as_deref());
            let h2 = H2::open(stream, link, self.shape.preface.as_deref(), &self.connector).await?;
            self.site.note_h2(self);
            let mut idle = self.idle.lock();
            // A connection that this one replaces lives until its streams end.
            (idle.h2, idle.h2_link) = (Some((h2.clone(), Instant::now())), Some(h2.link.clone()));
            idle.declines_h1 |= offer == Offer::H1First;
            return Ok(Sender::H2(h2));
        }
        let h1 = H1::open(stream, self.target.scheme == Scheme::Https, &self.connector).await?;
        let mut idle = self.idle.lock();
        idle.declines_h2 |= offer == Offer::Either;
        // The new connection replaces one that was too old for the request, so that they don't pile up at a small site.
        if let Some(at) = idle.h1.iter().position(|(old, used)| old.is_ready() && used.elapsed() > JUST_USED)
        {
            idle.h1.remove(at);
        }
        if !std::mem::replace(&mut idle.has_spoken_h1, true) {
            self.dials.add_permits(CONNECTIONS - 1);
        }
        Ok(Sender::H1(h1))
    }
}

/// An upgrade needs a connection that reaches the origin itself, since a parent proxy would not pass it on.
fn can_carry(h1: &H1, offer: Offer) -> bool {
    offer != Offer::H1 || matches!(h1.form, Form::Origin)
}
