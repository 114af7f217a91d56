//! The two bodies of an h2 stream. Each moves at the pace of its reader.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{StatusCode, header, response::Parts};
use http_body::{Body, Frame};
use http2::{Reason, RecvStream, SendStream};

use crate::proxy::{body::Upload, upstream::mend::http2::Link};

/// Sends a request's body, until the site resets the stream.
pub async fn upload(mut body: Upload, mut stream: SendStream<Bytes>) -> Option<()> {
    loop {
        let next = poll_fn(|cx| match stream.poll_reset(cx) {
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending => Pin::new(&mut body).poll_frame(cx).map(Some),
        });
        match next.await?.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) if body.is_end_stream() => return stream.send_data(data, true).ok(),
            Some(Ok(Ok(data))) => {
                // Room is asked for only now, so that a body that pauses holds none of the connection's window.
                poll_fn(|cx| poll_room(&mut stream, cx)).await?;
                stream.send_data(data, false).ok()?;
            }
            Some(Ok(Err(trailers))) => return stream.send_trailers(trailers.into_trailers().ok()?).ok(),
            Some(Err(_)) => {
                stream.send_reset(Reason::CANCEL);
                return None;
            }
            None => return stream.send_data(Bytes::new(), true).ok(),
        }
    }
}

/// Waits until the stream may send a byte. `None` if it has been reset.
pub fn poll_room(stream: &mut SendStream<Bytes>, cx: &mut Context<'_>) -> Poll<Option<()>> {
    stream.reserve_capacity(1);
    while stream.capacity() == 0 {
        if !matches!(ready!(stream.poll_capacity(cx)), Some(Ok(_))) {
            return Poll::Ready(None);
        }
    }
    Poll::Ready(Some(()))
}

/// The length that an answer declares for its body.
pub fn length_of(head: &Parts) -> Option<u64> {
    let length =
        head.headers.get(header::CONTENT_LENGTH).filter(|_| head.status != StatusCode::NOT_MODIFIED)?;
    length.to_str().ok()?.parse().ok()
}

/// An answer's body. As in a browser, it ends with its stream, whatever length it has declared.
pub struct Download {
    data: RecvStream,
    /// The declared length less the bytes that have come. It is negative if too many have come.
    missing: Option<i128>,
    link: Arc<Link>,
    _counted: Arc<()>,
}

impl Download {
    pub fn new(data: RecvStream, length: Option<u64>, link: Arc<Link>, counted: Arc<()>) -> Self {
        let download = Self { data, missing: length.map(Into::into), link, _counted: counted };
        download.check_length();
        download
    }

    fn check_length(&self) {
        if self.missing.is_some_and(|missing| missing < 0 || (missing > 0 && self.data.is_end_stream())) {
            self.link.is_retired.store(true, Relaxed);
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = http2::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, http2::Error>>> {
        let next = match ready!(self.data.poll_data(cx)) {
            Some(Ok(data)) => {
                let _ = self.data.flow_control().release_capacity(data.len());
                self.missing = self.missing.map(|missing| missing - data.len() as i128);
                Ok(Some(Frame::data(data)))
            }
            Some(Err(error)) => Err(error),
            None => ready!(self.data.poll_trailers(cx)).map(|trailers| {
                let mut trailers = trailers?;
                self.link.restore(&mut trailers);
                Some(Frame::trailers(trailers))
            }),
        };
        self.check_length();
        Poll::Ready(match next {
            // A site that has answered in full resets with `NO_ERROR` to stop the rest of the upload.
            Err(error)
                if error.is_reset()
                    && error.reason() == Some(Reason::NO_ERROR)
                    && self.missing.unwrap_or(0) <= 0 =>
            {
                None
            }
            next => next.transpose(),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.data.is_end_stream()
    }
}
