//! Reads the body of a possible write: enough to decide on, and the rest if it goes nowhere.

use std::{collections::VecDeque, time::Duration};

use bytes::{Bytes, BytesMut};
use http::HeaderMap;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    body::{
        cutter::{Cut, Cutter},
        spool,
        spool::Spool,
        strict,
        strict::SealedBody,
    },
    proxy::body::{STALL, Upload},
};

/// A body of unknown length may be one half of a conversation, which waits for an answer.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Intake {
    start: Bytes,
    trailers: Option<HeaderMap>,
    rest: Rest,
}

enum Rest {
    Ended,
    BrokeOff,
    Unread(Incoming),
}

impl Intake {
    /// Reads until the body ends or is too large for a rule. `patient` waits out a pause as well.
    pub async fn read(body: Incoming, patient: bool, ended: &CancellationToken) -> Self {
        let declared = body.size_hint().exact();
        let patience = if patient || declared.is_some() { STALL } else { PAUSE };
        // Of a body that is declared too large, a little is enough to say what it is.
        let enough =
            if declared.is_some_and(|size| size > strict::LIMIT as u64) { 1 } else { strict::LIMIT + 1 };
        let mut intake = Self { start: Bytes::new(), trailers: None, rest: Rest::Unread(body) };
        let mut start = BytesMut::new();
        while start.len() < enough {
            match intake.next(patience, ended).await {
                Some(data) if start.is_empty() => start = data.into(),
                Some(data) => start.extend_from_slice(&data),
                None => break,
            }
        }
        intake.start = start.freeze();
        intake
    }

    /// `None` at the end, and after a pause longer than `patience`.
    async fn next(&mut self, patience: Duration, ended: &CancellationToken) -> Option<Bytes> {
        let Rest::Unread(body) = &mut self.rest else { return None };
        if body.is_end_stream() {
            self.rest = Rest::Ended;
            return None;
        }
        let frame = ended.run_until_cancelled(timeout(patience, body.frame())).await?.ok()?;
        self.rest = match frame.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => return Some(data),
            Some(Ok(Err(trailers))) => {
                self.trailers = trailers.into_trailers().ok();
                Rest::Ended
            }
            Some(Err(_)) => Rest::BrokeOff,
            None => Rest::Ended,
        };
        None
    }

    pub fn broke_off(&self) -> bool {
        matches!(self.rest, Rest::BrokeOff)
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.rest, Rest::Ended)
    }

    pub fn is_empty(&self) -> bool {
        self.is_whole() && self.start.is_empty() && self.trailers.is_none()
    }

    pub fn sealed(&self, headers: &HeaderMap) -> Option<SealedBody> {
        (self.is_whole() && self.trailers.is_none()).then(|| SealedBody::new(headers, self.start.clone()))
    }

    /// A cutter that has seen what has been read so far.
    pub fn cutter(&self, headers: &HeaderMap) -> Cutter {
        Cutter::of(headers, &self.start)
    }

    /// Reads the rest in constant memory, and keeps only the cut.
    pub async fn drain(mut self, headers: &HeaderMap, ended: &CancellationToken) -> Cut {
        let mut cutter = self.cutter(headers);
        self.start = Bytes::new();
        while let Some(data) = self.next(STALL, ended).await {
            cutter.feed(&data);
        }
        let cut = cutter.finish(self.is_whole());
        self.let_go();
        cut
    }

    /// Reads the rest to disk. The upload is `None` if the body broke off.
    pub async fn spool(
        mut self,
        headers: &HeaderMap,
        spool: &Spool,
        ended: &CancellationToken,
    ) -> (Cut, Result<Option<Upload>, spool::Error>) {
        let (mut cutter, mut writer) = (Cutter::new(headers), spool.create());
        let mut next = Some(std::mem::take(&mut self.start));
        while let Some(data) = next {
            cutter.feed(&data);
            // After a failure the body is still read, to be reported and so that the page does not hang.
            if let Ok(open) = &mut writer
                && let Err(error) = open.write(&data).await
            {
                writer = Err(error);
            }
            next = self.next(STALL, ended).await;
        }
        let (is_whole, trailers) = (self.is_whole(), self.trailers.take());
        self.let_go();
        let upload = async { Ok(is_whole.then_some(Upload::spooled(writer?.finish().await?, trailers))) };
        (cutter.finish(is_whole), upload.await)
    }

    fn let_go(self) {
        if let Rest::Unread(rest) = self.rest {
            tokio::spawn(crate::proxy::body::drain(rest));
        }
    }

    /// The same bytes, to be sent. `None` if the body broke off.
    pub fn into_upload(self) -> Option<Upload> {
        let data = (!self.start.is_empty()).then(|| Frame::data(self.start));
        let ahead: VecDeque<_> = data.into_iter().chain(self.trailers.map(Frame::trailers)).collect();
        match self.rest {
            Rest::Ended => Some(Upload::new(ahead, None)),
            Rest::Unread(rest) => Some(Upload::new(ahead, Some(rest))),
            Rest::BrokeOff => None,
        }
    }
}
