//! Opens connections to origins. No other code may (see `.clippy.toml`).

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::HeaderValue;
use rustls::pki_types::CertificateDer;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::{
    address::{self, Refusal, Space},
    parent::{self, Parent},
    tcp,
    tls::{self, Distrust, Hello, Identity, TlsClient},
};
use crate::{
    model::{Host, Reason, Scheme, Target},
    sys::home::Home,
};

const PATIENCE: Duration = Duration::from_secs(30);
/// How long one address has to itself before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// How long a look-up may take behind a parent proxy, where this machine may have no working DNS.
const DNS_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the gate can't check its address: {0}")]
    Unchecked(io::Error),
    #[error("its name does not resolve: {0}")]
    Dns(io::Error),
    #[error("can't connect: {0}")]
    Connect(io::Error),
    #[error(transparent)]
    Certificate(Box<Distrust>),
    #[error("{0} ({1})")]
    ClientCertificate(&'static str, String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("TLS failed: it speaks no version of HTTP that was offered")]
    NoProtocol,
    #[error("it closed the connection first: {0}")]
    Closed(String),
    #[error("it turned the request away unprocessed: {0}")]
    TurnedAway(String),
    #[error("no connection within {} s", PATIENCE.as_secs())]
    Timeout,
    #[error("the parent proxy failed: {0}")]
    Parent(Box<Error>),
    #[error("the parent proxy gave no tunnel: {0}")]
    Tunnel(#[from] parent::Error),
}

impl Error {
    pub fn reason(&self) -> Reason {
        if matches!(self, Self::Refused(_)) { Reason::AddressRefused } else { Reason::OriginUnreachable }
    }

    /// The error type of RFC 9209.
    pub fn proxy_status(&self) -> &'static str {
        match self {
            Self::Refused(_) => "destination_ip_prohibited",
            Self::Unchecked(_) => "proxy_internal_error",
            Self::Dns(_) => "dns_error",
            Self::Connect(error) => match error.kind() {
                io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable => {
                    "destination_ip_unroutable"
                }
                _ => "connection_refused",
            },
            Self::Parent(error) => error.proxy_status(),
            Self::Tunnel(_) | Self::TurnedAway(_) => "destination_unavailable",
            Self::Certificate(_) => "tls_certificate_error",
            Self::ClientCertificate(..) => "tls_alert_received",
            Self::Tls(_) | Self::NoProtocol => "tls_protocol_error",
            Self::Closed(_) => "connection_terminated",
            Self::Timeout => "connection_timeout",
        }
    }
}

/// The versions of HTTP to offer an origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    H1,
    /// h2 only if the origin will have nothing else.
    H1First,
    Either,
    H2,
}

impl Offer {
    pub(super) fn protocols(self) -> &'static [&'static [u8]] {
        match self {
            Self::H1 | Self::H1First => &[b"http/1.1"],
            Self::Either => &[b"h2", b"http/1.1"],
            Self::H2 => &[b"h2"],
        }
    }
}

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// Who reads the requests on a connection.
pub enum Form {
    Origin,
    /// A parent proxy, which wants whole URLs and these credentials.
    Parent(Option<HeaderValue>),
}

pub struct Stream {
    pub io: Box<dyn Io>,
    pub is_h2: bool,
    pub form: Form,
    pub space: Space,
}

impl Stream {
    pub(super) fn new(io: impl Io + 'static, is_h2: bool) -> Self {
        Self { io: Box::new(io), is_h2, form: Form::Origin, space: Space::Unknown }
    }
}

pub struct Dialer {
    pub home: Home,
    own_tls: tls::own::Trust,
    #[cfg(feature = "boringssl")]
    roots: Arc<tls::site::Roots>,
    parent: Option<Parent>,
}

impl Dialer {
    /// The browser verifies nothing behind the gate, so this check of an origin is the only one.
    pub fn new(home: Home, extra_roots: Vec<CertificateDer<'static>>, parent: Option<Parent>) -> Self {
        Self {
            home,
            #[cfg(feature = "boringssl")]
            roots: Arc::new(tls::site::Roots::new(extra_roots.clone())),
            own_tls: tls::own::trust(extra_roots),
            parent,
        }
    }

    fn own_client(&self, identity: Option<Arc<Identity>>) -> TlsClient {
        TlsClient::Own(tls::own::Client::new(self.own_tls.clone(), identity))
    }

    /// For the sites of one session.
    pub fn site_client(&self, identity: Option<Arc<Identity>>) -> TlsClient {
        #[cfg(feature = "boringssl")]
        return TlsClient::Site(tls::site::Client::new(self.roots.clone(), identity));
        #[cfg(not(feature = "boringssl"))]
        self.own_client(identity)
    }

    /// Whether nobody on the way to `target` can read what is sent to it.
    pub fn is_secure(&self, target: &Target) -> bool {
        target.scheme == Scheme::Https || self.is_local(target)
    }

    /// Whether what is sent to `target` stays on this machine. Only the gate resolves `localhost`.
    pub fn is_local(&self, target: &Target) -> bool {
        target.host.is_loopback() && !self.parent.as_ref().is_some_and(|parent| parent.serves(target))
    }

    /// An HTTP/1 connection for a request of the gate's own, to a target that the host's settings name.
    pub async fn dial_own(&self, target: &Target, identity: Option<Arc<Identity>>) -> Result<Stream, Error> {
        let is_named = |ip| target.host == Host::Ip(ip);
        self.dial(target, Offer::H1First, &self.own_client(identity), None, &is_named).await
    }

    /// `hello` is that of the client for whom the connection is made.
    pub async fn dial(
        &self,
        target: &Target,
        offer: Offer,
        tls: &TlsClient,
        hello: Option<&Hello>,
        is_named: &(dyn Fn(IpAddr) -> bool + Sync),
    ) -> Result<Stream, Error> {
        let check = |addresses: &[SocketAddr]| {
            addresses.iter().try_for_each(|&address| {
                let refusal = address::check(&self.home, address, is_named).map_err(Error::Unchecked)?;
                refusal.map_or(Ok(()), |refusal| Err(Error::Refused(refusal)))
            })
        };
        let (mut offer, mut hello) = (offer, hello.filter(|_| tls.mirrors()));
        let dial = async {
            loop {
                let attempt = async {
                    if let Some(parent) = self.parent.as_ref().filter(|parent| parent.serves(target)) {
                        check(&possible_addresses(target).await)?;
                        // The parent must not be shown a site's certificate.
                        let own = self.own_client(None);
                        let stream = Box::pin(dial_through(parent, &own, target, offer, tls, hello)).await?;
                        return Ok(Stream { space: Space::of_host(&target.host), ..stream });
                    }
                    let addresses = resolve(&target.host, target.port).await?;
                    // The addresses that were checked are the ones dialled, so a second look-up can't differ.
                    check(&addresses)?;
                    let tcp = connect(&addresses).await?;
                    let space = Space::of(tcp.peer_addr().map_err(Error::Connect)?.ip());
                    Ok(Stream { space, ..open(tcp, target, offer, tls, hello).await? })
                };
                match attempt.await {
                    Err(Error::NoProtocol) if offer == Offer::H1First => offer = Offer::H2,
                    // The site may have picked something of the client's hello that the gate can only offer.
                    Err(Error::Tls(_) | Error::NoProtocol) if hello.is_some() => hello = None,
                    dialled => return dialled,
                }
            }
        };
        timeout(PATIENCE, dial).await.unwrap_or(Err(Error::Timeout))
    }
}

/// The addresses at which a parent proxy may find `target`. It has its own DNS, so any name may mean this machine.
async fn possible_addresses(target: &Target) -> Vec<SocketAddr> {
    let found = timeout(DNS_PATIENCE, resolve(&target.host, target.port)).await;
    let here = matches!(target.host, Host::Name(_)).then(|| (Ipv4Addr::LOCALHOST, target.port).into());
    found.into_iter().flatten().flatten().chain(here).collect()
}

async fn dial_through(
    parent: &Parent,
    parent_tls: &TlsClient,
    target: &Target,
    offer: Offer,
    tls: &TlsClient,
    hello: Option<&Hello>,
) -> Result<Stream, Error> {
    let reach = async {
        let addresses = resolve(&parent.target.host, parent.target.port).await?;
        open(connect(&addresses).await?, &parent.target, Offer::H1, parent_tls, None).await
    };
    let mut stream = reach.await.map_err(|error| Error::Parent(error.into()))?;
    // Proxies pass on neither an upgrade nor h2, so those take a tunnel, as TLS does.
    if target.scheme == Scheme::Http && offer == Offer::H1First {
        return Ok(Stream { form: Form::Parent(parent.credentials.clone()), ..stream });
    }
    parent.tunnel(&mut stream.io, target).await?;
    open(stream.io, target, offer, tls, hello).await
}

async fn open(
    io: impl Io + 'static,
    target: &Target,
    offer: Offer,
    tls: &TlsClient,
    hello: Option<&Hello>,
) -> Result<Stream, Error> {
    match target.scheme {
        Scheme::Http => Ok(Stream::new(io, offer == Offer::H2)),
        Scheme::Https => tls.connect(io, &target.host, offer, hello).await,
    }
}

async fn resolve(host: &Host, port: u16) -> Result<Vec<SocketAddr>, Error> {
    match host {
        Host::Ip(ip) => Ok(vec![(*ip, port).into()]),
        _ if host.is_within("localhost") => {
            Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()])
        }
        Host::Name(name) => {
            let mut found: Vec<_> =
                tokio::net::lookup_host((&**name, port)).await.map_err(Error::Dns)?.collect();
            // The other family comes second, in case the first has no route.
            if let Some(other) = found.iter().position(|address| address.is_ipv4() != found[0].is_ipv4()) {
                found.swap(1, other);
            }
            Ok(found)
        }
    }
}

async fn connect(addresses: &[SocketAddr]) -> Result<TcpStream, Error> {
    let (mut untried, mut attempts, mut first_error) = (addresses.iter(), FuturesUnordered::new(), None);
    loop {
        #[expect(clippy::disallowed_methods, reason = "this is the one way out")]
        attempts.extend(untried.next().map(|&address| TcpStream::connect(address)));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => {
                stream.set_nodelay(true).and_then(|()| tcp::keep_alive(&stream)).map_err(Error::Connect)?;
                return Ok(stream);
            }
            Ok(Some(Err(error))) => first_error = first_error.or(Some(error)),
            Ok(None) => {
                return Err(Error::Connect(
                    first_error.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()),
                ));
            }
            Err(_still_trying) => {}
        }
    }
}
