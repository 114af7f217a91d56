//! One request, and what every handler of it can do.

use std::sync::Arc;

use http::{Response, request::Parts};

use super::{answer::ResponseFormat, intake::Intake};
use crate::{
    gate::{Arrival, Clearance, Ruling, SendOutcome, session::Lease},
    model::{Action, Channel, Reason},
    policy::{Decision, Request},
    proxy::{
        Proxy,
        body::{Reply, Upload},
        headers,
        upstream::origin::{Origin, OriginConnection},
    },
    sys::net::Failure,
};

/// The way back to the client, which may have gone.
pub type Return = tokio::sync::oneshot::Sender<Response<Reply>>;

/// A request with its target settled.
pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub origin: Arc<Origin>,
    pub head: Parts,
    pub channel: Channel,
    pub has_body: bool,
    /// Why it is refused whatever the policy says.
    pub fault: Option<Reason>,
    /// The watcher's name for it.
    pub tag: Option<String>,
}

impl Exchange {
    pub fn action(&self) -> Action<'_> {
        Action {
            channel: self.channel,
            method: self.head.method.as_str(),
            target: &self.origin.target,
            path: self.head.uri.path(),
            query: self.head.uri.query(),
            headers: &self.head.headers,
            has_body: self.has_body,
        }
    }

    /// Sends what needs no record: a read, or a write in mode `off`, as `reason` says.
    pub async fn pass(self, body: Upload, reason: Reason) -> Response<Reply> {
        let format = ResponseFormat::of(&self.action());
        let is_safe = reason == Reason::Read && self.head.method.is_safe() && !self.has_body;
        match self.origin.send(self.head, body, is_safe).await {
            Ok(response) if is_safe => response,
            Ok(response) => headers::forbid_retry(response),
            Err(failure) => format.failed(&self.origin.target, &failure, &self.proxy.gate.session.masker()),
        }
    }

    pub async fn decide(&self, arrival: &mut Arrival, request: &Request<'_>) -> Ruling {
        let mut ruling = self.proxy.gate.decide(arrival, request, self.tag.as_deref()).await;
        if let Some(fault) = self.fault {
            ruling.decision = ruling.decision.refused(fault);
        }
        ruling
    }

    /// A connection for a cleared write, and then the last checks before its first byte.
    pub async fn ready(
        &self,
        clearance: &Clearance,
        reply: &Return,
    ) -> Result<(OriginConnection, Lease), SendOutcome> {
        let connection = self.origin.connect_for_write(&self.head).await?;
        if clearance.has_waited() && reply.is_closed() {
            return Err(SendOutcome::NotSent(Reason::ClientGone, None));
        }
        Ok((connection, clearance.lease()?))
    }

    /// Drains, reports, and only then answers: Chromium sends again if it is cut off.
    pub async fn refuse(&self, arrival: Arrival, intake: Intake, decision: Decision) -> Response<Reply> {
        let (gate, action) = (&self.proxy.gate, self.action());
        let cut = intake.drain(action.headers, &gate.session.ended).await;
        if decision.kind.is_some() {
            return ResponseFormat::of(&action)
                .not_sent(&gate.block(arrival, &action, &cut, &decision).await);
        }
        if decision.reason != Reason::BrowserCall {
            gate.session.count_refused_read(&action.target.host);
        }
        ResponseFormat::of(&action).refused(action.target, decision.reason)
    }
}

impl From<Failure> for SendOutcome {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unsent(error) => Self::NotSent(error.reason(), Some(error.to_string())),
            Failure::Lost(cause) => Self::Unknown(cause),
        }
    }
}
