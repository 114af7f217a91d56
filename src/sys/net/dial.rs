//! Opens connections to origins. No other code may (see `.clippy.toml`).

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::HeaderValue;
use rustls::{
    AlertDescription, ClientConfig,
    pki_types::{CertificateDer, ServerName},
    sign::CertifiedKey,
};
use rustls_platform_verifier::Verifier;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::{
    address::{self, Refusal},
    client_auth::{self, TlsClient},
    parent::{self, Parent},
    tcp,
    wire::{Gather, ReadAhead, TLS_BUFFER},
};
use crate::{
    model::{Host, Reason, Scheme, Target},
    sys::home::Home,
};

const PATIENCE: Duration = Duration::from_secs(30);
/// How long one address has to itself before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// Behind a parent proxy, this machine may have no working DNS.
const GLANCE: Duration = Duration::from_secs(1);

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
    #[error("its certificate is not trusted ({0}); for a private CA, set WRITEGATE_UPSTREAM_CA")]
    Certificate(String),
    #[error("{0} ({1})")]
    ClientCertificate(&'static str, String),
    #[error("TLS failed: {0}")]
    Tls(io::Error),
    #[error("it closed the connection first: {0}")]
    Closed(String),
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
            Self::Tunnel(_) => "destination_unavailable",
            Self::Certificate(_) => "tls_certificate_error",
            Self::ClientCertificate(..) => "tls_alert_received",
            Self::Tls(_) => "tls_protocol_error",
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
}

pub struct Dialer {
    pub home: Home,
    tls: ClientConfig,
    parent: Option<Parent>,
}

impl Dialer {
    /// The browser verifies nothing behind the gate, so this check of an origin is the only one.
    pub fn new(
        home: Home,
        extra_roots: Vec<CertificateDer<'static>>,
        parent: Option<Parent>,
    ) -> Result<Self, rustls::Error> {
        Ok(Self { home, tls: verifying(extra_roots)?, parent })
    }

    pub fn tls_client(&self, certificate: Option<Arc<CertifiedKey>>) -> TlsClient {
        TlsClient::new(self.tls.clone(), certificate)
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
    pub async fn dial_own(
        &self,
        target: &Target,
        certificate: Option<Arc<CertifiedKey>>,
    ) -> Result<Stream, Error> {
        self.dial(target, Offer::H1First, &self.tls_client(certificate), &|ip| target.host == Host::Ip(ip))
            .await
    }

    pub async fn dial(
        &self,
        target: &Target,
        offer: Offer,
        tls: &TlsClient,
        is_named: &(dyn Fn(IpAddr) -> bool + Sync),
    ) -> Result<Stream, Error> {
        let check = |addresses: &[SocketAddr]| {
            addresses.iter().try_for_each(|&address| {
                let refusal = address::check(&self.home, address, is_named).map_err(Error::Unchecked)?;
                refusal.map_or(Ok(()), |refusal| Err(Error::Refused(refusal)))
            })
        };
        let attempt = async |offer| {
            if let Some(parent) = self.parent.as_ref().filter(|parent| parent.serves(target)) {
                check(&guesses(target).await)?;
                // The parent must not be shown a site's certificate.
                return Box::pin(through(parent, &self.tls_client(None), target, offer, tls)).await;
            }
            let addresses = resolve(&target.host, target.port).await?;
            // The addresses that were checked are the ones dialled, so a second look-up can't differ.
            check(&addresses)?;
            open(connect(&addresses).await?, target, offer, tls).await
        };
        let dial = async {
            match attempt(offer).await {
                Err(Error::Tls(error)) if offer == Offer::H1First && wants_another_protocol(&error) => {
                    attempt(Offer::H2).await
                }
                dialled => dialled,
            }
        };
        timeout(PATIENCE, dial).await.unwrap_or(Err(Error::Timeout))
    }
}

/// A TLS client that trusts these roots beside the system's.
pub fn verifying(extra_roots: Vec<CertificateDer<'static>>) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier::new_with_extra_roots(extra_roots, provider.clone())?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// Where a parent proxy may take `target` to be. It has its own DNS, so any name may mean this machine.
async fn guesses(target: &Target) -> Vec<SocketAddr> {
    let found = timeout(GLANCE, resolve(&target.host, target.port)).await;
    let here = matches!(target.host, Host::Name(_)).then(|| (Ipv4Addr::LOCALHOST, target.port).into());
    found.into_iter().flatten().flatten().chain(here).collect()
}

async fn through(
    parent: &Parent,
    parent_tls: &TlsClient,
    target: &Target,
    offer: Offer,
    tls: &TlsClient,
) -> Result<Stream, Error> {
    let reach = async {
        let addresses = resolve(&parent.target.host, parent.target.port).await?;
        open(connect(&addresses).await?, &parent.target, Offer::H1, parent_tls).await
    };
    let mut stream = reach.await.map_err(|error| Error::Parent(error.into()))?;
    // Proxies pass on neither an upgrade nor h2, so those take a tunnel, as TLS does.
    if target.scheme == Scheme::Http && offer == Offer::H1First {
        return Ok(Stream { form: Form::Parent(parent.credentials.clone()), ..stream });
    }
    parent.tunnel(&mut stream.io, target).await?;
    open(stream.io, target, offer, tls).await
}

async fn open(
    io: impl Io + 'static,
    target: &Target,
    offer: Offer,
    tls: &TlsClient,
) -> Result<Stream, Error> {
    match target.scheme {
        Scheme::Http => Ok(Stream { io: Box::new(io), is_h2: offer == Offer::H2, form: Form::Origin }),
        Scheme::Https => secure(io, &target.host, offer, tls).await,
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

async fn secure(io: impl Io + 'static, host: &Host, offer: Offer, tls: &TlsClient) -> Result<Stream, Error> {
    let name = ServerName::try_from(host.bare()).map_err(|error| Error::Tls(io::Error::other(error)))?;
    let protocols: &[&[u8]] = match offer {
        Offer::H1 | Offer::H1First => &[b"http/1.1"],
        Offer::Either => &[b"h2", b"http/1.1"],
        Offer::H2 => &[b"h2"],
    };
    let connector = tls.connector.with_alpn(protocols.iter().map(|protocol| protocol.to_vec()).collect());
    let (asked_before, start) = (tls.times_asked(), Instant::now());
    let was_asked = || tls.times_asked() > asked_before;
    let mut stream = connector
        .connect_with(name, ReadAhead::new(io), |tls| tls.set_buffer_limit(Some(TLS_BUFFER)))
        .await
        .map_err(|error| match tls_error(&error) {
            Some(rustls::Error::InvalidCertificate(cause)) => Error::Certificate(cause.to_string()),
            _ if was_asked() => Error::ClientCertificate(tls.remedy(), error.to_string()),
            _ => Error::Tls(error),
        })?;
    if was_asked() {
        let verdict = client_auth::await_verdict(&mut stream, start.elapsed()).await;
        verdict.map_err(|cause| Error::ClientCertificate(tls.remedy(), cause))?;
    }
    Ok(Stream {
        is_h2: stream.get_ref().1.alpn_protocol() == Some(b"h2"),
        io: Box::new(Gather::new(stream)),
        form: Form::Origin,
    })
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn wants_another_protocol(error: &io::Error) -> bool {
    tls_error(error) == Some(&rustls::Error::AlertReceived(AlertDescription::NoApplicationProtocol))
}
