//! Bodies that a test can pace, break off or make very large.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use futures_util::stream;
use http::HeaderMap;
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use tokio::sync::mpsc;

use super::within;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub const MIB: u64 = 1 << 20;

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(io::Error::other).boxed_unsync()
}

/// The writing end of a body. Dropping it ends the body.
pub struct Feed(mpsc::UnboundedSender<io::Result<Frame<Bytes>>>);

pub fn fed() -> (Feed, Body) {
    let (sender, mut frames) = mpsc::unbounded_channel();
    (Feed(sender), StreamBody::new(stream::poll_fn(move |cx| frames.poll_recv(cx))).boxed_unsync())
}

impl Feed {
    pub fn data(&self, bytes: impl Into<Bytes>) {
        self.0.send(Ok(Frame::data(bytes.into()))).unwrap();
    }

    /// Offers the last bytes to a peer that may have gone.
    pub fn end_with(self, bytes: impl Into<Bytes>) {
        self.0.send(Ok(Frame::data(bytes.into()))).ok();
    }

    pub fn trailers(self, trailers: HeaderMap) {
        self.0.send(Ok(Frame::trailers(trailers))).unwrap();
    }

    pub fn break_off(self) {
        self.0.send(Err(io::Error::other("broken off"))).unwrap();
    }
}

/// How much of a large body has been asked for.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Binary data, made only as it is asked for.
    pub fn body(&self, mebibytes: u64) -> Body {
        // A prime period, so that a lost or repeated frame changes the digest.
        let chunk: Bytes = (0..MIB / 4).map(|at| (at % 251) as u8).collect();
        let count = self.0.clone();
        let chunks = (0..mebibytes * 4).map(move |_| {
            count.fetch_add(chunk.len() as u64, Ordering::Relaxed);
            Ok(Frame::data(chunk.clone()))
        });
        StreamBody::new(stream::iter(chunks)).boxed_unsync()
    }
}

/// Reads the next `length` bytes, without waiting for the end of the body.
pub async fn next(body: &mut Body, length: usize) -> String {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let frame = within("more of a body", body.frame()).await.expect("the body ended").unwrap();
        bytes.extend(frame.into_data().unwrap());
    }
    String::from_utf8(bytes).unwrap()
}

/// Reads a body to its end and gives its size.
pub async fn drain(mut body: Body) -> io::Result<u64> {
    let mut size = 0;
    while let Some(frame) = within("more of a body", body.frame()).await {
        size += frame?.data_ref().map_or(0, |data| data.len() as u64);
    }
    Ok(size)
}
