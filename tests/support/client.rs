//! A client that never retries, follows no redirect and dials only loopback.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use http::{Response, Uri};
use http_body_util::BodyExt;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{
    Raw, Reply, Request,
    body::{self, Body},
    raw::Io,
    tls, within,
};

/// How a client speaks. With no gate it settles for what the origin has, so a control works anywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    /// As a browser does: absolute-form for `http`, and CONNECT with both protocols offered for `https`.
    Browser,
    /// HTTP/1.1 in a tunnel, for `http` too.
    H1,
    /// h2 in a tunnel.
    H2,
}

#[derive(Clone)]
pub struct Client {
    proxy: Option<SocketAddr>,
    ca: String,
    via: Via,
}

impl Client {
    pub fn direct() -> Self {
        Self { proxy: None, ca: tls::origin_ca(), via: Via::Browser }
    }

    /// Trusts `ca` alone, so a handshake that succeeds was intercepted.
    pub fn through(proxy: SocketAddr, ca: String) -> Self {
        Self { proxy: Some(proxy), ca, via: Via::Browser }
    }

    pub fn via(&self, via: Via) -> Self {
        Self { via, ..self.clone() }
    }

    /// One exchange, on a connection of its own.
    pub async fn send(&self, request: &Request) -> Reply {
        self.open(&request.url.to_string()).await.send(request).await
    }

    pub async fn open(&self, url: &str) -> Connection {
        let uri: Uri = url.parse().unwrap();
        if uri.scheme_str() == Some("https") {
            let stream = match self.handshake(self.tunnel(url).await, host(&uri)).await {
                Err(_) if self.is_direct() => {
                    Self::direct().handshake(self.tunnel(url).await, host(&uri)).await
                }
                attempt => attempt,
            };
            let stream = stream.unwrap();
            let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
            return Connection::over(Raw::new(stream), is_h2, false).await;
        }
        match self.proxy.filter(|_| self.via == Via::Browser) {
            Some(proxy) => Connection::over(dial(proxy).await, false, true).await,
            None => Connection::over(self.tunnel(url).await, false, false).await,
        }
    }

    /// A connection to the URL's origin, ready for HTTP/1.1 bytes.
    pub async fn raw(&self, url: &str) -> Raw {
        let tunnel = self.tunnel(url).await;
        if !url.starts_with("https") {
            return tunnel;
        }
        Raw::new(self.via(Via::H1).handshake(tunnel, host(&url.parse().unwrap())).await.unwrap())
    }

    /// A connection to the URL's host and port, on which nothing has been said yet.
    pub async fn tunnel(&self, url: &str) -> Raw {
        let uri: Uri = url.parse().unwrap();
        let Some(proxy) = self.proxy else {
            let ip = host(&uri).parse().unwrap_or(Ipv4Addr::LOCALHOST.into());
            return dial(SocketAddr::new(ip, uri.port_u16().unwrap())).await;
        };
        let (mut tunnel, target) = (dial(proxy).await, uri.authority().unwrap());
        tunnel.send(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n")).await;
        let head = tunnel.head().await;
        assert!(head.starts_with("HTTP/1.1 200"), "{head}");
        tunnel
    }

    pub async fn handshake(&self, raw: Raw, name: &str) -> io::Result<TlsStream<impl Io + use<>>> {
        let alpn: &[&str] = match self.via {
            Via::H1 => &["http/1.1"],
            Via::H2 => &["h2"],
            Via::Browser => &["h2", "http/1.1"],
        };
        let connector = TlsConnector::from(tls::client(&self.ca, alpn));
        within("a handshake", connector.connect(name.to_owned().try_into().unwrap(), raw.0)).await
    }

    pub fn is_direct(&self) -> bool {
        self.proxy.is_none()
    }
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap().trim_matches(['[', ']'])
}

async fn dial(address: SocketAddr) -> Raw {
    assert!(address.ip().is_loopback());
    let tcp = TcpStream::connect(address).await.unwrap();
    tcp.set_nodelay(true).unwrap();
    Raw::new(tcp)
}

pub enum Connection {
    H1 { sender: http1::SendRequest<Body>, absolute: bool },
    H2(http2::SendRequest<Body>),
}

impl Connection {
    pub async fn over(raw: Raw, is_h2: bool, absolute: bool) -> Self {
        let io = TokioIo::new(raw.0);
        if is_h2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            let (sender, driver) = builder.max_header_list_size(1 << 20).handshake(io).await.unwrap();
            tokio::spawn(driver);
            Self::H2(sender)
        } else {
            let (sender, driver) = http1::handshake(io).await.unwrap();
            tokio::spawn(driver);
            Self::H1 { sender, absolute }
        }
    }

    pub async fn send(&mut self, request: &Request) -> Reply {
        let response = within("an answer", self.stream(request, body::full(request.body.clone()))).await;
        Reply::read(response.unwrap()).await
    }

    /// Sends the head of `request` with this body, and gives the answer unread. It has no deadline.
    pub async fn stream(&mut self, request: &Request, body: Body) -> hyper::Result<Response<Body>> {
        let start = http::Request::builder().method(&*request.method).uri(&request.url);
        let mut message = start.body(body).unwrap();
        *message.headers_mut() = request.headers.clone();
        let response = match self {
            Self::H2(sender) => sender.send_request(message).await,
            Self::H1 { sender, absolute } => {
                let host = request.url.authority().unwrap().as_str().parse().unwrap();
                message.headers_mut().entry("host").or_insert(host);
                if !*absolute {
                    *message.uri_mut() = request.url.path_and_query().unwrap().clone().into();
                }
                sender.ready().await?;
                sender.send_request(message).await
            }
        };
        Ok(response?.map(|body| body.map_err(io::Error::other).boxed_unsync()))
    }

    /// Like `stream`, but in the background, while the test feeds the body.
    pub fn start(mut self, request: Request, body: Body) -> tokio::task::JoinHandle<hyper::Result<Reply>> {
        tokio::spawn(async move { Ok(Reply::read(self.stream(&request, body).await?).await) })
    }
}
