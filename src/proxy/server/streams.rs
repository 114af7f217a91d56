//! Counts the requests that an h2 client makes, to notice one that never reaches a handler.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, ReadBuf};

const PREFACE_BYTES: usize = 24;
const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;
const END_HEADERS: u8 = 4;

#[derive(Default)]
pub struct Streams {
    opened: AtomicU64,
    handled: AtomicU64,
    /// Whether the server's last read found no data, which means that it has seen every complete frame.
    is_caught_up: AtomicBool,
}

impl Streams {
    pub fn count_handled(&self) {
        self.handled.fetch_add(1, Relaxed);
    }

    /// Whether a request has gone unhandled since the last call. Call it between polls of the server.
    pub fn take_unhandled(&self) -> bool {
        let opened = self.opened.load(Relaxed);
        self.is_caught_up.load(Relaxed)
            && self.handled.load(Relaxed) < opened
            && self.handled.swap(opened, Relaxed) < opened
    }
}

/// Follows the frames of a connection by their headers alone.
pub struct FrameScanner {
    header: [u8; 9],
    filled: usize,
    /// What is left of the current frame's payload.
    skip: usize,
    /// The highest stream whose head is complete. A later head on it holds trailers.
    last_stream: u32,
    pub requests: u64,
}

impl Default for FrameScanner {
    fn default() -> Self {
        Self { header: [0; 9], filled: 9, skip: PREFACE_BYTES, last_stream: 0, requests: 0 }
    }
}

impl FrameScanner {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let used = bytes.len().min(if self.filled < 9 { 9 - self.filled } else { self.skip });
            if self.filled < 9 {
                self.header[self.filled..][..used].copy_from_slice(&bytes[..used]);
                self.filled += used;
                self.skip = u32::from_be_bytes([0, self.header[0], self.header[1], self.header[2]]) as usize;
            } else {
                self.skip -= used;
            }
            bytes = &bytes[used..];
            if self.filled == 9 && self.skip == 0 {
                self.end_frame();
            }
        }
    }

    fn end_frame(&mut self) {
        let [_, _, _, kind, flags, stream @ ..] = self.header;
        let stream = u32::from_be_bytes(stream) & (u32::MAX >> 1);
        if matches!(kind, HEADERS | CONTINUATION) && flags & END_HEADERS != 0 && stream > self.last_stream {
            (self.last_stream, self.requests) = (stream, self.requests + 1);
        }
        self.filled = 0;
    }
}

pub struct StreamCount<T> {
    inner: T,
    scanner: FrameScanner,
    streams: Arc<Streams>,
}

impl<T> StreamCount<T> {
    pub fn new(inner: T, streams: Arc<Streams>) -> Self {
        Self { inner, scanner: FrameScanner::default(), streams }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for StreamCount<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let polled = Pin::new(&mut self.inner).poll_read(cx, buf);
        self.scanner.feed(&buf.filled()[before..]);
        self.streams.opened.store(self.scanner.requests, Relaxed);
        self.streams.is_caught_up.store(polled.is_pending(), Relaxed);
        polled
    }
}

crate::sys::net::wire::writes_through!(StreamCount);
