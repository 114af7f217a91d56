//! One HTTP request with its target settled, as the gate takes it.

use std::sync::Arc;

use http::{Response, request::Parts};
use tokio::sync::oneshot;

use super::{intake::Intake, streams::Stream};
use crate::{
    body::cutter::Cut,
    gate::{Kept, Objection, Payload, Purpose, Sender},
    model::{Action, Channel, Mode, Reason, Source, SourceType, Verdict},
    policy::{Decision, Request},
    proxy::{
        Proxy,
        body::Reply,
        upstream::{origin::Origin, staged::StagedRequest},
    },
};

/// The channel for the response. The client may have disconnected.
pub type Return = oneshot::Sender<Response<Reply>>;

pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub origin: Arc<Origin>,
    pub head: Parts,
    pub intake: Intake,
    pub channel: Channel,
    /// Why it is refused whatever the policy says.
    pub fault: Option<Reason>,
    /// The id that the watcher gave the request, or the preload's sign that the driver made it.
    pub tag: Option<String>,
    /// Once it is being sent: the summary of all of its body, if that was streamed.
    pub streamed: Option<oneshot::Receiver<Option<Cut>>>,
}

impl Exchange {
    /// Its h2 stream, if a late reset of that would mean a time-out. A browser resets a stream whose
    /// head it has read, to stop its body.
    pub fn stream(&self) -> Option<Stream> {
        self.head.extensions.get().filter(|_| !self.action().is_from_a_browser()).cloned()
    }
}

impl Payload for Exchange {
    fn action(&self) -> Action<'_> {
        Action {
            channel: self.channel,
            method: self.head.method.as_str(),
            target: &self.origin.target,
            path: self.head.uri.path(),
            query: self.head.uri.query(),
            headers: &self.head.headers,
            has_body: !self.intake.is_empty(),
        }
    }

    fn sender(&self) -> Sender<'_> {
        // A page does not know its session's id, so it can't pass for the driver.
        match self.tag.as_deref() {
            Some(tag) if tag.strip_prefix("driver.") == Some(&self.proxy.gate.session.id) => {
                Sender::Known(Source { kind: SourceType::Driver, ..Source::default() })
            }
            tag => Sender::Watched(tag),
        }
    }

    fn size(&self) -> u64 {
        self.intake.size(&self.head.headers)
    }

    fn inspect<T>(&self, look: impl FnOnce(Request<'_>) -> T) -> T {
        let sealed = self.intake.sealed(&self.head.headers);
        let mut request = Request::new(self.action(), sealed.as_ref());
        if sealed.is_none() {
            request.scanned = self.intake.scan_for_overrides(&self.head.headers);
        }
        look(request)
    }

    fn summarise(&mut self) -> Cut {
        self.intake.summarise(&self.head.headers)
    }

    fn each_chunk(&self, take: &mut dyn FnMut(&[u8])) -> std::io::Result<()> {
        self.intake.buffer().each_chunk(take)
    }

    fn objection(&self, decision: &Decision, _: Mode) -> Option<Objection> {
        let reason = match self.fault {
            Some(fault) => fault,
            None if decision.verdict == Verdict::Block => return None,
            // A CONNECT inside a tunnel is refused, since its contents would pass uninspected.
            None if self.head.method == http::Method::CONNECT => Reason::SocketRefused,
            None if self.intake.broke_off() => Reason::BodyIncomplete,
            None => return None,
        };
        Some(reason.into())
    }

    fn is_whole(&self) -> bool {
        self.intake.is_whole()
    }

    fn is_handshake(&self) -> bool {
        self.channel == Channel::Socket
    }

    async fn prepare(&mut self, purpose: Purpose) -> Result<(), Objection> {
        self.intake.prepare(purpose, &self.head.headers, &self.proxy).await
    }

    async fn keep(self) -> Result<Box<dyn Kept>, Objection> {
        Ok(Box::new(StagedRequest::of(self).await?))
    }

    async fn completed(&mut self) -> Option<Cut> {
        self.streamed.take()?.await.ok()?
    }
}
