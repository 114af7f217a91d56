//! The first look at each request. A read goes straight on, with no copy and no shared lock.

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
};

use futures_util::FutureExt;
use http::{Request, Response, StatusCode, Version, header, request::Parts};
use hyper::body::Incoming;
use parking_lot::Mutex;

use super::{
    answer,
    exchange::Exchange,
    intake::Intake,
    network_error::{self, NetworkError},
    write,
};
use crate::{
    gate::session::Sightings,
    model::{Channel, Reason, Scheme, Target},
    proxy::{
        Proxy,
        body::Reply,
        headers,
        shape::{Preface, Shape},
        socket::upgrade,
        upstream::{
            origin::Origin,
            pin::Pins,
            send,
            site::{Seat, Turns},
        },
    },
    sys::net::tls::Hello,
};

/// How a connection's requests name their target.
pub enum Entrance {
    /// Each by its absolute URL.
    Absolute,
    Tunnel(Target),
    /// A tunnel whose TLS asked for another host than its CONNECT did.
    Misnamed(Target),
    /// The client connected to the proxy's port as if it were the origin.
    Direct(Scheme),
}

/// How a client opened its connection.
#[derive(Default)]
pub struct Opening {
    pub hello: Option<Arc<Hello>>,
    /// Set by the time of its first request, if it speaks h2.
    pub preface: Arc<OnceLock<Arc<Preface>>>,
    /// `Some` if it was offered only HTTP/1.
    pub seat: Option<Seat>,
}

/// One connection from a client.
pub struct Client {
    proxy: Arc<Proxy>,
    entrance: Entrance,
    opening: Opening,
    turns: OnceLock<Turns>,
    /// The authority of the last request as it was spelled, with its origin.
    last: Mutex<Option<(Box<str>, Arc<Origin>)>>,
    pins: Pins,
}

/// What every request's handler gives hyper.
pub type Answer = Result<Response<Reply>, NetworkError>;
pub type Pending = Pin<Box<dyn Future<Output = Answer> + Send>>;

pub fn ready(response: Response<Reply>) -> Pending {
    Box::pin(std::future::ready(Ok(response)))
}

pub fn request(client: &Client, request: Request<Incoming>) -> Pending {
    let (mut head, body) = request.into_parts();
    let (origin, fault) = match client.origin_of(&head) {
        Ok(found) => found,
        Err(cause) => return refuse_malformed(body, cause),
    };
    let origin = client.pins.origin(origin, &head.headers);
    if head.version == Version::HTTP_2 && origin.site.speaks_h1() && client.could_speak_h1() {
        head.extensions.insert(client.turns.get_or_init(Turns::default).clone());
    }
    let proxy = &client.proxy;
    if let Some(response) = proxy.canaries.answer(&origin.target, &head, fault.is_none()) {
        return ready(response);
    }
    let tag = headers::take(&mut head.headers, &Sightings::HEADER)
        .and_then(|tag| tag.to_str().ok().map(str::to_owned));
    let mut exchange = Exchange {
        proxy: proxy.clone(),
        origin,
        head,
        intake: Intake::new(body),
        channel: Channel::Http,
        fault,
        tag,
        streamed: None,
    };
    let is_upgrade = upgrade::settle(&mut exchange);
    exchange.note_strays_in_head();
    let must_be_read = exchange.may_hold_a_placeholder();
    let exchange = match proxy.gate.permit_at_once(exchange, must_be_read) {
        Ok(permit) => return Box::pin(send::read(permit).map(network_error::check)),
        Err(exchange) => exchange,
    };

    // hyper drops a handler whose client has gone, but a write must be reported all the same.
    let (arrival, (reply, answer)) = (proxy.arrive(), tokio::sync::oneshot::channel());
    if is_upgrade {
        tokio::spawn(upgrade::handle(exchange, arrival, reply));
    } else {
        tokio::spawn(write::handle(exchange, arrival, reply));
    }
    Box::pin(async {
        network_error::check(answer.await.unwrap_or_else(|_| {
            answer::plain(StatusCode::BAD_GATEWAY, "the gate failed while it handled this request")
        }))
    })
}

fn refuse_malformed(body: Incoming, cause: String) -> Pending {
    Box::pin(async move {
        crate::proxy::body::drain(body).await;
        Ok(answer::plain(StatusCode::BAD_REQUEST, &cause))
    })
}

impl Client {
    pub fn new(proxy: Arc<Proxy>, entrance: Entrance, opening: Opening) -> Self {
        Self {
            proxy,
            entrance,
            opening,
            turns: OnceLock::new(),
            last: Mutex::default(),
            pins: Pins::default(),
        }
    }

    fn could_speak_h1(&self) -> bool {
        self.opening.hello.as_ref().is_some_and(|hello| hello.offers(b"http/1.1"))
    }

    fn origin(&self, target: &Target) -> Arc<Origin> {
        let shape = Shape { hello: self.opening.hello.clone(), preface: self.opening.preface.get().cloned() };
        self.proxy.pool.origin(target, shape)
    }

    /// The request's origin, and a reason to refuse it if it names conflicting hosts.
    fn origin_of(&self, head: &Parts) -> Result<(Arc<Origin>, Option<Reason>), String> {
        let in_uri = head.uri.authority().map(|authority| authority.as_str());
        let in_headers =
            head.headers.get_all(header::HOST).into_iter().map(|host| host.to_str().unwrap_or_default());
        let mut names = in_uri.into_iter().chain(in_headers);
        let first = names.next();
        let scheme = match head.uri.scheme_str() {
            None => None,
            Some("http" | "ws") => Some(Scheme::Http),
            Some("https" | "wss") => Some(Scheme::Https),
            Some(other) => return Err(format!("the gate speaks http and https, not {other}")),
        };
        let (own_scheme, tunnel, fault) = match &self.entrance {
            Entrance::Tunnel(target) => (target.scheme, Some(target), None),
            Entrance::Misnamed(target) => (target.scheme, Some(target), Some(Reason::HostMismatch)),
            Entrance::Direct(scheme) => (*scheme, None, Some(Reason::NotProxied)),
            Entrance::Absolute => {
                (scheme.unwrap_or(Scheme::Http), None, scheme.is_none().then_some(Reason::NotProxied))
            }
        };
        let named = first
            .ok_or_else(|| "the request names no host".to_owned())
            .and_then(|name| self.origin_named(own_scheme, name));
        let (origin, agrees) = match (named, tunnel) {
            (Ok(origin), tunnel) if tunnel.is_none_or(|target| *target == origin.target) => (origin, true),
            (_, Some(target)) => (self.origin(target), first.is_none()),
            (named, None) => (named?, true),
        };
        let is_same = |name| {
            Some(name) == first || Target::parse(own_scheme, name).is_ok_and(|target| target == origin.target)
        };
        let agrees = agrees && names.all(is_same) && scheme.is_none_or(|scheme| scheme == own_scheme);
        Ok((origin, fault.or((!agrees).then_some(Reason::HostMismatch))))
    }

    fn origin_named(&self, scheme: Scheme, authority: &str) -> Result<Arc<Origin>, String> {
        let mut last = self.last.lock();
        if let Some((_, origin)) =
            last.as_ref().filter(|(name, origin)| origin.target.scheme == scheme && **name == *authority)
        {
            return Ok(origin.clone());
        }
        let target =
            Target::parse(scheme, authority).map_err(|_| "the request's host is not a name or an address")?;
        let origin = self.origin(&target);
        *last = Some((authority.into(), origin.clone()));
        Ok(origin)
    }
}
