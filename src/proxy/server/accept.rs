//! From a client's connection to the HTTP inside it: CONNECT, tunnels and what they hold.

use std::sync::Arc;

use http::{Method, Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::{
    answer,
    connection_limit::Surplus,
    intercept::intercept,
    route,
    route::{Client, Entrance, Opening},
    serve::{handle, refuse, serve, serve_http1},
    sniff::{Rewind, Sniffed},
};
use crate::{
    model::{Host, Scheme, Target},
    proxy::{Proxy, body::Reply},
    sys::net::tcp,
};

pub(super) type Plain = Rewind<TcpStream>;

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
    let client = Client::new(proxy.clone(), Entrance::Absolute, Opening::default());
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
            Box::pin(serve(
                proxy,
                protocol,
                io,
                target.clone(),
                Entrance::Tunnel(target),
                Opening::default(),
                surplus,
            ))
            .await;
        }
    }
}
