//! The gate as a library, in front of a program's own tools.
//!
//! Calls get what `writegate mcp` gives them: the policy, permits, one run for each write, receipts,
//! and a place in `writegate pending` and the console. The host's floor and policy apply.
//!
//! ```no_run
#![doc = include_str!("../docs/recipes/embed.rs")]
//! ```

use std::{net::Ipv4Addr, path::PathBuf, pin::Pin, sync::Arc, time::Duration};

use serde_json::{Map, Value};

use crate::{
    gate::Proof,
    ledger::Ledger,
    mcp::{
        tool,
        tool::{Approved, Ran, Refusal, Tools},
    },
    model,
    model::{Reason, Review, State},
    policy::Text,
    service::{
        control::Server,
        daemon::wire::{APPROVER, Open},
        settings,
        settings::Settings,
    },
    sys::home::Home,
};

type Approver = Box<dyn Fn(Value) -> Pin<Box<dyn Future<Output = Option<bool>> + Send>> + Send + Sync>;

/// Why a gate did not open.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// How a [`Gate`] is to be opened.
#[must_use]
pub struct Builder {
    name: String,
    home: Option<PathBuf>,
    mode: String,
    policy: Option<String>,
    approver: Option<Approver>,
}

/// One session of a gate. It needs a Tokio runtime.
pub struct Gate {
    server: Server,
    inner: Arc<Inner>,
}

struct Inner {
    tools: Tools,
    ledger: Ledger,
    approver: Option<Approver>,
}

/// One call of a tool. Calls that are equal in all four parts are duplicates.
#[derive(Clone, Debug)]
pub struct Call {
    who: model::Call,
    arguments: Map<String, Value>,
}

/// What became of a [`Call`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// The tool ran, and gave this.
    Ran(Value),
    /// A duplicate ran earlier and gave this, or `None` if that was not kept.
    Replayed(Option<Value>),
    /// The tool gave this error. If it was a write, its duplicates are refused until it is resolved.
    Failed(String),
    /// The tool was not run.
    #[non_exhaustive]
    Refused {
        /// The write's id, unless it was a read.
        id: Option<String>,
        /// A stable code, such as `rehearse`, `no_permit` or `approval_required`.
        reason: String,
        /// What happened and what to do next, for a model or a person.
        message: String,
    },
}

impl Call {
    /// `session` names one conversation of the `caller`.
    pub fn new(caller: &str, session: &str, tool: &str, arguments: Map<String, Value>) -> Self {
        let who = model::Call {
            tool: tool.into(),
            caller: caller.into(),
            session: Some(session.into()),
            ..Default::default()
        };
        Self { who, arguments }
    }
}

impl Builder {
    /// The folder of the ledger and keys, in place of `WRITEGATE_HOME`.
    pub fn home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// As on the command line. The default is `rehearse`.
    pub fn mode(self, mode: &str) -> Self {
        Self { mode: mode.into(), ..self }
    }

    /// The text of a policy file.
    pub fn policy(self, toml: &str) -> Self {
        Self { policy: Some(toml.into()), ..self }
    }

    /// Decides each held call, given as the masked JSON of a write: `Some(true)` approves,
    /// `Some(false)` denies, and `None` leaves it for a person.
    pub fn approver<R>(self, decide: impl Fn(Value) -> R + Send + Sync + 'static) -> Self
    where
        R: Future<Output = Option<bool>> + Send + 'static,
    {
        Self { approver: Some(Box::new(move |write| Box::pin(decide(write)))), ..self }
    }

    /// Opens the ledger, and the control API on a loopback port, by which the commands find the gate.
    pub async fn open(self) -> Result<Gate, Error> {
        fn failed(error: impl ToString) -> Error {
            Error(error.to_string())
        }
        let home = match self.home {
            Some(folder) => Home::open(&folder).map_err(failed)?,
            None => Home::locate().map_err(failed)?,
        };
        let settings = Settings::load_in(home).map_err(failed)?;
        let text = Text { name: "policy".into(), text: self.policy.unwrap_or_default() };
        let policy = settings::compile_policy(&text).map_err(failed)?;
        let mode = settings::mode(&self.mode).map_err(Error)?;
        let credentials = crate::credentials::Loaded::of(&policy).map_err(Error)?;
        let request =
            Open { mode, credentials, no_browser: true, ask_timeout: Some(3600), ..Open::default() };
        let server = Server::start(settings, (Ipv4Addr::LOCALHOST, 0).into(), false).await.map_err(failed)?;
        match server.daemon.open_for_tools(&request, policy, APPROVER, &[]).await {
            Ok((gate, _)) => {
                let tools = Tools {
                    gate,
                    identity: self.name.clone(),
                    name: self.name,
                    window: Duration::from_secs(600),
                };
                let inner = Inner { tools, ledger: server.daemon.ledger.clone(), approver: self.approver };
                Ok(Gate { server, inner: Arc::new(inner) })
            }
            Err(error) => {
                server.shut_down().await;
                Err(failed(error))
            }
        }
    }
}

impl Gate {
    /// `name` stands for the program's tools in the record, as a server's name does.
    pub fn builder(name: &str) -> Builder {
        Builder { name: name.into(), home: None, mode: "rehearse".into(), policy: None, approver: None }
    }

    /// Runs `tool` at most once, if the gate lets it. It must use the arguments that it is given,
    /// whose paths are resolved. The call goes on if this future is dropped.
    pub async fn call<R>(
        &self,
        call: Call,
        tool: impl FnOnce(Map<String, Value>) -> R + Send + 'static,
    ) -> Outcome
    where
        R: Future<Output = Result<Value, String>> + Send + 'static,
    {
        let task = tokio::spawn(self.inner.clone().call(call, tool));
        task.await.unwrap_or_else(|error| Outcome::Failed(error.to_string()))
    }

    /// Lets the calls in flight end, and closes the session.
    pub async fn close(self) {
        self.server.shut_down().await;
    }
}

impl Inner {
    async fn call<R>(self: Arc<Self>, call: Call, tool: impl FnOnce(Map<String, Value>) -> R) -> Outcome
    where
        R: Future<Output = Result<Value, String>>,
    {
        let mut tool = Some(tool);
        loop {
            let ready = async { tool.take().ok_or_else(String::new) };
            let outcome = match self
                .tools
                .admit(call.who.clone(), call.arguments.clone(), std::future::pending())
                .await
            {
                Ok(Proof::Read(permit)) => {
                    let result = async { ready.await?(Approved::from(permit).into_arguments()).await };
                    return result.await.map_or_else(Outcome::Failed, Outcome::Ran);
                }
                Ok(Proof::Write(clearance)) => {
                    let ready = async {
                        let tool = ready.await.map_err(|cause| (Reason::OriginUnreachable, Some(cause)))?;
                        Ok(|arguments: Approved| async {
                            tool(arguments.into_arguments())
                                .await
                                .map_or_else(|error| Ran::Failed(error.into()), Ran::Done)
                        })
                    };
                    tool::invoke(clearance, ready).await
                }
                Err(refused) => refused,
            };
            match outcome {
                tool::CallResult::Done(result) | tool::CallResult::MadeUp(result, _) => {
                    return Outcome::Ran(result);
                }
                tool::CallResult::Replayed(_, first) => return Outcome::Replayed(first),
                tool::CallResult::Refused(_, Some(Value::String(error))) => return Outcome::Failed(error),
                tool::CallResult::Refused(refusal, _) if refusal.state == State::Unknown => {
                    return Outcome::Failed(refusal.words());
                }
                // The next round makes the same call, which finds the approver's decision.
                tool::CallResult::Refused(held, _)
                    if held.state == State::Held && self.ask(&held).await.is_some() => {}
                tool::CallResult::Refused(refusal, _) => return Outcome::refused(&refusal),
            }
        }
    }

    /// `None` if the call is still held.
    async fn ask(&self, held: &Refusal) -> Option<()> {
        let write = held.write.as_ref()?;
        let approves = self.approver.as_ref()?(serde_json::to_value(write).ok()?).await?;
        let review = if approves { Review::Approve } else { Review::Deny };
        match self.ledger.review(write.id.clone(), None, review, self.tools.name.clone()).await {
            // Another approver, or a duplicate, may have been quicker.
            Ok(_) | Err(crate::ledger::Error::WrongState { .. }) => Some(()),
            Err(_) => None,
        }
    }
}

impl Outcome {
    fn refused(refusal: &Refusal) -> Self {
        Self::Refused {
            id: refusal.id().map(str::to_owned),
            reason: refusal.reason.to_string(),
            message: refusal.words(),
        }
    }
}
