//! A BoringSSL connection that reads and writes many records in one system call.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use rama_boring::ssl::SslRef;
use rama_boring_tokio::SslStream;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::sys::net::{
    dial::Io,
    wire::{Cork, ReadAhead},
};

const NEW_SESSION_TICKET: u8 = 4;

pub type Under<T> = Cork<ReadAhead<T>>;

pub fn under<T: Io>(io: T) -> Under<T> {
    Cork::until_flush(ReadAhead::new(io))
}

pub struct Tls<T> {
    pub inner: SslStream<T>,
    /// A byte that [`Self::ticket_or_data`] has read.
    first: Option<u8>,
}

impl<T: Io> Tls<T> {
    pub(super) fn new(inner: SslStream<T>) -> Self {
        Self { inner, first: None }
    }

    pub(super) fn ssl(&self) -> &SslRef {
        self.inner.ssl()
    }

    /// Waits for a ticket or for data, and loses no data.
    pub(super) async fn ticket_or_data(&mut self) -> Result<(), String> {
        let has_ticket = Arc::new(AtomicBool::new(false));
        let seen = has_ticket.clone();
        self.inner.ssl_mut().set_msg_callback(move |_, message| {
            seen.fetch_or(message.handshake_type() == Some(NEW_SESSION_TICKET), Relaxed);
        });
        poll_fn(|cx| {
            let mut byte = [0];
            let mut read = ReadBuf::new(&mut byte);
            match Pin::new(&mut *self).poll_read(cx, &mut read) {
                Poll::Ready(Ok(())) => {
                    self.first = read.filled().first().copied();
                    Poll::Ready(self.first.map(drop).ok_or_else(|| "it closed the connection".to_owned()))
                }
                Poll::Ready(Err(error)) => Poll::Ready(Err(error.to_string())),
                Poll::Pending if has_ticket.load(Relaxed) => Poll::Ready(Ok(())),
                Poll::Pending => Poll::Pending,
            }
        })
        .await
    }
}

/// BoringSSL names a cause as in `TLSV1_ALERT_UNKNOWN_CA`.
pub(super) fn in_words(reason: &str) -> String {
    let words = reason.to_ascii_lowercase().replace('_', " ");
    words.split_once(" alert ").map_or(words.clone(), |(_, alert)| format!("it sent the alert {alert}"))
}

fn readable(error: io::Error) -> io::Error {
    let stack =
        error.get_ref().and_then(|error| error.downcast_ref::<rama_boring::ssl::Error>()?.ssl_error());
    let cause = stack.and_then(|stack| stack.errors().first()?.reason().map(in_words));
    cause.map_or(error, |cause| io::Error::new(io::ErrorKind::InvalidData, cause))
}

impl<T: Io> AsyncRead for Tls<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(byte) = self.first.take_if(|_| buf.remaining() > 0) {
            buf.put_slice(&[byte]);
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.inner).poll_read(cx, buf).map_err(readable)
    }
}

impl<T: Io> AsyncWrite for Tls<T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    /// BoringSSL takes one record at a call.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut written = 0;
        for mut rest in bufs.iter().map(|buf| &**buf) {
            while !rest.is_empty() {
                match Pin::new(&mut self.inner).poll_write(cx, rest) {
                    Poll::Ready(Ok(count @ 1..)) => (written, rest) = (written + count, &rest[count..]),
                    stopped if written == 0 => return stopped.map_err(readable),
                    _ => return Poll::Ready(Ok(written)),
                }
            }
        }
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(self.inner.get_mut()).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
