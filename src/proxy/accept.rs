//! From a client's connection to its requests: CONNECT, TLS, and either version of HTTP.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{HeaderMap, Method, Request, Response, StatusCode, Version};
use hyper::{body::Incoming, server::conn, service::service_fn, upgrade::OnUpgrade};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::server::Acceptor;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{LazyConfigAcceptor, server::TlsStream};

use super::{
    Proxy, answer,
    body::Reply,
    headers::{H1_BUFFER, H2_FRAME, H2_WINDOW, MOST_HEADER_BYTES, MOST_HEADERS},
    parting,
    places::Surplus,
    route::{self, Client, Entrance, Pending},
    sniff::{Protocol, Rewind},
};
use crate::{
    cutter::Cutter,
    model::{Action, Channel, Host, Reason, Scheme, Target},
    net::{
        tcp,
        wire::{Cork, Gather, ReadAhead, TLS_BUFFER},
    },
    policy,
};

const HANDSHAKE: Duration = Duration::from_secs(30);
/// How long an HTTP/1 client has, from its last answer, to finish its next head.
const NEXT_HEAD: Duration = Duration::from_secs(120);

type Plain = Rewind<TcpStream>;

/// A client's connection, in TLS or not.
trait Wire: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    fn tcp(&self) -> &TcpStream;
}

impl Wire for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Wire for Gather<Box<TlsStream<ReadAhead<Plain>>>> {
    fn tcp(&self) -> &TcpStream {
        &self.inner.get_ref().0.inner.inner
    }
}

/// Serves one connection to the proxy's port. Each stage is boxed, so that a connection that sits
/// idle in a late one does not keep the memory of all.
pub async fn connection(proxy: &Arc<Proxy>, stream: TcpStream, surplus: Option<Surplus>) {
    if !proxy.address.ip().is_loopback() && tcp::keep_alive(&stream).is_err() {
        return;
    }
    let mut io = Rewind::new(stream);
    let own_port = |host| Target { scheme: Scheme::Http, host, port: proxy.address.port() };
    match io.sniff().await {
        None => {}
        Some(Protocol::Http1) => {
            if let Some((target, io)) = Box::pin(front_door(proxy, io, surplus.clone())).await {
                tunnel(proxy, target, io, surplus).await;
            }
        }
        // The browser resolves every name to this port, so a context that has no proxy lands here.
        Some(Protocol::Tls) => intercept(proxy, None, io, surplus).await,
        Some(_) => Box::pin(refuse(proxy, &own_port(Host::Ip(proxy.address.ip())), &io.ahead)).await,
    }
}

/// Takes a connection past the limit as far as its first request, to say why it is not served.
pub async fn turn_away(proxy: &Arc<Proxy>, stream: TcpStream, surplus: Surplus) {
    tokio::select! {
        () = connection(proxy, stream, Some(surplus.clone())) => {}
        () = surplus.overstays() => {}
    }
}

fn handle(proxy: &Proxy, client: &Client, surplus: Option<&Surplus>, request: Request<Incoming>) -> Pending {
    match surplus {
        None => route::request(client, request),
        Some(surplus) => surplus.refuse(proxy, request),
    }
}

/// Serves absolute-form requests until the client asks for a tunnel, and returns that.
async fn front_door(proxy: &Arc<Proxy>, mut io: Plain, surplus: Option<Surplus>) -> Option<(Target, Plain)> {
    if let Some((target, length)) = plain_connect(&io.ahead) {
        io.ahead = io.ahead.slice(length..);
        io.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
        return Some((target, io));
    }
    let client = Client::new(proxy.clone(), Entrance::Absolute);
    let wanted: Mutex<Option<(Target, OnUpgrade)>> = Mutex::default();
    serve_http1(proxy, io, |mut request| {
        if request.method() != Method::CONNECT {
            return handle(proxy, &client, surplus.as_ref(), request);
        }
        let authority = request.uri().authority().map_or("", |authority| authority.as_str());
        route::ready(match Target::parse(Scheme::Https, authority) {
            Ok(target) => {
                *wanted.lock() = Some((target, hyper::upgrade::on(&mut request)));
                Response::new(Reply::empty())
            }
            Err(error) => answer::plain(StatusCode::BAD_REQUEST, &error.to_string()),
        })
    })
    .await?;
    let (target, upgrade) = wanted.into_inner()?;
    let parts = upgrade.await.ok()?.downcast::<TokioIo<Plain>>().ok()?;
    let Rewind { ahead, inner } = parts.io.into_inner();
    // A copy, which lets go of hyper's buffer.
    Some((target, Rewind { ahead: [parts.read_buf, ahead].concat().into(), inner }))
}

/// The target and length of a whole CONNECT with nothing odd about it. Nearly every connection
/// starts so, and needs no HTTP server for that; anything else is left to hyper.
pub fn plain_connect(bytes: &[u8]) -> Option<(Target, usize)> {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(bytes).ok()? else { return None };
    let is_usual = |header: &httparse::Header| {
        ["host", "proxy-connection", "user-agent"].iter().any(|name| header.name.eq_ignore_ascii_case(name))
    };
    let authority = request.path.filter(|path| path.is_ascii() && !path.contains('%'))?;
    (request.method == Some("CONNECT") && request.headers.iter().all(is_usual)).then_some(())?;
    Some((Target::parse(Scheme::Https, authority).ok()?, length))
}

/// A tunnel holds TLS or plain HTTP. Nothing else is ever passed on.
async fn tunnel(proxy: &Arc<Proxy>, target: Target, mut io: Plain, surplus: Option<Surplus>) {
    match io.sniff().await {
        None => {}
        Some(Protocol::Tls) => intercept(proxy, Some(target), io, surplus).await,
        Some(protocol) => {
            let target = Target { scheme: Scheme::Http, ..target };
            Box::pin(serve(proxy, protocol, io, target.clone(), Entrance::Tunnel(target), surplus)).await;
        }
    }
}

/// Stands in for the origin in TLS. `target` is what CONNECT named, if there was one.
async fn intercept(proxy: &Arc<Proxy>, target: Option<Target>, io: Plain, surplus: Option<Surplus>) {
    let handshake = Box::pin(async {
        let hello = LazyConfigAcceptor::new(Acceptor::default(), ReadAhead::new(io)).await.ok()?;
        let named = hello.client_hello().server_name().map(Host::parse).transpose().ok()?;
        let (target, entrance) = match target {
            Some(target) if named.as_ref().is_none_or(|name| *name == target.host) => {
                (target.clone(), Entrance::Tunnel(target))
            }
            Some(target) => (target.clone(), Entrance::Misnamed(target)),
            None => {
                let host = named.clone().unwrap_or(Host::Ip(proxy.address.ip()));
                (Target { scheme: Scheme::Https, host, port: 443 }, Entrance::Direct(Scheme::Https))
            }
        };
        // A leaf for the name that the client asked for, so that it can read why it is refused.
        let config = proxy.shared.leaves.config_for(named.as_ref().unwrap_or(&target.host));
        let config = config.inspect_err(|error| tracing::warn!("{error}")).ok()?;
        match hello.into_stream_with(config, |tls| tls.set_buffer_limit(Some(TLS_BUFFER))).await {
            Ok(tls) => Some((target, entrance, Box::new(tls))),
            Err(error) => {
                note_failed_handshake(proxy, &target, &error);
                None
            }
        }
    });
    let Ok(Some((target, entrance, tls))) = timeout(HANDSHAKE, handshake).await else { return };
    let agreed_on_h2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
    let mut io = Rewind::new(Gather::new(tls));
    // h2 is sniffed too, since hyper would wait for ever for its preface.
    let protocol = io.sniff().await.map(|found| if agreed_on_h2 { Protocol::Http2 } else { found });
    if let Some(protocol) = protocol {
        Box::pin(serve(proxy, protocol, io, target, entrance, surplus)).await;
    }
}

/// Browsers drop connections in mid-handshake all the time; only a refusal says anything.
fn note_failed_handshake(proxy: &Proxy, target: &Target, error: &std::io::Error) {
    let Some(error) = error.get_ref().and_then(|error| error.downcast_ref::<rustls::Error>()) else { return };
    if !policy::is_browser_host(&target.host) {
        proxy.gate.session.note_gap(&format!(
            "a client gave up on TLS to {} ({error}), so what it would have sent is not known; does it trust the gate's CA?",
            target.host
        ));
    }
}

async fn serve(
    proxy: &Arc<Proxy>,
    protocol: Protocol,
    io: Rewind<impl Wire>,
    target: Target,
    entrance: Entrance,
    surplus: Option<Surplus>,
) {
    let client = Client::new(proxy.clone(), entrance);
    let handle = {
        let (proxy, surplus) = (proxy.clone(), surplus.clone());
        move |request| handle(&proxy, &client, surplus.as_ref(), request)
    };
    // A client that goes away is no error of ours, and what it had begun to write is reported.
    let _: Option<()> = match protocol {
        Protocol::Http1 => Box::pin(serve_http1(proxy, io, handle)).await,
        Protocol::Http2 => Box::pin(serve_http2(Cork::new(io), surplus, handle)).await,
        Protocol::Tls | Protocol::Other => return Box::pin(refuse(proxy, &target, &io.ahead)).await,
    };
}

/// An idle or surplus connection gets a GOAWAY, which lets its open streams end in their own time.
async fn serve_http2(
    io: impl AsyncRead + AsyncWrite + Unpin + Send,
    surplus: Option<Surplus>,
    handle: impl Fn(Request<Incoming>) -> Pending + Send,
) -> Option<()> {
    let mut connection = http2().serve_connection(TokioIo::new(io), service_fn(handle));
    // With hyper's own type in the futures below, the compiler can't prove that they are `Send`.
    let serving: &mut (dyn Future<Output = hyper::Result<()>> + Send + Unpin) = &mut connection;
    let ended = match surplus {
        None => parting::unless_idle(serving).await,
        Some(surplus) => surplus.asked.run_until_cancelled(serving).await,
    };
    if let Some(ended) = ended {
        return ended.ok();
    }
    std::pin::Pin::new(&mut connection).graceful_shutdown();
    connection.await.ok()
}

/// `None` if the connection failed.
async fn serve_http1(
    proxy: &Proxy,
    io: Rewind<impl Wire>,
    handle: impl Fn(Request<Incoming>) -> Pending,
) -> Option<()> {
    let is_http10 = AtomicBool::new(false);
    let service = service_fn(|request: Request<Incoming>| {
        is_http10.store(request.version() == Version::HTTP_10, Relaxed);
        handle(request)
    });
    let mut connection = http1().serve_connection(TokioIo::new(io), service).with_upgrades();
    let served = (&mut connection).await;
    if served.as_ref().is_err_and(hyper::Error::is_parse_too_large) {
        proxy
            .gate
            .session
            .note_gap("a request was refused, and is not listed: its URL or headers were too large");
        let io = connection.into_parts()?.io.into_inner();
        Box::pin(parting::hear_out(io)).await;
        return None;
    }
    let served = served.ok();
    // HTTP/1.0 ends a body by closing, so only a reset tells its client that one was cut short.
    if served.is_none() && is_http10.load(Relaxed) {
        connection.into_parts()?.io.inner().inner.tcp().set_zero_linger().ok()?;
    }
    served
}

/// Reports bytes that are not HTTP. They are counted and never shown, since none can be masked.
async fn refuse(proxy: &Proxy, target: &Target, bytes: &[u8]) {
    let (gate, headers) = (&proxy.gate, HeaderMap::new());
    let action = Action {
        channel: Channel::Tunnel,
        method: "CONNECT",
        target,
        path: "",
        query: None,
        headers: &headers,
        has_body: false,
    };
    let decision = gate.rule(&policy::Request::new(action, None)).decision.refused(Reason::NotHttp);
    if decision.kind.is_some() {
        let mut cut = Cutter::new(&headers).finish(false);
        cut.size = bytes.len() as u64;
        gate.block(gate.arrive(), &action, &cut, &decision).await;
    }
}

fn http1() -> conn::http1::Builder {
    let mut builder = conn::http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(NEXT_HEAD)
        .preserve_header_case(true)
        .auto_date_header(false)
        .max_headers(MOST_HEADERS)
        .max_buf_size(H1_BUFFER);
    builder
}

fn http2() -> conn::http2::Builder<TokioExecutor> {
    let mut builder = conn::http2::Builder::new(TokioExecutor::new());
    builder
        .auto_date_header(false)
        .max_header_list_size(MOST_HEADER_BYTES)
        .max_concurrent_streams(1000)
        .max_frame_size(H2_FRAME)
        .initial_stream_window_size(H2_WINDOW)
        // An upload that a slow origin holds up must leave room for the others.
        .initial_connection_window_size(4 * H2_WINDOW);
    builder
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        time::{Instant, sleep},
    };

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_long_poll_is_spared_and_an_unfinished_head_is_not() {
        let (hour, start) = (Duration::from_secs(3600), Instant::now());
        let (mut client, io) = tokio::io::duplex(1024);
        let slow = service_fn(move |_| async move {
            sleep(hour).await;
            route::Answer::Ok(Response::new(Reply::text("news")))
        });
        tokio::spawn(http1().serve_connection(TokioIo::new(io), slow));

        client.write_all(b"GET /poll HTTP/1.1\r\n\r\nGET /unfinished HT").await.unwrap();

        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.ends_with("news"), "{answer}");
        assert_eq!(start.elapsed().as_secs(), (hour + NEXT_HEAD).as_secs());
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_h2_connection_is_closed_but_not_under_a_long_poll() {
        for (wait, closed_after) in [(0, 600), (3600, 3600)] {
            let ((client, io), start) = (tokio::io::duplex(1024), Instant::now());
            let server = tokio::spawn(serve_http2(io, None, move |_| {
                Box::pin(async move {
                    sleep(Duration::from_secs(wait)).await;
                    Ok(Response::new(Reply::empty()))
                })
            }));
            let opened = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(client));
            let (mut sender, driver) = opened.await.unwrap();
            tokio::spawn(driver);

            let poll = Request::get("http://localhost/poll").body(Reply::empty()).unwrap();

            assert_eq!(sender.send_request(poll).await.unwrap().status(), 200);
            server.await.unwrap();
            assert_eq!(start.elapsed().as_secs(), closed_after);
        }
    }
}
