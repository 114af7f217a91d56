//! The WebSocket to a browser. Frames are parsed by hand because libraries buffer a whole message,
//! which can be hundreds of megabytes.

use std::{
    io::{self, Cursor},
    net::SocketAddr,
    sync::Arc,
};

use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::{body::Incoming, upgrade::Upgraded};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};
use tokio_tungstenite::tungstenite::{
    handshake::client::generate_key,
    protocol::frame::{
        Frame, FrameHeader,
        coding::{Control, Data, OpCode},
    },
};
use url::Url;

use super::shorten::Shortener;
use crate::sys::random;

/// The network that a browser is in: the host's, or a jail's, which then supplies the sockets.
#[derive(Clone, Default)]
pub struct Network(Option<Arc<Sockets>>);

type Sockets = dyn Fn(SocketAddr) -> io::Result<TcpSocket> + Send + Sync;

impl Network {
    pub fn of(sockets: impl Fn(SocketAddr) -> io::Result<TcpSocket> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(sockets)))
    }

    async fn connect(&self, addresses: &[SocketAddr]) -> io::Result<TcpStream> {
        let Some(sockets) = &self.0 else {
            #[expect(clippy::disallowed_methods, reason = "the gate's own connection to its browser")]
            return TcpStream::connect(addresses).await;
        };
        let mut tried = Err(io::ErrorKind::AddrNotAvailable.into());
        for &address in addresses {
            if tried.is_err() {
                tried = async { sockets(address)?.connect(address).await }.await;
            }
        }
        tried
    }
}

/// The browser's `ws://` endpoint, given either that URL or the browser's `http://` address.
pub async fn endpoint(url: &Url, network: &Network) -> io::Result<Url> {
    if url.scheme() == "ws" {
        return Ok(url.clone());
    }
    let response = get(url, network, Request::get("/json/version")).await?;
    let body =
        Limited::new(response.into_body(), 1 << 16).collect().await.map_err(io::Error::other)?.to_bytes();
    let version: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let named = version["webSocketDebuggerUrl"].as_str().and_then(|named| Url::parse(named).ok());
    // Only the path is taken, so that the answer can't send the watcher elsewhere.
    let path =
        named.ok_or_else(|| io::Error::other("it does not answer as DevTools does"))?.path().to_owned();
    Url::parse(&format!("ws://{}{path}", url.authority())).map_err(io::Error::other)
}

pub async fn open(url: &Url, network: &Network) -> io::Result<TokioIo<Upgraded>> {
    let request = Request::get(url.path())
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key());
    let response = get(url, network, request).await?;
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(io::Error::other(format!("it answered {}", response.status())));
    }
    hyper::upgrade::on(response).await.map(TokioIo::new).map_err(io::Error::other)
}

async fn get(
    url: &Url,
    network: &Network,
    request: http::request::Builder,
) -> io::Result<http::Response<Incoming>> {
    let tcp = network.connect(&url.socket_addrs(|| None)?).await?;
    tcp.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(tcp)).await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    let request = request
        .header(header::HOST, url.authority())
        .body(Empty::<&[u8]>::new())
        .map_err(io::Error::other)?;
    sender.send_request(request).await.map_err(io::Error::other)
}

pub async fn send(writer: &mut (impl AsyncWrite + Unpin), text: String) -> io::Result<()> {
    let mut frame = Frame::message(text, OpCode::Data(Data::Text), true);
    frame.header_mut().mask = Some(random::bytes());
    let mut bytes = Vec::new();
    frame.format(&mut bytes).map_err(io::Error::other)?;
    writer.write_all(&bytes).await
}

/// The next message, with its long strings shortened.
pub async fn receive(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let (mut message, mut has_begun) = (Shortener::default(), false);
    loop {
        let (header, mut left) = frame_header(reader).await?;
        let is_data = matches!(header.opcode, OpCode::Data(_));
        if header.opcode == OpCode::Control(Control::Close) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if header.is_final
            && !has_begun
            && header.opcode == OpCode::Data(Data::Text)
            && left > 0
            && let Some(bytes) = reader.fill_buf().await?.get(..left.try_into().unwrap_or(usize::MAX))
        {
            let (message, count) = (Shortener::whole(bytes), bytes.len());
            reader.consume(count);
            return Ok(message);
        }
        has_begun |= is_data;
        while left > 0 {
            let buffered = reader.fill_buf().await?;
            let chunk = &buffered[..buffered.len().min(left.try_into().unwrap_or(usize::MAX))];
            if chunk.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if is_data {
                message.feed(chunk);
            }
            let count = chunk.len();
            reader.consume(count);
            left -= count as u64;
        }
        if is_data && header.is_final {
            return Ok(message.finish());
        }
    }
}

async fn frame_header(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<(FrameHeader, u64)> {
    let mut bytes = Vec::new();
    loop {
        bytes.push(reader.read_u8().await?);
        if let Some(parsed) = FrameHeader::parse(&mut Cursor::new(&bytes)).map_err(io::Error::other)? {
            return Ok(parsed);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::BufReader;

    use super::*;

    #[tokio::test]
    async fn a_fragment_is_kept_however_the_next_frame_arrives() {
        // The second frame is marked as text, where a continuation is due.
        let frames = b"\x01\x02[1\x81\x02,2";
        for chunk in [1, frames.len()] {
            assert_eq!(receive(&mut BufReader::with_capacity(chunk, &frames[..])).await.unwrap(), b"[1,2");
        }
    }
}
