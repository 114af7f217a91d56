//! An h2 connection to a site.

mod body;
mod opening;
pub mod tunnel;

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response, header, request::Parts};
use http_body::Body;
use http2::{Reason, RecvStream, SendStream, client::SendRequest};

pub use self::body::Download;
use super::{
    connection::Miss,
    connector::Connector,
    mend::{
        Mended,
        http2::{Link, Mender},
    },
};
use crate::{
    proxy::{body::Upload, shape::Preface},
    sys::net::{
        Space, causes,
        dial::{self, Stream},
        wire::Cork,
    },
};

type Answered = Result<Response<RecvStream>, Miss>;

/// The pool holds one of these, and each request a clone. The request keeps its clone of `streams` until its stream
/// ends, so that `Arc` counts the open streams.
#[derive(Clone)]
pub struct H2 {
    sender: SendRequest<Bytes>,
    pub link: Arc<Link>,
    streams: Arc<()>,
    pub space: Space,
}

impl H2 {
    pub async fn open(
        stream: Stream,
        link: Link,
        preface: Option<&Preface>,
        connector: &Connector,
    ) -> Result<Self, dial::Error> {
        let link = Arc::new(link);
        let (mut builder, windows) = opening::builder_for(preface);
        builder.initial_max_send_streams(link.max_streams.load(Relaxed) as usize);
        let io = Mended::new(Cork::new(stream.io), Mender::new(link.clone()));
        let opened = builder.handshake(io).await;
        let (sender, mut connection) = opened.map_err(|error| dial::Error::Closed(causes(&error)))?;
        let (driven, mut unwidened) = (link.clone(), Some(windows));
        connector.drive(poll_fn(move |cx| {
            let polled = Pin::new(&mut connection).poll(cx);
            // One poll can fill the first window, and then nothing else would wake this task.
            if polled.is_pending()
                && unwidened
                    .take_if(|it| driven.carries_bulk.load(Relaxed) && it.widen(&mut connection))
                    .is_some()
            {
                cx.waker().wake_by_ref();
            }
            polled.map(|_| driven.is_retired.store(true, Relaxed))
        }));
        Ok(Self { sender, link, streams: Arc::default(), space: stream.space })
    }

    pub fn is_closed(&self) -> bool {
        self.link.is_retired.load(Relaxed)
    }

    /// Past the site's limit a request would queue behind streams that may never end.
    pub fn is_ready(&self) -> bool {
        !self.is_closed() && Arc::strong_count(&self.streams) <= self.link.max_streams.load(Relaxed) as usize
    }

    pub(super) async fn send(mut self, mut head: Parts, upload: Upload) -> Result<Response<Download>, Miss> {
        if let Some(length) = upload.size_hint().exact().filter(|&length| length > 0) {
            head.headers.entry(header::CONTENT_LENGTH).or_insert_with(|| length.into());
        }
        let (has_body, is_head) = (!upload.is_end_stream(), head.method == http::Method::HEAD);
        let (answer, stream) = self.begin(head, has_body)?;
        if has_body {
            // A small body is on its way at once, and needs no task.
            let mut sending = Box::pin(body::upload(upload, stream));
            if (&mut sending).now_or_never().is_none() {
                tokio::spawn(sending);
            }
        }
        let (head, data) = answer.await?.into_parts();
        let length = body::length_of(&head).filter(|_| !is_head);
        Ok(Response::from_parts(head, Download::new(data, length, self.link, self.streams)))
    }

    fn begin(
        &mut self,
        head: Parts,
        has_body: bool,
    ) -> Result<(impl Future<Output = Answered> + use<>, SendStream<Bytes>), Miss> {
        let begun = self.sender.send_request(Request::from_parts(head, ()), !has_body);
        let (answer, stream) = begun.map_err(|error| {
            self.link.is_retired.store(true, Relaxed);
            Miss::Unsent(dial::Error::Closed(causes(&error)))
        })?;
        let (id, link) = (answer.stream_id().as_u32(), self.link.clone());
        let answer = answer.map(move |answer| {
            let mut answer = answer.map_err(|error| miss(&error, id, &link))?;
            link.restore(answer.headers_mut());
            Ok(answer)
        });
        Ok((answer, stream))
    }
}

/// RFC 9113 gives two proofs that a request was not processed: `REFUSED_STREAM`, and a GOAWAY that leaves its stream out.
fn miss(error: &http2::Error, stream: u32, link: &Link) -> Miss {
    let remote_reason = error.reason().filter(|_| error.is_remote());
    let is_refused = error.is_reset() && remote_reason == Some(Reason::REFUSED_STREAM);
    let (is_unprocessed, cause) = (is_refused || stream > link.last_stream.load(Relaxed), causes(error));
    let wants_h1 = remote_reason == Some(Reason::HTTP_1_1_REQUIRED);
    if wants_h1 || !error.is_reset() {
        link.is_retired.store(true, Relaxed);
    }
    match is_unprocessed {
        _ if wants_h1 => Miss::WantsH1 { cause, is_unprocessed },
        true => Miss::Unsent(dial::Error::TurnedAway(cause)),
        false if error.is_reset() => Miss::Lost(cause),
        false => Miss::Cut(cause),
    }
}
