//! A site that logs all that reaches it.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use futures_util::{FutureExt, SinkExt, StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, Request, Response, Version};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::{JoinHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::derive_accept_key, protocol::Role},
};
use tokio_util::sync::CancellationToken;

use super::{
    Raw,
    body::{self, Body},
    raw,
    tls::{self, Leaf},
    until,
};

/// What an origin speaks. All but `Plain` are TLS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Plain,
    H1,
    H2,
    Both,
}

/// One request. It is logged as soon as its head arrives, and filled in as its body is read.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub method: String,
    /// With the query.
    pub path: String,
    pub version: Version,
    pub headers: HeaderMap,
    /// The head as it was spelled, at an origin that `speaks` raw bytes.
    pub head: String,
    /// The first MiB or so.
    pub body: Vec<u8>,
    pub size: u64,
    pub trailers: HeaderMap,
    /// Whether the body came whole, once it has ended.
    pub whole: Option<bool>,
    /// The messages that followed, if it opened a WebSocket.
    pub messages: Vec<String>,
    digest: Sha256,
}

impl Seen {
    pub fn sha256(&self) -> String {
        hex::encode(self.digest.clone().finalize())
    }
}

type Entry = Arc<Mutex<Seen>>;
type Handler = Arc<dyn Fn(Request<Body>) -> BoxFuture<'static, io::Result<Response<Body>>> + Send + Sync>;

#[derive(Default)]
struct Site {
    log: Mutex<Vec<Entry>>,
    connections: AtomicUsize,
    routes: Mutex<HashMap<String, Handler>>,
    script: Mutex<Option<Bytes>>,
    resets: Mutex<Vec<(String, h2::Reason)>>,
}

/// hyper resets a stream with the reason that it finds among an error's causes.
#[derive(Debug, thiserror::Error)]
#[error("reset")]
struct Reset(#[source] h2::Error);

/// Unless told otherwise it reads each request whole and answers `ok`, and echoes on a WebSocket.
pub struct Origin {
    pub address: SocketAddr,
    wire: Wire,
    site: Arc<Site>,
    server: JoinHandle<()>,
}

impl Origin {
    pub async fn new(wire: Wire) -> Self {
        Self::with(wire, Ipv4Addr::LOCALHOST.into(), Leaf::Valid).await
    }

    pub async fn with(wire: Wire, ip: IpAddr, leaf: Leaf) -> Self {
        let alpn: Option<&[&str]> = match wire {
            Wire::Plain => None,
            Wire::H1 => Some(&["http/1.1"]),
            Wire::H2 => Some(&["h2"]),
            Wire::Both => Some(&["h2", "http/1.1"]),
        };
        Self::listening(wire, ip, alpn.map(|alpn| tls::server(leaf, alpn).into())).await
    }

    /// It takes only a client with a certificate of `tls::identity`.
    pub async fn requiring_a_certificate(version: &'static rustls::SupportedProtocolVersion) -> Self {
        Self::listening(Wire::Both, Ipv4Addr::LOCALHOST.into(), Some(tls::mutual(version).into())).await
    }

    pub async fn with_tls(config: Arc<rustls::ServerConfig>) -> Self {
        Self::listening(Wire::Both, Ipv4Addr::LOCALHOST.into(), Some(config.into())).await
    }

    async fn listening(wire: Wire, ip: IpAddr, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind((ip, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let site = Arc::<Site>::default();
        let server = tokio::spawn(site.clone().listen(listener, tls));
        Self { address, wire, site, server }
    }

    pub fn url(&self, path: &str) -> String {
        let scheme = if self.wire == Wire::Plain { "http" } else { "https" };
        format!("{scheme}://{}{path}", self.address)
    }

    /// The same place under a name, such as `shop.localhost`.
    pub fn url_at(&self, host: &str, path: &str) -> String {
        self.url(path).replacen("127.0.0.1", host, 1)
    }

    /// Scripts the answer at `path`. An error drops the connection, or resets an h2 stream.
    pub fn on<F>(&self, path: &str, handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = io::Result<Response<Body>>> + Send + 'static,
    {
        self.site.routes.lock().insert(path.into(), Arc::new(move |request| handler(request).boxed()));
    }

    /// A fixed answer at `path`, given once the request has come whole.
    pub fn answers(&self, path: &str, status: u16, headers: &[(&str, &str)], text: &str) {
        let (head, _) = response(status, headers, body::full("")).into_parts();
        let text = text.to_owned();
        self.on(path, move |request| {
            let response = Response::from_parts(head.clone(), body::full(text.clone()));
            body::drain(request.into_body()).map(|read| read.map(|_| response))
        });
    }

    /// Takes the whole request at `path`, then drops it with no answer.
    pub fn hangs_up(&self, path: &str) {
        self.on(path, |request| body::drain(request.into_body()).map(|_| Err(io::Error::other("hung up"))));
    }

    /// Resets so many h2 streams at `path`, and logs none of them.
    pub fn resets(&self, path: &str, reason: h2::Reason, times: usize) {
        self.site.resets.lock().extend(vec![(path.into(), reason); times]);
    }

    /// Takes each request at `path` whole, and keeps it waiting until the token is cancelled.
    pub fn stalls(&self, path: &str) -> CancellationToken {
        let go = CancellationToken::new();
        let theirs = go.clone();
        self.on(path, move |request| {
            let go = theirs.clone();
            async move {
                body::drain(request.into_body()).await?;
                go.cancelled().await;
                Ok(response(200, &[], body::full("ok")))
            }
        });
        go
    }

    /// Answers each HTTP/1 request on later connections with exactly these bytes.
    pub fn speaks(&self, bytes: impl Into<Bytes>) {
        *self.site.script.lock() = Some(bytes.into());
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.site.log.lock().iter().map(|entry| entry.lock().clone()).collect()
    }

    /// The log so far, as `METHOD path`.
    pub fn lines(&self) -> Vec<String> {
        self.seen().iter().map(|seen| format!("{} {}", seen.method, seen.path)).collect()
    }

    /// Gives the log and starts afresh, the count of connections too.
    pub fn take(&self) -> Vec<Seen> {
        self.site.connections.store(0, Ordering::SeqCst);
        self.site.log.lock().drain(..).map(|entry| entry.lock().clone()).collect()
    }

    /// Like `take`, where exactly one request must have come.
    #[track_caller]
    pub fn only(&self) -> Seen {
        assert_eq!(self.lines().len(), 1, "{:?}", self.lines());
        self.take().remove(0)
    }

    pub async fn sees(&self, what: &str, test: impl Fn(&Seen) -> bool) -> Seen {
        until(what, || self.seen().into_iter().find(&test)).await
    }

    pub fn connections(&self) -> usize {
        self.site.connections.load(Ordering::SeqCst)
    }

    #[track_caller]
    pub fn saw_nothing(&self) {
        assert!(self.lines().is_empty(), "the origin saw {:?}", self.lines());
    }
}

impl Drop for Origin {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Site {
    async fn listen(self: Arc<Self>, listener: TcpListener, tls: Option<TlsAcceptor>) {
        let mut connections = JoinSet::new();
        while let Ok((tcp, _)) = listener.accept().await {
            self.connections.fetch_add(1, Ordering::SeqCst);
            connections.spawn(self.clone().serve(tcp, tls.clone()));
        }
    }

    async fn serve(self: Arc<Self>, tcp: TcpStream, tls: Option<TlsAcceptor>) -> Option<()> {
        tcp.set_nodelay(true).ok()?;
        let (is_h2, peer) = match tls {
            None => (false, Raw::new(tcp)),
            Some(tls) => {
                let stream = tls.accept(tcp).await.ok()?;
                (stream.get_ref().1.alpn_protocol() == Some(b"h2"), Raw::new(stream))
            }
        };
        let script = self.script.lock().clone();
        if let Some(script) = script {
            return self.recite(peer, &script).await;
        }
        let (io, service) = (TokioIo::new(peer.0), service_fn(move |request| self.clone().answer(request)));
        if is_h2 {
            let mut server = http2::Builder::new(TokioExecutor::new());
            server.max_header_list_size(1 << 20).serve_connection(io, service).await.ok()
        } else {
            http1::Builder::new().serve_connection(io, service).with_upgrades().await.ok()
        }
    }

    async fn recite(&self, mut peer: Raw, script: &[u8]) -> Option<()> {
        loop {
            let head = peer.try_head().await?;
            let mut words = head.split_whitespace().map(String::from);
            let (method, path, headers) = (words.next()?, words.next()?, raw::headers(&head));
            let entry = self.note(Seen { method, path, headers: headers.clone(), head, ..Seen::default() });
            let body = peer.body(&headers).await;
            entry.lock().body = body.into();
            peer.try_send(script).await.ok()?;
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let is_its = |(path, _): &mut (String, _)| {
            request.version() == Version::HTTP_2 && path == request.uri().path()
        };
        if let Some((_, reason)) = self.resets.lock().extract_if(.., is_its).next() {
            return Err(io::Error::other(Reset(reason.into())));
        }
        let entry = self.note(Seen {
            method: request.method().to_string(),
            path: request.uri().path_and_query().map(ToString::to_string).unwrap_or_default(),
            version: request.version(),
            headers: request.headers().clone(),
            ..Seen::default()
        });
        let request = request.map(|body| logged(body, entry.clone()));
        let handler = self.routes.lock().get(request.uri().path()).cloned();
        match handler {
            Some(handler) => handler(request).await,
            None if request.headers().contains_key("sec-websocket-key") => Ok(echo(request, entry)),
            None => {
                let text = if request.method() == "HEAD" { "" } else { "ok" };
                // In a task of its own, so that the log shows how the body ended even if the peer is gone.
                tokio::spawn(body::drain(request.into_body())).await??;
                Ok(response(200, &[], body::full(text)))
            }
        }
    }

    fn note(&self, seen: Seen) -> Entry {
        let entry = Arc::new(Mutex::new(seen));
        self.log.lock().push(entry.clone());
        entry
    }
}

fn logged(body: Incoming, entry: Entry) -> Body {
    let frames = stream::unfold((body, entry), async |(mut body, entry)| {
        let frame = body.frame().await;
        let mut seen = entry.lock();
        match &frame {
            None => seen.whole = seen.whole.or(Some(true)),
            Some(Err(_)) => seen.whole = Some(false),
            Some(Ok(frame)) => {
                let data = frame.data_ref().cloned().unwrap_or_default();
                if seen.size < body::MIB {
                    seen.body.extend_from_slice(&data);
                }
                seen.size += data.len() as u64;
                seen.digest.update(&data);
                seen.trailers.extend(frame.trailers_ref().cloned().unwrap_or_default());
            }
        }
        drop(seen);
        Some((frame?.map_err(io::Error::other), (body, entry)))
    });
    StreamBody::new(frames).boxed_unsync()
}

/// Accepts a WebSocket, with the first subprotocol offered.
fn echo(request: Request<Body>, entry: Entry) -> Response<Body> {
    let accept = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    let offered = request.headers().get("sec-websocket-protocol").map(|list| list.to_str().unwrap());
    let mut headers =
        vec![("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-accept", &accept)];
    headers.extend(offered.and_then(|list| list.split(',').next()).map(|it| ("sec-websocket-protocol", it)));
    let response = response(101, &headers, body::full(""));
    tokio::spawn(async move {
        let io = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
        let mut socket = WebSocketStream::from_raw_socket(io, Role::Server, None).await;
        while let Some(Ok(message)) = socket.next().await {
            if message.is_text() || message.is_binary() {
                entry.lock().messages.push(message.to_string());
                socket.send(message).await.ok()?;
            }
        }
        Some(())
    });
    response
}

pub fn response(status: u16, headers: &[(&str, &str)], body: Body) -> Response<Body> {
    let start = Response::builder().status(status);
    headers.iter().fold(start, |response, &(name, value)| response.header(name, value)).body(body).unwrap()
}

/// A port that refuses connections, and that nothing else can take while the socket lives.
pub fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}
