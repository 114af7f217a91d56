//! What an adapter hands to the gate.

use std::sync::Arc;

use super::Kept;
use crate::{
    body::cutter::Cut,
    ledger,
    ledger::Claim,
    model::{Action, Call, Mode, Reason, Source},
    policy::{Decision, Request},
};

/// A request, a socket's message or a tool call, with its body. The gate owns it from before it is
/// decided, and gives no mutable access to it, so what is sent is what was decided.
pub trait Payload: Send + Sync + 'static {
    /// Whether a refused read is put on record too.
    const REPORTS_REFUSED_READS: bool = false;
    /// Whether its client waits for a person. If not, it is told to make the write again.
    const WAITS_FOR_APPROVAL: bool = true;

    fn action(&self) -> Action<'_>;

    fn sender(&self) -> Sender<'_>;

    /// How many bytes [`Self::inspect`] and [`Self::summarise`] go through. If many, they may block.
    fn size(&self) -> u64;

    /// Shows it as rules see it. What is parsed for that is dropped at the end.
    fn inspect<T>(&self, look: impl FnOnce(Request<'_>) -> T) -> T;

    /// Summarises as much of the body as has been read.
    fn summarise(&mut self) -> Cut;

    /// Gives `take` the bytes of the body as they would be sent. Blocks if they are on disk.
    fn each_chunk(&self, take: &mut dyn FnMut(&[u8])) -> std::io::Result<()> {
        self.inspect(|request| request.body.into_iter().for_each(|body| take(body.bytes())));
        Ok(())
    }

    /// A cause, known to the adapter alone, for refusing it whatever the policy says.
    fn objection(&self, decision: &Decision, mode: Mode) -> Option<Objection>;

    /// Whether all of the body has been read.
    fn is_whole(&self) -> bool {
        true
    }

    /// Whether it only opens a socket, so that making it again repeats nothing.
    fn is_handshake(&self) -> bool {
        false
    }

    /// Called after the verdict and before it is summarised.
    fn prepare(&mut self, _purpose: Purpose) -> impl Future<Output = Result<(), Objection>> + Send {
        async { Ok(()) }
    }

    /// Stores it whole, to be sent later with its job.
    fn keep(self) -> impl Future<Output = Result<Box<dyn Kept>, Objection>> + Send
    where
        Self: Sized,
    {
        async { Err(Reason::NobodyToAsk.into()) }
    }

    /// The summary of a body that was still on its way when it was cleared.
    fn completed(&mut self) -> impl Future<Output = Option<Cut>> + Send {
        async { None }
    }

    fn call(&self) -> Option<&Call> {
        None
    }

    /// What makes a later equal call find this one. It is asked for after [`Self::prepare`].
    fn claim(&self) -> Option<Claim> {
        None
    }
}

pub enum Sender<'a> {
    Known(Source),
    /// The watcher may know, perhaps under this tag.
    Watched(Option<&'a str>),
    /// A message, by who opened its socket and by its content. The watcher may know what caused it.
    Message(Source, bytes::Bytes),
}

/// What the gate is about to do with a payload.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It is refused, so the rest of its body is needed only for the report.
    Report,
    /// It may go at once, so the rest of its body can be streamed.
    Send,
    /// It must be compared or may wait, so all of its body is needed.
    Keep,
}

/// The only way in which an adapter can change a verdict: to `Block`.
#[derive(Clone)]
pub struct Objection {
    pub reason: Reason,
    pub rule: Option<Arc<str>>,
    pub detail: Option<String>,
}

impl Objection {
    pub fn of_spool(cause: impl ToString) -> Self {
        Self { detail: Some(cause.to_string()), ..Reason::SpoolUnavailable.into() }
    }
}

impl From<ledger::Error> for Objection {
    fn from(error: ledger::Error) -> Self {
        Self { detail: Some(error.to_string()), ..Reason::LedgerUnavailable.into() }
    }
}

impl From<Reason> for Objection {
    fn from(reason: Reason) -> Self {
        Self { reason, rule: None, detail: None }
    }
}

impl std::fmt::Display for Objection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason.explain_with(self.detail.as_deref().or(self.rule.as_deref())))
    }
}
