//! From a client's connection to the HTTP inside it: CONNECT, tunnels and TLS.

use std::{sync::Arc, time::Duration};

use http::{Method, Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::server::Acceptor;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};
use tokio_rustls::{LazyConfigAcceptor, server::TlsStream};

use super::{
    answer,
    connection_limit::Surplus,
    route,
    route::{Client, Entrance},
    serve::{Wire, handle, refuse, serve, serve_http1},
    sniff::{Rewind, Sniffed},
};
use crate::{
    model::{Host, Scheme, Target},
    policy,
    proxy::{Proxy, body::Reply},
    sys::net::{
        tcp,
        wire::{Gather, ReadAhead, TLS_BUFFER},
    },
};

const HANDSHAKE: Duration = Duration::from_secs(30);

type Plain = Rewind<TcpStream>;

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
        Some(Sniffed::Http1) => {
            if let Some((target, io)) = Box::pin(serve_until_tunnel(proxy, io, surplus.clone())).await {
                tunnel(proxy, target, io, surplus).await;
            }
        }
        // The browser resolves every name to this port, so a context that has no proxy lands here.
        Some(Sniffed::Tls) => intercept(proxy, None, io, surplus).await,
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

/// Serves absolute-form requests until the client asks for a tunnel, and returns that.
async fn serve_until_tunnel(
    proxy: &Arc<Proxy>,
    mut io: Plain,
    surplus: Option<Surplus>,
) -> Option<(Target, Plain)> {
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
    let Rewind { ahead, inner, .. } = parts.io.into_inner();
    let mut io = Rewind::new(inner);
    // Copied, so that hyper's buffer is freed.
    io.ahead = [parts.read_buf, ahead].concat().into();
    Some((target, io))
}

/// The target and length of a complete, ordinary CONNECT. Nearly every connection starts with one,
/// which needs no HTTP server; anything else is left to hyper.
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
        Some(Sniffed::Tls) => intercept(proxy, Some(target), io, surplus).await,
        Some(protocol) => {
            let target = Target { scheme: Scheme::Http, ..target };
            Box::pin(serve(proxy, protocol, io, target.clone(), Entrance::Tunnel(target), surplus)).await;
        }
    }
}

/// Terminates TLS in the origin's place. `target` is what CONNECT named, if there was one.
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
        // The certificate is for the name that the client asked for, so that it can read the refusal.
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
    let protocol = io.sniff().await.map(|found| if agreed_on_h2 { Sniffed::Http2 } else { found });
    if let Some(protocol) = protocol {
        Box::pin(serve(proxy, protocol, io, target, entrance, surplus)).await;
    }
}

/// Browsers often drop connections in mid-handshake, so only an explicit rejection is noted.
fn note_failed_handshake(proxy: &Proxy, target: &Target, error: &std::io::Error) {
    let Some(error) = error.get_ref().and_then(|error| error.downcast_ref::<rustls::Error>()) else { return };
    if !policy::is_browser_host(&target.host) {
        proxy.gate.session.note_gap(&format!(
            "a client gave up on TLS to {} ({error}), so what it would have sent is not known; does it trust the gate's CA?",
            target.host
        ));
    }
}
