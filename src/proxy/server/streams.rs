//! Follows an h2 client's streams, to notice what the h2 library keeps to itself: a request that never
//! reaches a handler, and the reset of one that has been answered.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, ReadBuf};

use crate::proxy::{
    frame::{CONTINUATION, END_HEADERS, HEAD_BYTES, HEADERS, Head, PREFACE_BYTES, RST_STREAM},
    headers::H2_FRAME,
    shape::Preface,
};

/// A client whose first request comes later than this is not mirrored.
const MAX_OPENING_BYTES: usize = 2 * H2_FRAME as usize;
/// How many answered streams of a connection are watched for a reset.
const MAX_WATCHED: usize = 16;
/// No client times out on an answer that comes sooner.
const SHORTEST_TIME_OUT: Duration = Duration::from_millis(250);

type OnReset = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Streams {
    opened: AtomicU64,
    handled: AtomicU64,
    /// Whether the server's last read found no data, which means that it has seen every complete frame.
    is_caught_up: AtomicBool,
    latest: AtomicU32,
    watched: Mutex<VecDeque<(u32, OnReset)>>,
}

/// The stream of one request.
#[derive(Clone)]
pub struct Stream {
    streams: Arc<Streams>,
    id: u32,
    opened: Instant,
}

impl Stream {
    /// Calls `notify` if the client resets the stream although a slow answer is on its way or has been
    /// sent. curl sends the reset for a time-out only when it retries, and never reads that answer.
    pub fn on_late_reset(&self, notify: impl FnOnce() + Send + 'static) {
        if self.opened.elapsed() >= SHORTEST_TIME_OUT {
            let mut watched = self.streams.watched.lock();
            watched.truncate(MAX_WATCHED - 1);
            watched.push_front((self.id, Box::new(notify)));
        }
    }
}

impl Streams {
    pub fn count_handled(&self) {
        self.handled.fetch_add(1, Relaxed);
    }

    /// The stream of the request that was counted last. `None` if others came with it, since the h2
    /// library does not say which is which.
    pub fn just_handled(self: &Arc<Self>) -> Option<Stream> {
        (self.handled.load(Relaxed) == self.opened.load(Relaxed)).then(|| Stream {
            streams: self.clone(),
            id: self.latest.load(Relaxed),
            opened: Instant::now(),
        })
    }

    fn note_reset(&self, id: u32) {
        let mut watched = self.watched.lock();
        if let Some((_, notify)) =
            watched.iter().position(|(own, _)| *own == id).and_then(|at| watched.remove(at))
        {
            notify();
        }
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
    header: [u8; HEAD_BYTES],
    filled: usize,
    /// What is left of the current frame's payload.
    skip: usize,
    /// The highest stream whose head is complete. A later head on it holds trailers.
    last_stream: u32,
    pub requests: u64,
    /// The streams that were reset, until they are taken.
    resets: Vec<u32>,
}

impl Default for FrameScanner {
    fn default() -> Self {
        Self {
            header: [0; HEAD_BYTES],
            filled: HEAD_BYTES,
            skip: PREFACE_BYTES,
            last_stream: 0,
            requests: 0,
            resets: Vec::new(),
        }
    }
}

impl FrameScanner {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let used =
                bytes.len().min(if self.filled < HEAD_BYTES { HEAD_BYTES - self.filled } else { self.skip });
            if self.filled < HEAD_BYTES {
                self.header[self.filled..][..used].copy_from_slice(&bytes[..used]);
                self.filled += used;
                self.skip = Head::of(&self.header).length;
            } else {
                self.skip -= used;
            }
            bytes = &bytes[used..];
            if self.filled == HEAD_BYTES && self.skip == 0 {
                self.end_frame();
            }
        }
    }

    fn end_frame(&mut self) {
        let Head { kind, flags, stream, .. } = Head::of(&self.header);
        if matches!(kind, HEADERS | CONTINUATION) && flags & END_HEADERS != 0 && stream > self.last_stream {
            (self.last_stream, self.requests) = (stream, self.requests + 1);
        } else if kind == RST_STREAM {
            self.resets.push(stream);
        }
        self.filled = 0;
    }
}

pub struct StreamCount<T> {
    inner: T,
    scanner: FrameScanner,
    streams: Arc<Streams>,
    /// All that has been read, until the first request is in it.
    opening: Option<Vec<u8>>,
    preface: Arc<OnceLock<Arc<Preface>>>,
}

impl<T> StreamCount<T> {
    pub fn new(inner: T, streams: Arc<Streams>, preface: Arc<OnceLock<Arc<Preface>>>) -> Self {
        Self { inner, scanner: FrameScanner::default(), streams, opening: Some(Vec::new()), preface }
    }

    fn note_opening(&mut self, bytes: &[u8]) {
        let Some(opening) = &mut self.opening else { return };
        opening.extend_from_slice(bytes);
        if self.scanner.requests > 0 || opening.len() > MAX_OPENING_BYTES {
            let preface = self.opening.take().and_then(|opening| Preface::read(&opening));
            let _ = preface.map(|preface| self.preface.set(preface.into()));
        }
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
        self.note_opening(&buf.filled()[before..]);
        self.streams.opened.store(self.scanner.requests, Relaxed);
        self.streams.latest.store(self.scanner.last_stream, Relaxed);
        std::mem::take(&mut self.scanner.resets).into_iter().for_each(|id| self.streams.note_reset(id));
        self.streams.is_caught_up.store(polled.is_pending(), Relaxed);
        polled
    }
}

crate::sys::net::wire::writes_through!(StreamCount);
