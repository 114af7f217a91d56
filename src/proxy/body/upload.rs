//! The body of a request, as it is sent to an origin.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::sync::oneshot;

use super::{BoxError, Next, drain_in_background};
use crate::{
    body::{cutter::Cut, spool::Spooled},
    gate::session::Lease,
    proxy::server::intake::Summariser,
};

/// A request's body on its way to the origin: what has been read already, then the rest.
#[derive(Default)]
pub struct Upload {
    /// Comes first, if the body has waited on disk.
    spooled: Option<Box<Spooled>>,
    ahead: VecDeque<Frame<Bytes>>,
    rest: Option<Incoming>,
    tap: Option<Box<Tap>>,
}

/// Observes the body of a recorded write as it is sent. Released when the body ends or fails.
struct Tap {
    /// `None` if the whole body was summarised beforehand.
    cutter: Option<Summariser>,
    done: oneshot::Sender<Option<Cut>>,
    revoked: Pin<Box<dyn Future<Output = ()> + Send + Sync>>,
    _lease: Lease,
}

impl Upload {
    pub fn new(spooled: Option<Box<Spooled>>, ahead: VecDeque<Frame<Bytes>>, rest: Option<Incoming>) -> Self {
        Self { spooled, ahead, rest: rest.filter(|rest| !rest.is_end_stream()), tap: None }
    }

    fn on_disk(&self) -> u64 {
        self.spooled.as_ref().map_or(0, |spooled| spooled.left())
    }

    /// Summarises the rest of the body as it is sent, and aborts it when `lease` ends.
    pub fn tap(&mut self, cutter: Option<Summariser>, lease: Lease) -> oneshot::Receiver<Option<Cut>> {
        let (done, cut) = oneshot::channel();
        self.tap = Some(Box::new(Tap { cutter, done, revoked: Box::pin(lease.revoked()), _lease: lease }));
        cut
    }

    pub fn is_in_memory(&self) -> bool {
        self.spooled.is_none() && self.rest.is_none()
    }

    /// The same body for another try, if all of it is in memory.
    pub fn copy(&self) -> Option<Self> {
        let copy = |frame: &Frame<Bytes>| {
            frame
                .data_ref()
                .cloned()
                .map(Frame::data)
                .or_else(|| frame.trailers_ref().cloned().map(Frame::trailers))
        };
        self.is_in_memory().then(|| Self::new(None, self.ahead.iter().filter_map(copy).collect(), None))
    }

    /// Its trailers, if they have been read already.
    pub fn trailers(&self) -> Option<&http::HeaderMap> {
        self.ahead.back()?.trailers_ref()
    }

    fn release_tap(&mut self, complete: bool) {
        if let Some(tap) = self.tap.take() {
            let _ = tap.done.send(tap.cutter.map(|cutter| cutter.0.finish(complete)));
        }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Next {
        let this = &mut *self;
        if this.tap.as_mut().is_some_and(|tap| tap.revoked.as_mut().poll(cx).is_ready()) {
            this.release_tap(false);
            return Poll::Ready(Some(Err("the gate broke the upload off".into())));
        }
        if let Some(spooled) = this.spooled.as_mut().filter(|spooled| spooled.left() > 0) {
            return spooled.poll_chunk(cx).map(|chunk| Some(chunk.map(Frame::data).map_err(Into::into)));
        }
        if let Some(frame) = this.ahead.pop_front() {
            return Poll::Ready(Some(Ok(frame)));
        }
        let Some(rest) = &mut this.rest else { return Poll::Ready(None) };
        let next = ready!(Pin::new(&mut *rest).poll_frame(cx));
        let cutter = this.tap.as_mut().and_then(|tap| tap.cutter.as_mut());
        if let Some((cutter, data)) =
            cutter.zip(next.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()))
        {
            cutter.0.feed(data);
        }
        match &next {
            Some(Ok(frame)) if frame.is_data() && !rest.is_end_stream() => {}
            // The error goes on to hyper, so that an aborted upload aborts upstream too.
            Some(Err(_)) => this.release_tap(false),
            _ => this.rest = None,
        }
        Poll::Ready(next.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.on_disk() == 0 && self.ahead.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let ahead: Option<u64> = self.ahead.iter().map(|frame| Some(frame.data_ref()?.len() as u64)).sum();
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        ahead.zip(rest).map_or_else(SizeHint::default, |(ahead, rest)| {
            SizeHint::with_exact(self.on_disk() + ahead + rest)
        })
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.release_tap(self.rest.is_none());
        // The origin has answered early, or failed. The rest of the client's body must still be drained.
        if let Some(rest) = self.rest.take() {
            drain_in_background(rest);
        }
    }
}
