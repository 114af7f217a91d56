//! A WebSocket in an h2 stream (RFC 8441), for a client that asked by HTTP/1.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::TryStreamExt;
use http::{
    HeaderValue, Method, Response, StatusCode,
    header::{SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE},
    request::Parts,
};
use http_body_util::BodyDataStream;
use http2::{SendStream, ext::Protocol};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_util::io::StreamReader;

use super::{Download, H2, body};
use crate::{
    proxy::{body::Reply, headers, upstream::connection::Miss},
    sys::net::dial::Io,
};

/// Carries the open stream in the extensions of the answer to a handshake.
#[derive(Clone)]
struct Tunnel(Arc<Mutex<Option<Box<dyn Io>>>>);

/// The connection that a site has switched to another protocol, by either version of HTTP.
pub fn switched(response: &mut Response<Reply>) -> impl Future<Output = hyper::Result<Box<dyn Io>>> + use<> {
    let tunnel = response.extensions_mut().remove::<Tunnel>().and_then(|tunnel| tunnel.0.lock().take());
    let upgrade = hyper::upgrade::on(response);
    async {
        match tunnel {
            Some(tunnel) => Ok(tunnel),
            None => Ok(Box::new(TokioIo::new(upgrade.await?)) as _),
        }
    }
}

impl H2 {
    /// Answers as an HTTP/1 site would have.
    pub(in crate::proxy::upstream) async fn open_socket(
        mut self,
        mut head: Parts,
    ) -> Result<Response<Reply>, Miss> {
        let key = headers::take(&mut head.headers, &SEC_WEBSOCKET_KEY);
        head.method = Method::CONNECT;
        head.extensions.insert(Protocol::from_static("websocket"));
        let (answer, stream) = self.begin(head, true)?;
        let (mut head, data) = answer.await?.into_parts();
        let download = Download::new(data, None, self.link, self.streams);
        if !head.status.is_success() {
            return Ok(Response::from_parts(head, Reply::Streamed(download)));
        }
        let reader = StreamReader::new(BodyDataStream::new(download).map_err(io::Error::other));
        head.status = StatusCode::SWITCHING_PROTOCOLS;
        head.headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        let accept = key.and_then(|key| HeaderValue::try_from(derive_accept_key(key.as_bytes())).ok());
        head.headers.extend(accept.map(|accept| (SEC_WEBSOCKET_ACCEPT, accept)));
        head.extensions
            .insert(Tunnel(Arc::new(Mutex::new(Some(Box::new(tokio::io::join(reader, Writer(stream))))))));
        Ok(Response::from_parts(head, Reply::empty()))
    }
}

struct Writer(SendStream<Bytes>);

impl AsyncWrite for Writer {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        ready!(body::poll_room(&mut self.0, cx)).ok_or(io::ErrorKind::BrokenPipe)?;
        Poll::Ready(
            self.0
                .send_data(Bytes::copy_from_slice(buf), false)
                .map(|()| buf.len())
                .map_err(io::Error::other),
        )
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.send_data(Bytes::new(), true).map_err(io::Error::other))
    }
}

impl Drop for Writer {
    /// A stream that is dropped open is reset, and loses what it has not sent yet.
    fn drop(&mut self) {
        let _ = self.0.send_data(Bytes::new(), true);
    }
}
