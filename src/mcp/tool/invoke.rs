//! Runs a tool. That requires a proof from the gate.

use serde_json::Value;

use super::{CallResult, Refusal, ToolRequest};
use crate::{
    gate::{Clearance, ReadPermit, SendOutcome, Transport, session::Lease},
    model::Reason,
    policy::Arguments,
};

/// The arguments of a call that the gate has approved. They can only be built from a proof.
pub struct Approved(Arguments);

impl Approved {
    pub fn into_arguments(self) -> Arguments {
        self.0
    }
}

impl From<ReadPermit<ToolRequest>> for Approved {
    fn from(permit: ReadPermit<ToolRequest>) -> Self {
        Self(permit.into_payload().arguments)
    }
}

/// What came of invoking a tool.
pub enum Ran {
    Done(Value),
    /// The tool's own report of an error.
    Failed(Value),
    /// The server turned it away before any work. With the cause, and the server's own report if it made one.
    Refused(String, Option<Value>),
    /// There is proof that the call did not leave.
    Unsent(String),
    Lost(String),
}

/// Runs a cleared call once. `ready` prepares the tool, and may fail only before anything is sent.
pub async fn invoke<F, R>(
    clearance: Clearance<ToolRequest>,
    ready: impl Future<Output = Result<F, (Reason, Option<String>)>>,
) -> CallResult
where
    F: FnOnce(Approved) -> R,
    R: Future<Output = Ran>,
{
    let mut transport = ToolTransport { ready: Some(ready), ran: None };
    // The outcome is recorded before the caller is answered, so that a retry always finds it.
    let write = clearance.send(&mut transport).await;
    match transport.ran {
        Some(Ok(result)) => CallResult::Done(result),
        failure => CallResult::Refused(Refusal::of(write), failure.and_then(Result::err)),
    }
}

struct ToolTransport<T> {
    ready: Option<T>,
    /// The tool's result, or its own report of an error.
    ran: Option<Result<Value, Value>>,
}

impl<T, F, R> Transport<ToolRequest> for ToolTransport<T>
where
    T: Future<Output = Result<F, (Reason, Option<String>)>>,
    F: FnOnce(Approved) -> R,
    R: Future<Output = Ran>,
{
    type Connection = F;

    async fn connect(&mut self, _: &ToolRequest) -> Result<F, SendOutcome> {
        let ready = self.ready.take().ok_or_else(|| unreachable("it has run already".into()))?;
        ready.await.map_err(|(reason, cause)| SendOutcome::NotSent(reason, cause))
    }

    async fn send(&mut self, tool: F, request: &mut ToolRequest, _: Lease) -> SendOutcome {
        match tool(Approved(std::mem::take(&mut request.arguments))).await {
            Ran::Done(result) => {
                let sealed = request.key.get().and_then(|key| key.seal(&result));
                self.ran = Some(Ok(result));
                SendOutcome::Ran(sealed)
            }
            Ran::Failed(report) => {
                self.ran = Some(Err(report));
                SendOutcome::Failed
            }
            Ran::Refused(cause, report) => {
                self.ran = report.map(Err);
                SendOutcome::NotSent(Reason::ServerRefused, Some(cause))
            }
            Ran::Unsent(cause) => unreachable(cause),
            Ran::Lost(cause) => SendOutcome::Unknown(cause),
        }
    }
}

fn unreachable(cause: String) -> SendOutcome {
    SendOutcome::NotSent(Reason::OriginUnreachable, Some(cause))
}
