//! The bodies that the proxy sends: to an origin, and back to a client. Both pull one frame at a
//! time, so the slower side sets the pace.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::oneshot;

use super::{
    server::intake::Summariser,
    upstream::{h2::Download, idle::Loan},
};
use crate::{
    body::{cutter::Cut, spool::Spooled},
    credentials::Scrubbed,
    gate::session::{Lease, Recorder},
};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Next = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// How long a client may pause in a body that is being discarded.
pub const STALL: Duration = Duration::from_secs(10);

/// Reads a body to its end. A page hangs if it is answered while its upload is left unread.
pub async fn drain(mut body: Incoming) {
    while let Ok(Some(Ok(_))) = tokio::time::timeout(STALL, body.frame()).await {}
}

/// Drains a body in a task of its own, for a caller that can't wait. Outside a runtime, the body is dropped.
pub fn drain_in_background(body: Incoming) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(drain(body));
    }
}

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

    fn let_go(&mut self, complete: bool) {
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
            this.let_go(false);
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
            Some(Err(_)) => this.let_go(false),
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
        self.let_go(self.rest.is_none());
        // The origin has answered early, or failed. The rest of the client's body must still be drained.
        if let Some(rest) = self.rest.take() {
            drain_in_background(rest);
        }
    }
}

/// A response's body.
pub enum Reply {
    /// Generated by the gate.
    Own(Option<Bytes>),
    /// An HTTP/1 origin's. Its connection goes back to the pool when this is dropped.
    Relayed(Incoming, #[allow(dead_code, reason = "held for its drop")] Loan),
    /// An h2 origin's.
    Streamed(Download),
    /// An origin's, with placeholders for the session's credentials.
    Scrubbed(Box<Scrubbed>),
    /// An origin's body that has failed. The error is returned at the next poll.
    Broken(Option<BoxError>),
    /// Another, of which the session keeps a copy.
    Recorded(Box<(Reply, Recorder)>),
    /// Another, of which these frames have been read already.
    Ahead(Box<(VecDeque<Frame<Bytes>>, Reply)>),
}

impl Reply {
    pub fn empty() -> Self {
        Self::Own(None)
    }

    pub fn text(text: impl Into<Bytes>) -> Self {
        Self::Own(Some(text.into()))
    }

    /// hyper drops unflushed data when a body fails, so the error is delayed by one poll. A client that
    /// received no response head at all would send its write again.
    fn break_off(&mut self, error: &dyn std::error::Error, cx: &Context<'_>) -> Next {
        // Only its text is kept. Otherwise hyper would forward the h2 error code, and a client treats
        // `NO_ERROR` as a complete body and `REFUSED_STREAM` as permission to retry.
        *self = Self::Broken(Some(error.to_string().into()));
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Reads it until it ends or passes `limit`, and leaves it whole for its client. `None` if it broke
    /// off or took too long.
    pub async fn read_ahead(&mut self, limit: usize, patience: Duration) -> Option<Vec<u8>> {
        let (mut frames, mut bytes) = (VecDeque::new(), Vec::new());
        let reading = async {
            while bytes.len() <= limit {
                match self.frame().await {
                    Some(Ok(frame)) => {
                        bytes.extend(frame.data_ref().into_iter().flatten());
                        frames.push_back(frame);
                    }
                    Some(Err(error)) => return Err(error),
                    None => *self = Self::empty(),
                }
                if matches!(self, Self::Own(None)) {
                    break;
                }
            }
            Ok(())
        };
        let read = tokio::time::timeout(patience, reading).await;
        let is_sound = matches!(read, Ok(Ok(())));
        let rest = std::mem::replace(self, Self::empty());
        let rest = read.ok().and_then(Result::err).map_or(rest, |error| Self::Broken(Some(error)));
        *self = Self::Ahead(Box::new((frames, rest)));
        is_sound.then_some(bytes)
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Next {
        match &mut *self {
            Self::Own(bytes) => Poll::Ready(bytes.take().map(|bytes| Ok(Frame::data(bytes)))),
            Self::Relayed(body, _) => match ready!(Pin::new(body).poll_frame(cx)).transpose() {
                Ok(frame) => Poll::Ready(frame.map(Ok)),
                Err(error) => self.break_off(&error, cx),
            },
            Self::Streamed(body) => match ready!(Pin::new(body).poll_frame(cx)).transpose() {
                Ok(frame) => Poll::Ready(frame.map(Ok)),
                Err(error) => self.break_off(&error, cx),
            },
            Self::Scrubbed(body) => match ready!(Pin::new(body).poll_frame(cx)).transpose() {
                Ok(frame) => Poll::Ready(frame.map(Ok)),
                Err(error) => self.break_off(&*error, cx),
            },
            Self::Broken(error) => Poll::Ready(error.take().map(Err)),
            Self::Recorded(recorded) => {
                let next = ready!(Pin::new(&mut recorded.0).poll_frame(cx));
                next.iter().flatten().filter_map(Frame::data_ref).for_each(|data| recorded.1.add(data));
                let is_sound =
                    matches!(recorded.0, Self::Relayed(..) | Self::Streamed(_) | Self::Scrubbed(_));
                if is_sound && (next.is_none() || recorded.0.is_end_stream()) {
                    recorded.1.end();
                }
                Poll::Ready(next)
            }
            Self::Ahead(ahead) => match ahead.0.pop_front() {
                Some(frame) => Poll::Ready(Some(Ok(frame))),
                None => Pin::new(&mut ahead.1).poll_frame(cx),
            },
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Own(bytes) => bytes.is_none(),
            Self::Relayed(body, _) => body.is_end_stream(),
            Self::Streamed(body) => body.is_end_stream(),
            Self::Scrubbed(body) => body.is_end_stream(),
            Self::Broken(_) => false,
            Self::Recorded(recorded) => recorded.0.is_end_stream(),
            Self::Ahead(ahead) => ahead.0.is_empty() && ahead.1.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Own(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, |bytes| bytes.len() as u64)),
            Self::Relayed(body, _) => body.size_hint(),
            Self::Streamed(_) | Self::Scrubbed(_) | Self::Broken(_) | Self::Ahead(_) => SizeHint::default(),
            Self::Recorded(recorded) => recorded.0.size_hint(),
        }
    }
}
