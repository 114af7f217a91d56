//! Stands between a site and the HTTP libraries, which refuse answers that browsers take and have no option for it.
//! A sound answer passes with no copy. Requests never come this way.

mod chunks;
mod head;
pub mod http1;
pub mod http2;

use std::{
    io::{self, ErrorKind, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// What becomes of the next bytes from a site. A count is never 0.
pub enum Step {
    Pass(usize),
    Replace(usize, Vec<u8>),
    /// More bytes are needed. These are offered again once more have come.
    Wait,
    /// Nothing more is read.
    Close,
}

pub trait Mend {
    /// It may also change the bytes that it passes. An error says what is wrong with the answer.
    fn step(&mut self, bytes: &mut [u8]) -> Result<Step, &'static str>;

    /// Returns what to pass on in place of the bytes that were waiting when the site closed.
    fn finish(&mut self, _waiting: &[u8]) -> Vec<u8> {
        Vec::new()
    }

    /// The connection is not to be used again.
    fn retire(&self);
}

pub struct Mended<T, M> {
    inner: T,
    mender: M,
    waiting: Vec<u8>,
    ready: BytesMut,
    /// Set once nothing more is read from the site: the end or the error that follows `ready`.
    end: Option<Result<(), &'static str>>,
    is_reset: bool,
}

impl<T, M: Mend> Mended<T, M> {
    pub fn new(inner: T, mender: M) -> Self {
        Self { inner, mender, waiting: Vec::new(), ready: BytesMut::new(), end: None, is_reset: false }
    }

    /// Returns how many of the bytes may stay in their place, and how many have been dealt with.
    fn mend(&mut self, bytes: &mut [u8], may_stay: bool) -> (usize, usize) {
        let (mut staying, mut at) = (0, 0);
        while at < bytes.len() && self.end.is_none() {
            match self.mender.step(&mut bytes[at..]) {
                Ok(Step::Pass(count)) if may_stay && staying == at => {
                    (staying, at) = (at + count, at + count)
                }
                Ok(Step::Pass(count)) => {
                    self.ready.extend_from_slice(&bytes[at..at + count]);
                    at += count;
                }
                Ok(Step::Replace(count, new)) => {
                    self.ready.extend_from_slice(&new);
                    at += count;
                }
                Ok(Step::Wait) => break,
                last => {
                    self.mender.retire();
                    self.end = Some(last.map(drop));
                }
            }
        }
        (staying, at)
    }

    /// Returns how many of the bytes stay in their place.
    fn take_in(&mut self, bytes: &mut [u8]) -> usize {
        if self.waiting.is_empty() {
            let (staying, used) = self.mend(bytes, true);
            self.waiting = bytes[used..].to_vec();
            return staying;
        }
        let mut all = std::mem::take(&mut self.waiting);
        all.extend_from_slice(bytes);
        let (_, used) = self.mend(&mut all, false);
        self.waiting = if used == 0 { all } else { all[used..].to_vec() };
        0
    }

    /// A site may answer an upload early and then close, so what is left to write is dropped, and the answer is read.
    fn write<R>(
        &mut self,
        dropped: R,
        write: impl FnOnce(Pin<&mut T>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>>
    where
        T: Unpin,
    {
        if !self.is_reset {
            match ready!(write(Pin::new(&mut self.inner))) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted
                    ) => {}
                written => return Poll::Ready(written),
            }
            self.is_reset = true;
            self.mender.retire();
        }
        Poll::Ready(Ok(dropped))
    }
}

impl<T: AsyncRead + Unpin, M: Mend + Unpin> AsyncRead for Mended<T, M> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (this, start) = (self.get_mut(), buf.filled().len());
        while this.ready.is_empty() {
            if let Some(end) = this.end {
                return Poll::Ready(end.map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause)));
            }
            // Many sites close with no `close_notify`. HTTP's own framing shows a body that was cut short.
            ready!(Pin::new(&mut this.inner).poll_read(cx, buf)).or_else(|error| {
                if error.kind() == ErrorKind::UnexpectedEof { Ok(()) } else { Err(error) }
            })?;
            if buf.filled().len() == start {
                this.ready.extend_from_slice(&this.mender.finish(&this.waiting));
                this.end = Some(Ok(()));
                continue;
            }
            let staying = this.take_in(&mut buf.filled_mut()[start..]);
            buf.set_filled(start + staying);
            if staying > 0 {
                return Poll::Ready(Ok(()));
            }
        }
        let count = this.ready.len().min(buf.remaining());
        buf.put_slice(&this.ready[..count]);
        this.ready.advance(count);
        if this.ready.is_empty() {
            this.ready = BytesMut::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin, M: Mend + Unpin> AsyncWrite for Mended<T, M> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.write(buf.len(), |inner| inner.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(bufs.iter().map(|buf| buf.len()).sum(), |inner| inner.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write((), |inner| inner.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write((), |inner| inner.poll_shutdown(cx))
    }
}
