//! Sends a request once, with its rounds, its progress and its cancellation.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{sync::oneshot, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Connection,
    connection::{GRACE, Wire},
    inbox::Flight,
};
use crate::mcp::{
    MODERN,
    front::Request,
    key,
    message::{self, Fault, put_meta},
    tool::Approved,
};

const MAX_ROUNDS: u32 = 200;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server's own error, which may follow some of its work.
    #[error("{}", .0.message)]
    Answered(Fault),
    /// The server's own error, of a kind that it gives before any work.
    #[error("it answered error {}", .0.code)]
    Rejected(Fault),
    /// An HTTP status that turns the request away.
    #[error("it answered {0}")]
    Refused(http::StatusCode),
    /// There is proof that the request did not leave.
    #[error("{0}")]
    Unsent(String),
    #[error("{0}")]
    Lost(String),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Answered(fault) | Error::Rejected(fault) => fault,
            other => Self::new(Self::INTERNAL, format!("writegate: the server failed: {other}")),
        }
    }
}

/// A request that needs no decision. A tool call can't be made into one, so it needs a proof to be sent.
pub struct Undecided<'a>(&'a Arc<Request>);

impl<'a> Undecided<'a> {
    pub fn of(request: &'a Arc<Request>) -> Option<Self> {
        (!request.method.to_lowercase().contains("tools/call")).then_some(Self(request))
    }
}

/// Who waits for a request.
struct Waiting<'a> {
    from: Option<&'a Arc<Request>>,
    cancelled: &'a CancellationToken,
    has_begun: Arc<AtomicBool>,
}

/// Ends a flight whose future is dropped.
struct InFlight<'a>(&'a Connection, u64);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.flights.lock().end(self.1, Err(cancelled()));
    }
}

fn cancelled() -> Error {
    Error::Lost("it was cancelled".into())
}

impl Connection {
    /// Forwards a tool call, with the arguments that the gate approved.
    pub async fn call_tool(
        self: &Arc<Self>,
        mut params: Value,
        arguments: Approved,
        from: &Arc<Request>,
        cancelled: &CancellationToken,
    ) -> Result<Value, Error> {
        params["arguments"] = arguments.into_arguments().into();
        self.exchange(
            "tools/call",
            params,
            Waiting { from: Some(from), cancelled, has_begun: Arc::default() },
        )
        .await
    }

    pub async fn pass(
        self: &Arc<Self>,
        Undecided(from): Undecided<'_>,
        params: Value,
    ) -> Result<Value, Error> {
        let waiting = Waiting { from: Some(from), cancelled: &from.unwanted, has_begun: Arc::default() };
        self.exchange(&from.method, params, waiting).await
    }

    pub(super) async fn request_own(self: &Arc<Self>, method: &str, params: Value) -> Result<Value, Error> {
        self.round(
            method,
            params,
            &Waiting { from: None, cancelled: &Default::default(), has_begun: Arc::default() },
        )
        .await
    }

    async fn exchange(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        waiting: Waiting<'_>,
    ) -> Result<Value, Error> {
        let outcome = self.rounds(method, params, &waiting).await;
        outcome.map_err(|error| match (error, waiting.has_begun.load(Relaxed)) {
            (Error::Answered(fault), false) if comes_before_any_work(&fault) => Error::Rejected(fault),
            (late @ (Error::Refused(_) | Error::Unsent(_)), true) => {
                Error::Lost(format!("in a later round, {late}"))
            }
            (error, _) => error,
        })
    }

    async fn rounds(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        waiting: &Waiting<'_>,
    ) -> Result<Value, Error> {
        let mut next = params.clone();
        for round in 0..MAX_ROUNDS {
            let mut result = self.round(method, next, waiting).await?;
            let Some(from) = waiting.from.filter(|_| result["resultType"] == "input_required") else {
                return Ok(result);
            };
            waiting.has_begun.store(true, Relaxed);
            next = params.clone();
            if let Some(state) = message::remove(&mut result, "requestState") {
                next["requestState"] = state;
            }
            let prepared = async {
                match result["inputRequests"].take() {
                    Value::Object(asked) if !asked.is_empty() => {
                        next["inputResponses"] = from.ask_all(asked).await?.into()
                    }
                    _ => sleep(Duration::from_millis((50 * round).min(1000).into())).await,
                }
                Ok(())
            };
            let prepared: Result<(), Fault> =
                waiting.cancelled.run_until_cancelled(prepared).await.ok_or_else(cancelled)?;
            prepared.map_err(|fault| Error::Lost(format!("it asked a question, and {}", fault.message)))?;
        }
        Err(Error::Lost(format!("it had not finished after {MAX_ROUNDS} rounds")))
    }

    /// When it is cancelled the server is told, and its answer is still taken for a moment: it may have finished already.
    async fn round(
        self: &Arc<Self>,
        method: &str,
        mut params: Value,
        waiting: &Waiting<'_>,
    ) -> Result<Value, Error> {
        let (end, ended) = oneshot::channel();
        let flight = Flight { from: waiting.from.cloned(), has_begun: waiting.has_begun.clone(), end };
        let id = self.flights.lock().add(flight);
        let _in_flight = InFlight(self, id);
        if waiting.from.is_some_and(|from| from.wants_progress()) {
            put_meta(&mut params, key::PROGRESS, id.into());
        }
        if self.is_modern() || method == "server/discover" {
            introduce(&mut params, waiting.from);
        }
        let request = message::request(id, method, params);
        let sent = async {
            match &self.wire {
                Wire::Pipes(lines) => {
                    lines.send(format!("{request}\n")).await.map_err(|_| Error::Unsent("it has ended".into()))
                }
                Wire::Http(remote) => remote.post(self, &request, Some(id)).await,
            }
        };
        let given_up = async {
            waiting.cancelled.cancelled().await;
            // Over HTTP since 2026-07-28, to hang up is to cancel.
            if !(self.is_modern() && matches!(self.wire, Wire::Http(_))) {
                self.tell(message::notice("notifications/cancelled", json!({"requestId": id}))).await;
                sleep(GRACE).await;
            }
        };
        tokio::select! {
            biased;
            Ok(outcome) = ended => outcome,
            Err(error) = sent => Err(error),
            () = self.closed.cancelled() => Err(Error::Lost("it ended before it had answered".into())),
            () = given_up => Err(cancelled()),
        }
    }
}

/// Since 2026-07-28 each request says who its client is. A legacy client would not know that revision's extensions.
fn introduce(params: &mut Value, from: Option<&Arc<Request>>) {
    let mut capabilities = from.map_or(json!({}), |from| from.greeting.capabilities.clone());
    if from.is_some_and(|from| !from.greeting.is_modern()) {
        ["tasks", "extensions"].into_iter().for_each(|name| drop(message::remove(&mut capabilities, name)));
    }
    put_meta(params, key::VERSION, MODERN.into());
    put_meta(params, key::CAPABILITIES, capabilities);
    put_meta(params, key::CLIENT, from.map_or_else(crate::mcp::own_info, |from| from.greeting.info.clone()));
    if let Some(level) = from.and_then(|from| from.log_level.clone()) {
        put_meta(params, key::LOG_LEVEL, level);
    }
}

fn comes_before_any_work(fault: &Fault) -> bool {
    let says = |word: &str| fault.message.to_lowercase().contains(word);
    match fault.code {
        // The official SDKs give this code for a tool's result too, if that does not fit its schema.
        Fault::INVALID_PARAMS => !["output", "result", "structured"].into_iter().any(says),
        Fault::PARSE | Fault::INVALID_REQUEST | Fault::NO_METHOD => true,
        Fault::HEADER_MISMATCH | Fault::NO_CAPABILITY | Fault::NO_VERSION | Fault::NEEDS_URL_VISIT => true,
        _ => false,
    }
}
