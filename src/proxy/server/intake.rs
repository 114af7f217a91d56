//! The body of a request: enough of it to decide on, and then the rest as the gate needs it.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, header::CONTENT_ENCODING};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use crate::{
    body::{
        budget::{self, BODIES, Share},
        buffer::Buffer,
        cutter::{Cut, Cutter, OverrideScan},
        overrides::{BodyKind, Overrides},
        spool,
        strict::{LIMIT, SealedBody},
    },
    gate::{Objection, Purpose},
    model::Reason,
    proxy::{
        Proxy,
        body::{STALL, Upload, drain_in_background},
    },
};

/// How long to wait for more of a body of unknown length. It may be a bidirectional stream, whose
/// client waits for a response before it sends more.
const PAUSE: Duration = Duration::from_millis(100);
/// While a write waits for approval, a body above this size is kept on disk.
const HELD_IN_MEMORY: u64 = 64 << 10;

/// A cutter that has seen all that has been read, with the memory that it may take.
pub type Summariser = Box<(Cutter, Share)>;

pub struct Intake {
    read: Buffer,
    /// How many bytes have come, whether or not they were kept.
    length: u64,
    trailers: Option<Box<HeaderMap>>,
    rest: Rest,
    /// Why no more could be kept.
    error: Option<spool::Error>,
    summariser: Option<Summariser>,
}

enum Rest {
    Ended,
    BrokeOff,
    Unread(Incoming),
}

impl Intake {
    pub fn new(body: Incoming) -> Self {
        let mut intake = Self::empty();
        if !body.is_end_stream() {
            intake.rest = Rest::Unread(body);
        }
        intake
    }

    pub fn empty() -> Self {
        let (read, rest) = (Buffer::default(), Rest::Ended);
        Self { read, length: 0, trailers: None, rest, error: None, summariser: None }
    }

    /// Reads until the body ends or is too large for a rule. `patient` waits out a pause as well.
    pub async fn read_start(&mut self, patient: bool, proxy: &Proxy) {
        let declared = self.declared();
        // Of a body that is declared too large, a little is enough to say what it is.
        let enough = if declared.is_some_and(|size| size > LIMIT as u64) { 1 } else { LIMIT as u64 + 1 };
        self.keep(enough, if patient || declared.is_some() { STALL } else { PAUSE }, proxy).await;
    }

    pub async fn read_rest(&mut self, proxy: &Proxy) {
        self.keep(u64::MAX, STALL, proxy).await;
    }

    async fn keep(&mut self, enough: u64, patience: Duration, proxy: &Proxy) {
        while self.length < enough && self.error.is_none() {
            let Some(data) = self.next(patience, proxy).await else { return };
            self.error = self.read.push(data, self.declared(), &proxy.shared.spool).await.err();
        }
    }

    /// `None` at the end, and after a pause longer than `patience`.
    async fn next(&mut self, patience: Duration, proxy: &Proxy) -> Option<Bytes> {
        let Rest::Unread(body) = &mut self.rest else { return None };
        if body.is_end_stream() {
            self.rest = Rest::Ended;
            return None;
        }
        let frame =
            proxy.gate.session.ended.run_until_cancelled(timeout(patience, body.frame())).await?.ok()?;
        self.rest = match frame.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => {
                self.length += data.len() as u64;
                return Some(data);
            }
            Some(Ok(Err(trailers))) => {
                self.trailers = trailers.into_trailers().ok().map(Box::new);
                Rest::Ended
            }
            Some(Err(_)) => Rest::BrokeOff,
            None => Rest::Ended,
        };
        None
    }

    /// Reads on as far as `purpose` needs.
    pub async fn prepare(
        &mut self,
        purpose: Purpose,
        headers: &HeaderMap,
        proxy: &Proxy,
    ) -> Result<(), Objection> {
        let is_unread = matches!(self.rest, Rest::Unread(_));
        // A bidirectional stream would never finish spooling to disk, so it is streamed even past the budget.
        let must_stream =
            purpose == Purpose::Send && self.declared().is_none() && self.length <= LIMIT as u64;
        let streams = is_unread && purpose != Purpose::Keep && self.begin_summary(headers, must_stream).await;
        if !streams {
            self.read_rest(proxy).await;
        }
        if purpose == Purpose::Keep && self.is_whole() && self.length > HELD_IN_MEMORY && self.error.is_none()
        {
            self.error = self.read.move_to_disk(&proxy.shared.spool).await.err();
        }
        if (streams && purpose == Purpose::Report) || self.error.is_some() {
            self.discard_rest(headers, proxy).await;
        }
        match &self.error {
            _ if purpose == Purpose::Report => Ok(()),
            Some(error) => Err(Objection::of_spool(error)),
            None if streams || self.is_whole() => Ok(()),
            None => Err(Reason::BodyIncomplete.into()),
        }
    }

    /// Starts to summarise the body as it passes. False if the memory budget is full and `must` is not set.
    async fn begin_summary(&mut self, headers: &HeaderMap, must: bool) -> bool {
        let (read, mut cutter) = (std::mem::take(&mut self.read), Cutter::new(headers));
        let cut = move || (read.each_chunk(|chunk| cutter.feed(chunk)).map(|()| cutter), read);
        let ((cutter, read), _) = budget::offload(self.length, cut).await;
        self.read = read;
        let Ok(cutter) = cutter else { return false };
        let share = if must {
            Some(BODIES.overdraw(cutter.max_memory()))
        } else {
            BODIES.try_take(cutter.max_memory())
        };
        self.summariser = share.map(|share| Box::new((cutter, share)));
        self.summariser.is_some()
    }

    /// A page hangs if it is answered while its upload is left unread, so all of it is read first.
    async fn discard_rest(&mut self, headers: &HeaderMap, proxy: &Proxy) {
        if self.summariser.is_none() && !self.begin_summary(headers, true).await {
            return;
        }
        self.read = Buffer::default();
        while let Some(data) = self.next(STALL, proxy).await {
            self.summariser.iter_mut().for_each(|summariser| summariser.0.feed(&data));
        }
    }

    fn declared(&self) -> Option<u64> {
        if let Rest::Unread(body) = &self.rest { body.size_hint().exact() } else { None }
    }

    /// What has been read.
    pub fn buffer(&self) -> &Buffer {
        &self.read
    }

    /// Puts another body in the place of a whole one.
    pub fn replace(&mut self, bytes: Bytes) {
        (self.length, self.read) = (bytes.len() as u64, bytes.into());
    }

    pub fn broke_off(&self) -> bool {
        matches!(self.rest, Rest::BrokeOff)
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.rest, Rest::Ended)
    }

    pub fn is_empty(&self) -> bool {
        self.is_whole() && self.length == 0 && self.trailers.is_none()
    }

    /// How many bytes there may be to parse.
    pub fn size(&self, headers: &HeaderMap) -> u64 {
        let may_be_large = self.read.is_on_disk() || headers.contains_key(CONTENT_ENCODING);
        if may_be_large { self.length.max(LIMIT as u64) } else { self.length }
    }

    pub fn sealed(&self, headers: &HeaderMap) -> Option<SealedBody> {
        let is_readable = self.is_whole() && self.trailers.is_none() && self.length <= LIMIT as u64;
        is_readable.then(|| self.read.to_bytes().ok()).flatten().map(|bytes| SealedBody::new(headers, bytes))
    }

    /// For a body that can't be sealed. `None` if it can't be scanned either.
    pub fn scan_for_overrides(&self, headers: &HeaderMap) -> Option<Overrides> {
        if !self.is_whole()
            || BodyKind::of(headers) != BodyKind::Fields
            || headers.contains_key(CONTENT_ENCODING)
        {
            return None;
        }
        let mut scan = OverrideScan::new(headers);
        self.read.each_chunk(|chunk| scan.feed(chunk)).ok().map(|()| scan.finish())
    }

    pub fn summarise(&self, headers: &HeaderMap) -> Cut {
        if let Some(summariser) = &self.summariser {
            return summariser.0.clone().finish(self.is_whole());
        }
        let mut cutter = Cutter::new(headers);
        let is_read = self.read.each_chunk(|chunk| cutter.feed(chunk)).is_ok();
        cutter.finish(is_read && self.is_whole())
    }

    /// Takes the body for sending, along with the cutter that will summarise its unread part.
    pub fn take_upload(&mut self) -> std::io::Result<(Upload, Option<Summariser>)> {
        let (file, memory) = std::mem::take(&mut self.read).into_parts();
        let spooled = file.map(|file| file.into_reader().map(Box::new)).transpose()?;
        let data = (!memory.is_empty()).then(|| Frame::data(memory));
        let ahead: VecDeque<_> =
            data.into_iter().chain(self.trailers.take().map(|it| Frame::trailers(*it))).collect();
        let rest = match std::mem::replace(&mut self.rest, Rest::BrokeOff) {
            Rest::Ended => None,
            Rest::Unread(rest) => Some(rest),
            Rest::BrokeOff => return Err(std::io::ErrorKind::UnexpectedEof.into()),
        };
        Ok((Upload::new(spooled, ahead, rest), self.summariser.take()))
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        if let Rest::Unread(rest) = std::mem::replace(&mut self.rest, Rest::BrokeOff) {
            drain_in_background(rest);
        }
    }
}
