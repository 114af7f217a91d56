//! The connections to one origin, and sending a request on one.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Request, Response, StatusCode, Version, header::UPGRADE, request::Parts};
use http_body::Body;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    connector::Connector,
    idle::{H1, H2, Idle, Loan, Streams},
};
use crate::{
    model::{Scheme, Target},
    proxy::{
        body::{Reply, Upload},
        headers,
        headers::{H1_BUFFER, H2_FRAME, H2_WINDOW, MAX_HEADER_BYTES, MAX_HEADERS},
    },
    sys::net::{
        Failure, causes, dial,
        dial::{Form, Offer},
        parent,
        wire::Cork,
    },
};

/// A write reuses only a connection used this recently. The origin may be closing an older one, and
/// the write's outcome would then be unknown.
const JUST_USED: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(60);
/// How long a request waits for a connection that another is making or finishing with.
const QUEUE: Duration = Duration::from_secs(2);
/// As many connections as a browser opens at once, which is what small servers are made for.
const DIALS_AT_ONCE: usize = 6;

pub struct Origin {
    pub target: Target,
    connector: Arc<Connector>,
    idle: Arc<Mutex<Idle<Upload>>>,
    /// Whether this pool serves one client, whose authentication is bound to the connection.
    is_private: bool,
    /// One dial at a time until the origin turns out to speak HTTP/1, since one h2 connection is enough.
    dials: Semaphore,
}

/// A connection that is ready for one request.
pub(super) struct OriginConnection {
    origin: Arc<Origin>,
    sender: Sender,
    is_fresh: bool,
}

enum Sender {
    H1(H1<Upload>),
    H2(H2<Upload>),
}

impl Origin {
    pub fn new(target: Target, connector: Arc<Connector>) -> Arc<Self> {
        Self::with(target, connector, false)
    }

    /// The same origin, with connections that no one else gets.
    pub fn private(&self) -> Arc<Self> {
        Self::with(self.target.clone(), self.connector.clone(), true)
    }

    fn with(target: Target, connector: Arc<Connector>, is_private: bool) -> Arc<Self> {
        Arc::new(Self { target, connector, idle: Arc::default(), is_private, dials: Semaphore::new(1) })
    }

    /// Sends a request that needs no clearance. Only one that `is_safe` is ever sent a second time.
    pub(super) async fn send(
        self: &Arc<Self>,
        head: Parts,
        body: Upload,
        is_safe: bool,
    ) -> Result<Response<Reply>, Failure> {
        if !is_safe || !body.is_end_stream() {
            return self.connect_for_write(&head).await?.send_once(head, body).await;
        }
        let connection = self.connection(self.offer(&head), IDLE).await?;
        if connection.is_fresh {
            return connection.send_once(head, body).await;
        }
        match connection.send_once(head.clone(), body).await {
            // The origin had closed the connection, or was about to.
            Err(_) => Box::pin(self.dial(self.offer(&head))).await?.send_once(head, Upload::default()).await,
            sent => sent,
        }
    }

    pub(super) async fn connect_for_write(
        self: &Arc<Self>,
        head: &Parts,
    ) -> Result<OriginConnection, Failure> {
        self.connection(self.offer(head), JUST_USED).await
    }

    /// Drops the connections that have been idle for long, and says whether any is left.
    pub fn sweep(&self) -> bool {
        let mut idle = self.idle.lock();
        idle.h1.retain(|(h1, used)| !h1.sender.is_closed() && used.elapsed() < IDLE);
        idle.h2.take_if(|(h2, used)| h2.sender.is_closed() || used.elapsed() > IDLE);
        idle.h2.is_some() || !idle.h1.is_empty()
    }

    /// Offers the origin the HTTP version that the client used, where possible, so the request changes least.
    fn offer(&self, head: &Parts) -> Offer {
        match (head.version, self.target.scheme) {
            _ if head.headers.contains_key(UPGRADE) => Offer::H1,
            (Version::HTTP_2, Scheme::Http) => Offer::H2,
            (Version::HTTP_2, Scheme::Https) if !self.is_private => Offer::Either,
            _ => Offer::H1First,
        }
    }

    async fn connection(
        self: &Arc<Self>,
        offer: Offer,
        within: Duration,
    ) -> Result<OriginConnection, Failure> {
        match self.pooled(offer, within) {
            Some(connection) => Ok(connection),
            None => Box::pin(self.new_connection(offer, within)).await,
        }
    }

    async fn new_connection(
        self: &Arc<Self>,
        offer: Offer,
        within: Duration,
    ) -> Result<OriginConnection, Failure> {
        if let Some(connection) = self.pinned(offer).await {
            return Ok(connection);
        }
        // Requests do not queue for long behind a dial that hangs.
        let _turn = tokio::time::timeout(QUEUE, self.dials.acquire()).await;
        match self.pooled(offer, within) {
            Some(connection) => Ok(connection),
            None => self.dial(offer).await,
        }
    }

    /// Authentication is bound to the connection, so it is reused at any age, and waited for if it is busy.
    async fn pinned(self: &Arc<Self>, offer: Offer) -> Option<OriginConnection> {
        if !self.is_private {
            return None;
        }
        let (mut h1, _) = self.idle.lock().h1.pop_if(|(h1, _)| carries(h1, offer))?;
        tokio::time::timeout(QUEUE, h1.sender.ready()).await.ok()?.ok()?;
        Some(OriginConnection { origin: self.clone(), sender: Sender::H1(h1), is_fresh: false })
    }

    fn pooled(self: &Arc<Self>, offer: Offer, within: Duration) -> Option<OriginConnection> {
        let (mut idle, now) = (self.idle.lock(), Instant::now());
        let wants_h2 = match offer {
            Offer::H1 => false,
            Offer::H1First => idle.declines_h1,
            Offer::Either => !idle.declines_h2,
            Offer::H2 => true,
        };
        let sender = if wants_h2 {
            let (h2, used) = (idle.h2.as_mut())
                .filter(|(h2, used)| h2.sender.is_ready() && h2.streams.has_room() && now - *used < within)?;
            *used = now;
            Sender::H2(h2.share())
        } else {
            let at = (idle.h1.iter())
                .rposition(|(h1, used)| h1.sender.is_ready() && carries(h1, offer) && now - *used < within)?;
            Sender::H1(idle.h1.remove(at).0)
        };
        Some(OriginConnection { origin: self.clone(), sender, is_fresh: false })
    }

    async fn dial(self: &Arc<Self>, offer: Offer) -> Result<OriginConnection, Failure> {
        let stream = self.connector.dial(&self.target, offer).await.map_err(Failure::Unsent)?;
        let unsent = |error: hyper::Error| Failure::Unsent(dial::Error::Closed(causes(&error)));
        let sender = if stream.is_h2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.max_header_list_size(MAX_HEADER_BYTES).initial_stream_window_size(6 * H2_WINDOW);
            // A few responses that nobody reads must not stall the rest.
            builder.initial_connection_window_size(24 * H2_WINDOW);
            builder.max_frame_size(H2_FRAME);
            let (sender, mut connection) =
                builder.handshake(TokioIo::new(Cork::new(stream.io))).await.map_err(unsent)?;
            let h2 = H2 { sender, streams: Streams::new(connection.current_max_send_streams()) };
            let (streams, mut polls) = (h2.streams.clone(), 0_u64);
            self.connector.drive(poll_fn(move |cx| {
                // Reading the stream limit takes a lock, and the limit seldom changes, so it is not
                // read at every poll.
                polls += 1;
                if polls < 256 || polls.is_multiple_of(256) {
                    streams.set_limit(connection.current_max_send_streams());
                }
                Pin::new(&mut connection).poll(cx)
            }));
            let mut idle = self.idle.lock();
            // A connection that this one replaces lives until its streams end.
            idle.h2 = Some((h2.share(), Instant::now()));
            idle.declines_h1 |= offer == Offer::H1First;
            Sender::H2(h2)
        } else {
            let mut builder = http1::Builder::new();
            builder
                .preserve_header_case(true)
                .title_case_headers(true)
                .max_headers(MAX_HEADERS)
                .max_buf_size(H1_BUFFER);
            // Browsers tolerate these malformed responses, so a site that sends them must work
            // through the gate too.
            builder
                .allow_spaces_after_header_name_in_responses(true)
                .allow_obsolete_multiline_headers_in_responses(true);
            builder.ignore_invalid_headers_in_responses(true);
            let (sender, connection) = builder.handshake(TokioIo::new(stream.io)).await.map_err(unsent)?;
            self.connector.drive(connection.with_upgrades());
            let mut idle = self.idle.lock();
            idle.declines_h2 |= offer == Offer::Either;
            if !std::mem::replace(&mut idle.has_spoken_h1, true) {
                self.dials.add_permits(DIALS_AT_ONCE - 1);
            }
            Sender::H1(H1 { sender, form: stream.form })
        };
        Ok(OriginConnection { origin: self.clone(), sender, is_fresh: true })
    }
}

/// A parent proxy would not pass an upgrade on.
fn carries(h1: &H1<Upload>, offer: Offer) -> bool {
    offer != Offer::H1 || matches!(h1.form, Form::Origin)
}

impl OriginConnection {
    pub(super) async fn send_once(self, mut head: Parts, body: Upload) -> Result<Response<Reply>, Failure> {
        self.origin.connector.hide_made_up_ids(&mut head.headers);
        let (read, asked) =
            (self.origin.connector.read_by(&head), self.origin.connector.cookie_context(&head));
        self.origin.connector.put_credentials_in(&self.origin.target, &mut head);
        headers::for_origin(&mut head, &self.origin.target, matches!(self.sender, Sender::H2(_)));
        headers::frame(&mut head, &body);
        let may_switch = head.headers.contains_key(UPGRADE);
        let mut is_to_parent = false;
        let (sent, loan) = match self.sender {
            Sender::H1(mut h1) => {
                if let Some(trailers) = body.trailers() {
                    headers::declare(&mut head, trailers);
                }
                if let Form::Parent(credentials) = &h1.form {
                    headers::for_parent(&mut head, &self.origin.target, credentials.as_ref());
                    is_to_parent = true;
                }
                let sent = h1.sender.try_send_request(Request::from_parts(head, body)).await;
                (sent, Loan::H1(self.origin.idle.clone(), Some(h1)))
            }
            Sender::H2(H2 { mut sender, streams }) => {
                (sender.try_send_request(Request::from_parts(head, body)).await, Loan::H2(streams))
            }
        };
        let response = sent.map_err(|mut error| match error.take_message() {
            // hyper hands back a request of which it wrote nothing.
            Some(_) => Failure::Unsent(dial::Error::Closed(causes(error.error()))),
            None => Failure::Lost(causes(error.error())),
        })?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS && !may_switch {
            return Err(Failure::Lost("it switched protocols unasked".into()));
        }
        // A browser would take a 407 as the gate's own challenge, and send again. A 407 does not
        // prove that nothing arrived, since a parent proxy may relay one from the origin.
        if is_to_parent && response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(Failure::Lost(format!("the parent proxy refused: {}", parent::UNAUTHORIZED)));
        }
        let response = response.map(|body| Reply::Relayed(body, loan));
        let mut response = self.origin.connector.take_credentials_out(&self.origin.target, response);
        if let Some(asked) = asked {
            self.origin.connector.cookies.note(&self.origin.target, &asked, response.headers());
        }
        headers::for_client(&mut response);
        let recorder = self.origin.connector.recorder(&self.origin.target, read, &response);
        Ok(response.map(|body| match recorder {
            Some(recorder) => Reply::Recorded(Box::new((body, recorder))),
            None => body,
        }))
    }
}
