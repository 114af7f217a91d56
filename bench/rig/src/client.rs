//! Connections to the origin, direct or through a CONNECT proxy. Loopback only.

use std::{
    net::Ipv4Addr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use clap::ValueEnum;
use http_body_util::{Either, Full};
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Body, Incoming},
    client::conn::{http1, http2},
    header::{CONTENT_TYPE, COOKIE, HOST},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ClientConfig, RootCertStore,
    client::Resumption,
    crypto::{
        CryptoProvider, SupportedKxGroup,
        aws_lc_rs::{DEFAULT_KX_GROUPS, default_provider, kx_group},
    },
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    body::{Filler, Shape, Stalled, drain},
    options::spelled_as_option,
    origin::Tally,
};

// Receive windows of the size that a browser uses.
pub const STREAM_WINDOW: u32 = 6 << 20;
pub const CONNECTION_WINDOW: u32 = 15 << 20;

type Groups = &'static [&'static dyn SupportedKxGroup];
/// Chromium's, in its order. The first two get a key share.
pub static BROWSER_GROUPS: Groups =
    &[kx_group::X25519MLKEM768, kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];

const COOKIES: &str = "sessionid=8f14e45fceea167a5a36dedd4bea2543; theme=dark; locale=en-GB";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Http {
    H1,
    H2,
}
spelled_as_option!(Http);

/// A port on loopback, and the CA of the certificates that it serves.
pub struct Endpoint {
    pub port: u16,
    pub ca: PathBuf,
}

#[derive(Clone)]
pub struct Dialer {
    tls: TlsConnector,
    http: Http,
    pub authority: Arc<str>,
    origin_port: u16,
    port: u16,
    proxied: bool,
    counts: Arc<Counts>,
}

/// Of completed requests, on all of a dialer's connections.
#[derive(Default)]
struct Counts {
    fetched: AtomicU64,
    posted: AtomicU64,
    passed: AtomicU64,
    passed_bytes: AtomicU64,
}

pub struct Connection {
    dialer: Dialer,
    sender: Sender,
}

type Outgoing = Either<Filler, Either<Full<Bytes>, Stalled>>;

enum Sender {
    H1(http1::SendRequest<Outgoing>),
    H2(http2::SendRequest<Outgoing>),
}

impl Http {
    pub fn alpn(self) -> &'static [u8] {
        match self {
            Self::H1 => b"http/1.1",
            Self::H2 => b"h2",
        }
    }
}

impl Dialer {
    /// Trusts only the first hop's CA, so a proxy that tunnels instead of intercepting fails.
    pub fn new(http: Http, origin: &Endpoint, proxy: Option<&Endpoint>) -> Result<Self> {
        Self::offering(DEFAULT_KX_GROUPS, http, origin, proxy)
    }

    /// The same, with these groups for the key exchange.
    pub fn offering(groups: Groups, http: Http, origin: &Endpoint, proxy: Option<&Endpoint>) -> Result<Self> {
        let provider = CryptoProvider { kx_groups: groups.into(), ..default_provider() };
        let first_hop = proxy.unwrap_or(origin);
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(&first_hop.ca)?)?;
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![http.alpn().into()];
        // Every connection pays for a full handshake, whatever the proxy offers.
        config.resumption = Resumption::disabled();
        Ok(Self {
            tls: Arc::new(config).into(),
            http,
            authority: format!("localhost:{}", origin.port).into(),
            port: first_hop.port,
            proxied: proxy.is_some(),
            origin_port: origin.port,
            counts: Arc::default(),
        })
    }

    /// The same client, through another port of the same proxy.
    pub fn via(&self, port: u16) -> Self {
        Self { port, ..self.clone() }
    }

    /// The same client, to another name of the origin.
    pub fn to(&self, host: &str) -> Self {
        Self { authority: format!("{host}:{}", self.origin_port).into(), ..self.clone() }
    }

    /// The number of answered `post`s, on all connections.
    pub fn posted(&self) -> u64 {
        self.counts.posted.load(Relaxed)
    }

    pub fn count_fetch(&self) {
        self.counts.fetched.fetch_add(1, Relaxed);
    }

    /// What must have reached the origin: every `fetch`, and every `post` that was meant to pass.
    pub fn tally(&self) -> Tally {
        let Counts { fetched, passed, passed_bytes, .. } = &*self.counts;
        Tally {
            reads: fetched.load(Relaxed),
            writes: passed.load(Relaxed),
            write_bytes: passed_bytes.load(Relaxed),
        }
    }

    pub async fn secure(&self) -> Result<TlsStream<TcpStream>> {
        let mut tcp = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
        tcp.set_nodelay(true)?;
        if self.proxied {
            tunnel(&mut tcp, &self.authority).await?;
        }
        let host = self.authority.split(':').next().unwrap_or_default().to_owned();
        Ok(self.tls.connect(host.try_into()?, tcp).await?)
    }

    pub async fn dial(&self) -> Result<Connection> {
        let tls = self.secure().await?;
        let sender = match self.http {
            Http::H1 => {
                let (sender, driver) = http1::handshake(TokioIo::new(tls)).await?;
                tokio::spawn(driver);
                Sender::H1(sender)
            }
            Http::H2 => {
                ensure!(tls.get_ref().1.alpn_protocol() == Some(Http::H2.alpn()), "h2 was not offered");
                let (sender, driver) = http2::Builder::new(TokioExecutor::new())
                    .initial_stream_window_size(STREAM_WINDOW)
                    .initial_connection_window_size(CONNECTION_WINDOW)
                    .handshake(TokioIo::new(tls))
                    .await?;
                tokio::spawn(driver);
                Sender::H2(sender)
            }
        };
        Ok(Connection { dialer: self.clone(), sender })
    }
}

async fn tunnel(tcp: &mut TcpStream, authority: &str) -> Result<()> {
    tcp.write_all(format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n").as_bytes()).await?;
    // A TLS server speaks second, so nothing can follow the head of a 200.
    let mut head = Vec::with_capacity(256);
    while !head.windows(4).any(|end| end == b"\r\n\r\n") {
        ensure!(tcp.read_buf(&mut head).await? > 0 && head.len() <= 8192, "no usable reply to CONNECT");
    }
    ensure!(head.get(9..12) == Some(b"200"), "CONNECT was refused: {}", String::from_utf8_lossy(&head));
    Ok(())
}

impl Connection {
    /// A lane for a parallel request, as a browser finds one: an h2 stream or an h1 connection.
    pub async fn lane(&self) -> Result<Self> {
        match &self.sender {
            Sender::H1(_) => self.dialer.dial().await,
            Sender::H2(sender) => {
                Ok(Self { dialer: self.dialer.clone(), sender: Sender::H2(sender.clone()) })
            }
        }
    }

    pub fn is_open(&self) -> bool {
        match &self.sender {
            Sender::H1(sender) => !sender.is_closed(),
            Sender::H2(sender) => !sender.is_closed(),
        }
    }

    /// Downloads `len` bytes, failing unless exactly that many arrive.
    pub async fn fetch(&mut self, len: u64) -> Result<()> {
        self.fetch_slowly(len, Duration::ZERO).await
    }

    pub async fn fetch_slowly(&mut self, len: u64, crawl: Duration) -> Result<()> {
        self.fetch_from(&format!("/bytes/{len}"), len, crawl).await
    }

    pub async fn fetch_from(&mut self, path: &str, len: u64, crawl: Duration) -> Result<()> {
        let received = drain(self.get(path).await?, crawl).await?;
        ensure!(received == len, "received {received} of {len} bytes");
        self.dialer.count_fetch();
        Ok(())
    }

    pub async fn get(&mut self, path: &str) -> Result<Incoming> {
        let response = self.send(Method::GET, path, Shape::Binary, Either::Left(Filler::binary(0))).await?;
        ensure!(response.status() == StatusCode::OK, "GET {path} got {}", response.status());
        Ok(response.into_body())
    }

    pub async fn post(&mut self, path: &str, body: Filler, expected: StatusCode) -> Result<()> {
        self.post_any(path, body.shape, Either::Left(body), expected).await
    }

    pub async fn post_text(
        &mut self,
        path: &str,
        shape: Shape,
        text: String,
        expected: StatusCode,
    ) -> Result<()> {
        self.post_any(path, shape, Either::Right(Either::Left(text.into())), expected).await
    }

    /// Sends a request as it is, whose URL is a path. A write counts as passed unless the gate has answered it.
    pub async fn replay(&mut self, request: Request<Bytes>) -> Result<StatusCode> {
        let (len, is_safe) = (request.body().len() as u64, request.method().is_safe());
        let response =
            self.send_request(request.map(|body| Either::Right(Either::Left(body.into())))).await?;
        let (status, is_refused) = (response.status(), response.headers().contains_key("writegate-id"));
        drain(response.into_body(), Duration::ZERO).await?;
        if !is_safe && !is_refused {
            self.dialer.counts.passed.fetch_add(1, Relaxed);
            self.dialer.counts.passed_bytes.fetch_add(len, Relaxed);
        }
        Ok(status)
    }

    /// Returns only if the upload is answered or cut off.
    pub async fn stall(&mut self, path: &str, body: Stalled) -> Result<StatusCode> {
        Ok(self
            .send(Method::POST, path, body.whole.shape, Either::Right(Either::Right(body)))
            .await?
            .status())
    }

    async fn post_any(
        &mut self,
        path: &str,
        shape: Shape,
        body: Outgoing,
        expected: StatusCode,
    ) -> Result<()> {
        let len = body.size_hint().lower();
        let response = self.send(Method::POST, path, shape, body).await?;
        ensure!(response.status() == expected, "POST {path} got {}, not {expected}", response.status());
        drain(response.into_body(), Duration::ZERO).await?;
        self.dialer.counts.posted.fetch_add(1, Relaxed);
        if expected.is_success() {
            self.dialer.counts.passed.fetch_add(1, Relaxed);
            self.dialer.counts.passed_bytes.fetch_add(len, Relaxed);
        }
        Ok(())
    }

    async fn send(
        &mut self,
        method: Method,
        path: &str,
        shape: Shape,
        body: Outgoing,
    ) -> Result<Response<Incoming>> {
        let mut request = Request::builder().method(method).uri(path);
        if !body.is_end_stream() {
            request = request.header(CONTENT_TYPE, shape.content_type());
        }
        if shape == Shape::Form {
            request = request.header(COOKIE, COOKIES);
        }
        self.send_request(request.body(body)?).await
    }

    async fn send_request(&mut self, mut request: Request<Outgoing>) -> Result<Response<Incoming>> {
        let authority = &*self.dialer.authority;
        Ok(match &mut self.sender {
            Sender::H1(sender) => {
                request.headers_mut().insert(HOST, authority.parse()?);
                sender.ready().await?;
                sender.send_request(request).await?
            }
            Sender::H2(sender) => {
                *request.uri_mut() = format!("https://{authority}{}", request.uri()).parse()?;
                sender.ready().await?;
                sender.send_request(request).await?
            }
        })
    }
}
