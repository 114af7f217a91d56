//! Clients on OpenSSL before 3.5, such as curl, signal safe renegotiation by a cipher suite and send no
//! `renegotiation_info` (RFC 5746 allows either). BoringSSL always writes that extension, and has no setting against
//! it. So for such a client it is turned into padding, in both copies of the hello: the one on the wire, and the one
//! that goes into the transcript. Were the two to differ, the handshake would fail.

use std::{
    ffi::{c_int, c_void},
    io,
    pin::Pin,
    task::{Context, Poll},
};

use foreign_types::ForeignTypeRef;
use rama_boring::ssl::SslRef;
use rama_boring_sys as ffi;
use tokio::io::AsyncWrite;

use super::{Tls, mirror::RENEGOTIATION_INFO};
use crate::sys::net::{
    dial::Io,
    tls::hello::{CLIENT_HELLO, HANDSHAKE, Hello, extension::PADDING, vector},
};

const SIGNALLING_SUITE: u16 = 0x00ff;
/// The length of the extension in a first handshake.
const LENGTH: usize = 5;

/// Changes the hellos that are written through it.
pub struct HelloPatcher<T> {
    inner: T,
    is_on: bool,
}

impl<T> HelloPatcher<T> {
    pub fn of(ssl: &mut SslRef, hello: Option<&Hello>, inner: T) -> Self {
        let is_on = hello.is_some_and(|hello| {
            hello.ciphers.contains(&SIGNALLING_SUITE)
                && hello.extension(RENEGOTIATION_INFO).is_none()
                && hello.extension(PADDING).is_some()
        });
        if is_on {
            watch_messages(ssl, true);
        }
        Self { inner, is_on }
    }
}

/// Stops the patching after the handshake, since the hello of a renegotiation needs the extension.
pub fn stop<T: Io>(tls: &mut Tls<HelloPatcher<T>>) {
    if std::mem::take(&mut tls.inner.get_mut().is_on) {
        watch_messages(tls.inner.ssl_mut(), false);
    }
}

#[expect(unsafe_code, reason = "the safe callback may only read a message")]
fn watch_messages(ssl: &mut SslRef, is_on: bool) {
    unsafe extern "C" fn on_message(
        is_written: c_int,
        _version: c_int,
        content_type: c_int,
        bytes: *const c_void,
        length: usize,
        _: *mut ffi::SSL,
        _: *mut c_void,
    ) {
        if is_written == 1 && content_type == c_int::from(HANDSHAKE) && !bytes.is_null() {
            // SAFETY: a message that is being written lies in a heap array of BoringSSL's, which nothing else
            // touches during the call, and which is hashed into the transcript after it.
            pad_over(unsafe { std::slice::from_raw_parts_mut(bytes.cast_mut().cast(), length) });
        }
    }
    // SAFETY: `ssl` is live and not shared, and the callback keeps no pointer.
    unsafe { ffi::SSL_set_msg_callback(ssl.as_ptr(), is_on.then_some(on_message as _)) }
}

/// Replaces `renegotiation_info` with padding of the same length. `None` if the message is not a hello that has it.
pub fn pad_over(message: &mut [u8]) -> Option<()> {
    let mut rest = message.strip_prefix(&[CLIENT_HELLO])?.get(37..)?;
    // The session's id, the ciphers and the compression methods.
    [1, 2, 1].into_iter().try_for_each(|width| vector(&mut rest, width).map(drop))?;
    let mut extensions = vector(&mut rest, 2).filter(|_| rest.is_empty())?;
    let (mut info, mut padding) = (None, None);
    while !extensions.is_empty() {
        let at = message.len() - extensions.len();
        let id = u16::from_be_bytes(extensions.split_off(..2)?.try_into().ok()?);
        match (id, vector(&mut extensions, 2)?) {
            (RENEGOTIATION_INFO, [0]) => info = Some(at),
            (PADDING, _) if extensions.is_empty() => padding = Some(at),
            _ => {}
        }
    }
    let (info, end) = (info?, padding.unwrap_or(message.len()));
    message.copy_within(info.checked_add(LENGTH).filter(|after| *after <= end)?..end, info);
    let padding = &mut message[end - LENGTH..];
    let head = [PADDING, u16::try_from(padding.len() - 4).ok()?].map(u16::to_be_bytes);
    padding.fill(0);
    padding[..4].copy_from_slice(head.as_flattened());
    Some(())
}

impl<T: AsyncWrite + Unpin> AsyncWrite for HelloPatcher<T> {
    /// BoringSSL writes a whole flight at once, and what lies below has room for it.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        if !self.is_on {
            return Pin::new(&mut self.inner).poll_write(cx, buf);
        }
        let (mut flight, mut rest) = (buf.to_vec(), buf);
        while let Some((start, record)) = rest.split_off(..3).zip(vector(&mut rest, 2)) {
            let end = buf.len() - rest.len();
            if start[0] == HANDSHAKE {
                pad_over(&mut flight[end - record.len()..end]);
            }
        }
        Pin::new(&mut self.inner).poll_write(cx, &flight)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}

crate::sys::net::wire::reads_through!(HelloPatcher);
