//! Tells from its first bytes what a connection holds.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::{
    body::budget::{READ_BUFFERS, SMALL, Share},
    proxy::headers::H1_BUFFER,
    sys::net::tls::Hello,
};

/// How long to wait for the first byte. Browsers open connections early, and leave them unused for a while.
const SILENCE: Duration = Duration::from_secs(120);
/// How long to wait for the rest of a request line once it has begun.
const REQUEST_LINE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HELLO_BYTES: usize = 16 << 10;
const MAX_METHOD_LENGTH: usize = 32;
/// A longer request line is left to hyper, which enforces its own limit and sends the error.
const MAX_LINE_LENGTH: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sniffed {
    Tls,
    Http1,
    Http2,
    Other,
}

/// `None` if more bytes are needed. Further bytes never change an answer.
pub fn classify(bytes: &[u8]) -> Option<Sniffed> {
    if let [0x16, rest @ ..] = bytes {
        return rest.first().map(|&major| if major == 3 { Sniffed::Tls } else { Sniffed::Other });
    }
    if bytes.starts_with(b"PRI * HTTP/2") {
        return Some(Sniffed::Http2);
    }
    if bytes.get(..=MAX_METHOD_LENGTH).is_some_and(|start| !start.contains(&b' ')) {
        return Some(Sniffed::Other);
    }
    let mut request = httparse::Request::new(&mut []);
    match request.parse(bytes.get(..=MAX_LINE_LENGTH).unwrap_or(bytes)) {
        _ if request.version.is_some() => Some(Sniffed::Http1),
        Err(_) => Some(Sniffed::Other),
        _ if bytes.len() > MAX_LINE_LENGTH => Some(Sniffed::Http1),
        _ => None,
    }
}

/// A stream with bytes that were read from it put back in front.
pub struct Rewind<T> {
    pub ahead: Bytes,
    pub inner: T,
    reads: Reads,
}

impl<T: AsyncRead + Unpin> Rewind<T> {
    pub fn new(inner: T) -> Self {
        Self { ahead: Bytes::new(), inner, reads: Reads::Unlimited }
    }

    /// hyper's buffer grows for as long as reads fill it, and never shrinks on a stalled connection.
    /// From here on, reads are kept small unless the budget has room for a large buffer.
    pub fn keep_reads_within_budget(&mut self) {
        self.reads = Reads::Small;
    }

    /// `None` if the client left, or stayed silent, without sending a byte.
    pub async fn sniff(&mut self) -> Option<Sniffed> {
        let mut seen = BytesMut::from(std::mem::take(&mut self.ahead));
        let protocol = loop {
            if let Some(protocol) = classify(&seen) {
                break protocol;
            }
            seen.reserve(2048);
            let patience = if seen.is_empty() { SILENCE } else { REQUEST_LINE_TIMEOUT };
            match tokio::time::timeout(patience, self.inner.read_buf(&mut seen)).await {
                Ok(Ok(1..)) => {}
                _ if seen.is_empty() => return None,
                _ => break Sniffed::Other,
            }
        };
        self.ahead = seen.freeze();
        Some(protocol)
    }

    /// Reads ahead until a TLS hello is whole. `None` for one that can't be read, which is left to rustls.
    pub async fn read_hello(&mut self) -> Option<Hello> {
        let mut seen = BytesMut::from(std::mem::take(&mut self.ahead));
        let hello = loop {
            if let Ok(hello) = Hello::read(&seen) {
                break hello;
            }
            seen.reserve(2048);
            if seen.len() > MAX_HELLO_BYTES || !matches!(self.inner.read_buf(&mut seen).await, Ok(1..)) {
                break None;
            }
        };
        self.ahead = seen.freeze();
        hello
    }
}

enum Reads {
    Unlimited,
    Small,
    Large(#[expect(dead_code, reason = "held for its drop")] Share),
}

impl<T: AsyncRead + Unpin> AsyncRead for Rewind<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            if buf.remaining() > SMALL && matches!(self.reads, Reads::Small) {
                let Some(share) = READ_BUFFERS.try_take(H1_BUFFER) else {
                    let mut small = ReadBuf::new(buf.initialize_unfilled_to(SMALL));
                    std::task::ready!(Pin::new(&mut self.inner).poll_read(cx, &mut small))?;
                    let count = small.filled().len();
                    buf.advance(count);
                    return Poll::Ready(Ok(()));
                };
                self.reads = Reads::Large(share);
            }
            return Pin::new(&mut self.inner).poll_read(cx, buf);
        }
        let count = self.ahead.len().min(buf.remaining());
        buf.put_slice(&self.ahead[..count]);
        self.ahead.advance(count);
        if self.ahead.is_empty() {
            self.ahead = Bytes::new();
        }
        Poll::Ready(Ok(()))
    }
}

crate::sys::net::wire::writes_through!(Rewind);

#[cfg(test)]
mod tests {
    use super::{Sniffed::*, *};

    #[test]
    fn the_first_bytes_tell() {
        for (bytes, expected) in [
            (&b"\x16\x03\x01"[..], Some(Tls)),
            (b"PROPFIND /a HTTP/1.1\r\nHost: a\r\n", Some(Http1)),
            (b"PRI * HTTP/2.0\r\n", Some(Http2)),
            (b"SSH-2.0-OpenSSH_9.2 Debian\r\n", Some(Other)),
            (b"SET key value\r\n", Some(Other)),
            (b"\x00\x03\x00\x08\x21\x12\xa4\x42", Some(Other)),
            (b"", None),
            (b"\x16", None),
            (b"PRI * HT", None),
            (b"GET /a", None),
        ] {
            assert_eq!(classify(bytes), expected, "{}", bytes.escape_ascii());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_says_nothing_is_given_up() {
        let ((_client, io), start) = (tokio::io::duplex(64), tokio::time::Instant::now());
        assert_eq!(Rewind::new(io).sniff().await, None);
        assert_eq!(start.elapsed(), SILENCE);
    }

    #[test]
    fn further_bytes_never_change_the_answer() {
        for (line, expected) in [
            (format!("{} / HTTP/1.1\r\n", "A".repeat(MAX_METHOD_LENGTH)), Http1),
            (format!("{} / HTTP/1.1\r\n", "A".repeat(MAX_METHOD_LENGTH + 1)), Other),
            (format!("GET /{}\0", "a".repeat(MAX_LINE_LENGTH)), Http1),
        ] {
            let first = (0..=line.len()).find_map(|end| classify(&line.as_bytes()[..end]));
            assert_eq!((first, classify(line.as_bytes())), (Some(expected), Some(expected)));
        }
    }
}
