//! Layers round TLS that spare system calls.
//!
//! rustls reads 4 KiB at a time and gives back one record a call, and h2 flushes after each frame.
//! Left so, a gibibyte costs half a million calls. Their buffers are borrowed from the thread only
//! while they hold bytes, so an idle connection has none.

use std::{
    cell::RefCell,
    io::{self, IoSlice},
    pin::Pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    task::{Context, Poll, ready},
};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::io::poll_read_buf;

/// Large enough to make a system call's own cost small, and small enough to stay in a core's cache.
const READ_BATCH: usize = 256 << 10;
/// How much of a body h2 may queue. It leaves in one write, since each write pays for waking the peer.
pub const H2_QUEUE: usize = 512 << 10;
/// The queue, with room for the heads of its frames and for one frame too many.
const WRITE_BATCH: usize = H2_QUEUE + (32 << 10);
/// How much rustls may encrypt before it writes.
pub const TLS_BUFFER: usize = WRITE_BATCH;
const MAX_SPARES: usize = 8;
/// A read of this much suggests that more is there.
const BULK: usize = 2 << 10;

/// How many connections may hold bytes that were read ahead. While so many do, the others don't read ahead.
const MAX_AHEAD: usize = 32;

static AHEAD: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes in a borrowed buffer.
#[derive(Default)]
struct Held {
    buffer: Vec<u8>,
    start: usize,
}

impl Held {
    fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn borrowed(&mut self) -> &mut Vec<u8> {
        if self.buffer.capacity() == 0 {
            self.buffer = SPARES.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(WRITE_BATCH));
        }
        &mut self.buffer
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
        if self.start == self.buffer.len() {
            let Self { mut buffer, .. } = std::mem::take(self);
            buffer.clear();
            SPARES.with_borrow_mut(|spares| spares.extend((spares.len() < MAX_SPARES).then_some(buffer)));
        }
    }
}

/// Goes under TLS, and reads ahead of it.
pub struct ReadAhead<T> {
    pub inner: T,
    held: Held,
    counted: Option<Counted>,
}

/// Counts one connection in [`AHEAD`] for as long as it lives.
struct Counted;

impl Counted {
    fn new() -> Self {
        AHEAD.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        AHEAD.fetch_sub(1, Relaxed);
    }
}

impl<T> ReadAhead<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, held: Held::default(), counted: None }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for ReadAhead<T> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { inner, held, counted } = self.get_mut();
        let mut polled = Poll::Ready(Ok(()));
        if held.bytes().is_empty() {
            if AHEAD.load(Relaxed) >= MAX_AHEAD {
                return Pin::new(inner).poll_read(cx, buf);
            }
            polled = poll_read_buf(Pin::new(inner), cx, &mut held.borrowed().limit(READ_BATCH)).map_ok(drop);
        }
        let count = held.bytes().len().min(buf.remaining());
        buf.put_slice(&held.bytes()[..count]);
        held.consume(count);
        *counted = (!held.bytes().is_empty()).then(|| counted.take().unwrap_or_else(Counted::new));
        polled
    }
}

/// Passes reads on to the field `inner`.
macro_rules! reads_through {
    ($name:ident) => {
        impl<T: tokio::io::AsyncRead + Unpin> tokio::io::AsyncRead for $name<T> {
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut tokio::io::ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                Pin::new(&mut self.inner).poll_read(cx, buf)
            }
        }
    };
}
#[cfg(feature = "boringssl")]
pub(crate) use reads_through;

/// Passes writes on to the field `inner`.
macro_rules! writes_through {
    ($name:ident) => {
        impl<T: tokio::io::AsyncWrite + Unpin> tokio::io::AsyncWrite for $name<T> {
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.inner).poll_write(cx, buf)
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[io::IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.inner).poll_write_vectored(cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                self.inner.is_write_vectored()
            }

            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                Pin::new(&mut self.inner).poll_flush(cx)
            }

            fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                Pin::new(&mut self.inner).poll_shutdown(cx)
            }
        }
    };
}
pub(crate) use writes_through;

writes_through!(ReadAhead);

/// Goes over TLS, for HTTP/1: one read gives all the records that have come.
pub struct Gather<T> {
    pub inner: T,
    /// An error that followed some bytes. It is returned by the next read, so that the bytes come first.
    error: Option<io::Error>,
}

impl<T> Gather<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, error: None }
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Gather<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.error.take().map_or(Ok(()), Err)?;
        let start = buf.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
        let mut before = start;
        while buf.filled().len() > before && buf.filled().len() - start >= BULK && buf.remaining() > 0 {
            before = buf.filled().len();
            if let Poll::Ready(Err(error)) = Pin::new(&mut self.inner).poll_read(cx, buf) {
                self.error = Some(error);
            }
        }
        Poll::Ready(Ok(()))
    }
}

writes_through!(Gather);

/// Goes over TLS, for h2: frames leave together, when h2 has no more to add.
///
/// A flush that follows a write is put off, and the task is woken. h2 flushes each time that it is
/// polled, so one with no write before it soon follows, and that one is carried out.
pub struct Cork<T> {
    pub inner: T,
    held: Held,
    skips_next_flush: bool,
    defers_flushes: bool,
}

impl<T: AsyncWrite + Unpin> Cork<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, held: Held::default(), skips_next_flush: false, defers_flushes: true }
    }

    /// A cork that carries out every flush at once. It goes under BoringSSL, which writes each record by itself.
    #[cfg(feature = "boringssl")]
    pub fn until_flush(inner: T) -> Self {
        Self { defers_flushes: false, ..Self::new(inner) }
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.held.bytes().is_empty() {
            match ready!(Pin::new(&mut self.inner).poll_write(cx, self.held.bytes()))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.held.consume(count),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Cork<T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.held.buffer.len() == WRITE_BATCH {
            ready!(self.poll_drain(cx))?;
        }
        let buffer = self.held.borrowed();
        let before = buffer.len();
        for buf in bufs {
            buffer.extend_from_slice(&buf[..buf.len().min(WRITE_BATCH - buffer.len())]);
        }
        let count = buffer.len() - before;
        self.skips_next_flush = self.defers_flushes;
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.skips_next_flush) {
            cx.waker().wake_by_ref();
            return Poll::Ready(Ok(()));
        }
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}

reads_through!(Cork);

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn every_byte_comes_through_in_order_and_no_buffer_is_kept() {
        let bytes: Vec<u8> = (0..1_000_003_u32).map(|number| (number % 251) as u8).collect();
        for pipe in [7, 5000, 3 * READ_BATCH] {
            let (near, far) = duplex(pipe);
            let (mut writer, mut reader, mut read) =
                (Cork::new(near), Gather::new(ReadAhead::new(far)), Vec::new());
            let write = async {
                for frame in bytes.chunks(16_393) {
                    writer.write_all(frame).await?;
                    writer.flush().await?;
                }
                writer.shutdown().await
            };

            tokio::try_join!(write, reader.read_to_end(&mut read)).unwrap();

            assert!(read == bytes);
            assert_eq!([writer.held.buffer.capacity(), reader.inner.held.buffer.capacity()], [0, 0]);
        }
    }

    #[tokio::test]
    async fn a_write_larger_than_a_batch_is_taken_in_parts() {
        let (near, mut far) = duplex(4 * WRITE_BATCH);
        let (mut writer, large, mut read) = (Cork::new(near), vec![1; WRITE_BATCH], Vec::new());

        let taken = writer.write_vectored(&[b"head", &large[..], b"tail"].map(IoSlice::new)).await.unwrap();
        writer.write_all(b"rest").await.unwrap();
        writer.shutdown().await.unwrap();

        far.read_to_end(&mut read).await.unwrap();
        assert!(taken == WRITE_BATCH && read == [b"head", &large[4..], b"rest"].concat());
    }

    #[tokio::test]
    async fn frames_leave_at_the_first_flush_that_adds_nothing() {
        let (near, mut far) = duplex(READ_BATCH);
        let (mut writer, mut read) = (Cork::new(near), [0; 8]);
        for frame in [b"ab", b"cd"] {
            writer.write_all(frame).await.unwrap();
            writer.flush().await.unwrap();
        }
        assert!(far.read(&mut read).now_or_never().is_none());

        writer.flush().await.unwrap();

        assert_eq!((far.read(&mut read).await.unwrap(), &read[..4]), (4, &b"abcd"[..]));
    }
}
