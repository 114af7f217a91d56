//! Generated bodies that cost no memory, and a reader that only counts.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    pin::Pin,
    sync::{
        Arc, LazyLock, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use aws_lc_rs::digest;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

/// The same noise in every run. One repeated byte would flatter a scanner.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let block = |index: u32| digest::digest(&digest::SHA256, &index.to_le_bytes()).as_ref().to_vec();
    (0..64 * 1024 / 32).flat_map(block).collect()
});

static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| NOISE.iter().map(|byte| b'a' + byte % 26).collect());

/// Records of `RECORD` bytes, with two fields in each.
static RECORDS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let record = |(name, id): (&[u8], u32)| format!(r#"{{"id":{id},"name":"{}"}},"#, name.escape_ascii());
    TEXT.chunks(8).zip(100_000..).take(2048).map(record).collect::<String>().into_bytes()
});
const RECORD: u64 = 32;

const FORM: &str = "csrf_token=Zk3vQ8pLw1Xr7TnB5yHc9MdA2sGe6UjF&order=41873&title=Refund+for+a+late+parcel\
    &amount=12.50&currency=EUR&note=The+parcel+came+nine+days+late%2C+and+the+box+was+torn.&notify=on";
const PART: &str = "--Xr7TnB5yHc9MdA2s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.bin\"\r\n\
    Content-Type: application/octet-stream\r\n\r\n";

/// A slow reader crawls for this long, in which a proxy could take in hundreds of MiB.
pub const CRAWL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Binary,
    Multipart,
    /// JSON with one long string.
    Text,
    /// JSON with many small fields.
    Fields,
    /// A small form, which takes no filling.
    Form,
    /// A form with one long value.
    LongForm,
}

/// A well-formed body with its length declared: a head, a repeated filling and a tail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filler {
    pub shape: Shape,
    head: &'static str,
    left: u64,
    tail: &'static str,
}

impl Shape {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Binary => "application/octet-stream",
            Self::Multipart => "multipart/form-data; boundary=Xr7TnB5yHc9MdA2s",
            Self::Text | Self::Fields => "application/json",
            Self::Form | Self::LongForm => "application/x-www-form-urlencoded",
        }
    }

    /// A body around `len` bytes of filling.
    pub fn body(self, len: u64) -> Filler {
        let (head, left, tail) = match self {
            Self::Binary => ("", len, ""),
            Self::Multipart => (PART, len, "\r\n--Xr7TnB5yHc9MdA2s--\r\n"),
            Self::Text => (r#"{"text":""#, len, r#""}"#),
            Self::Fields => (r#"{"rows":["#, len - len % RECORD, "{}]}"),
            Self::Form => (FORM, 0, ""),
            Self::LongForm => ("text=", len, ""),
        };
        Filler { shape: self, head, left, tail }
    }
}

impl Filler {
    pub fn binary(len: u64) -> Self {
        Shape::Binary.body(len)
    }

    pub fn len(&self) -> u64 {
        self.left + (self.head.len() + self.tail.len()) as u64
    }

    fn next_chunk(&mut self) -> Option<&'static [u8]> {
        if !self.head.is_empty() || self.left == 0 {
            let end = if self.head.is_empty() { &mut self.tail } else { &mut self.head };
            return Some(std::mem::take(end).as_bytes()).filter(|end| !end.is_empty());
        }
        let filling: &'static [u8] = match self.shape {
            Shape::Text | Shape::LongForm => &TEXT,
            Shape::Fields => &RECORDS,
            _ => &NOISE,
        };
        let len = self.left.min(filling.len() as u64);
        self.left -= len;
        Some(&filling[..len as usize])
    }
}

impl Body for Filler {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.next_chunk().map(|chunk| Ok(Frame::data(Bytes::from_static(chunk)))))
    }

    fn is_end_stream(&self) -> bool {
        self.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len())
    }
}

/// The start of a body that declares its whole length, and then nothing more.
pub struct Stalled {
    pub whole: Filler,
    left: u64,
    sent: Arc<AtomicU64>,
}

impl Stalled {
    /// Stalls after `len` bytes, and adds each to `sent` as the client takes it.
    pub fn new(whole: Filler, len: u64, sent: Arc<AtomicU64>) -> Self {
        Self { whole, left: len, sent }
    }
}

impl Body for Stalled {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.left == 0 {
            return Poll::Pending;
        }
        let Some(chunk) = self.whole.next_chunk() else { return Poll::Ready(None) };
        let len = self.left.min(chunk.len() as u64);
        self.left -= len;
        self.sent.fetch_add(len, Relaxed);
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_static(&chunk[..len as usize])))))
    }

    fn size_hint(&self) -> SizeHint {
        self.whole.size_hint()
    }
}

/// The small form, with an order and an amount that no other `index` has.
pub fn form(index: usize) -> String {
    FORM.replace("41873", &(50_000 + index).to_string()).replace("12.50", &format!("{}.50", 10_000 + index))
}

/// Words of seven letters, `len` bytes in all.
pub fn text(len: usize) -> String {
    let letter = |(index, byte): (usize, &u8)| if index % 8 == 7 { ' ' } else { char::from(*byte) };
    TEXT.iter().cycle().take(len).enumerate().map(letter).collect()
}

/// The hex digest, worked out once in a run.
pub fn known_sha256(body: Filler) -> String {
    static KNOWN: Mutex<BTreeMap<Filler, String>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(body).or_insert_with(|| sha256(body)).clone()
}

pub fn sha256(mut body: Filler) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    while let Some(chunk) = body.next_chunk() {
        hash.update(chunk);
    }
    hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads `body` to its end, slowly for the first `crawl`, and returns its length.
pub async fn drain(mut body: Incoming, crawl: Duration) -> hyper::Result<u64> {
    let mut len = 0;
    let slow_until = Instant::now() + crawl;
    while Instant::now() < slow_until {
        let Some(frame) = body.frame().await else { return Ok(len) };
        len += frame?.data_ref().map_or(0, |data| data.len() as u64);
        tokio::time::sleep(crawl / 20).await;
    }
    while let Some(frame) = body.frame().await {
        len += frame?.data_ref().map_or(0, |data| data.len() as u64);
    }
    Ok(len)
}
