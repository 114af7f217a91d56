//! One tool call, as the gate takes it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{
    Tools, check,
    key::{self, Key},
};
use crate::{
    body::{
        budget,
        cutter::{Cut, Cutter},
    },
    gate::{Objection, Payload, Purpose, Sender},
    ledger::Claim,
    model::{Action, Call, Mode, Reason, Source, Verdict},
    policy::{Arguments, Decision, Permitted, Request, ToolCall},
};

pub struct ToolRequest {
    who: Call,
    call: ToolCall,
    /// With its paths resolved, where a permit names them.
    pub(super) arguments: Arguments,
    /// Set if a `deny` rule or the permits refuse it.
    denial: Option<Objection>,
    server: String,
    resources: Vec<String>,
    window: Duration,
    replays: bool,
    retries_errors: bool,
    /// Derived only for a write that may run.
    pub(super) key: Arc<OnceLock<Key>>,
}

impl ToolRequest {
    /// Checking the permits looks at the disk, so it runs on a thread that may block.
    pub(super) async fn new(tools: &Tools, who: Call, arguments: Arguments) -> Self {
        let (rules, name) = (tools.gate.session.rules().clone(), tools.name.clone());
        let (server, window) = (tools.identity.clone(), tools.window);
        budget::blocking(move || {
            let (Permitted { arguments, resources }, denial) =
                match check(&rules, &who.caller, &who.tool, &arguments) {
                    Ok(permitted) => (permitted, None),
                    Err(denial) => (Permitted { arguments, resources: Vec::new() }, Some(denial)),
                };
            let call = ToolCall::new(&name, &who.tool, Some(&arguments));
            let (resources, key) =
                (resources.iter().map(|path| key::of_path(path)).collect(), Arc::default());
            // An old result of a tool that reads would be stale. The hint lets no call pass that the mode would not.
            let replays = !who.read_only_hint && rules.replays(&call.request());
            let retries_errors = who.read_only_hint || rules.retries_errors(&call.request());
            Self { who, call, arguments, denial, server, resources, window, replays, retries_errors, key }
        })
        .await
    }
}

impl Payload for ToolRequest {
    const WAITS_FOR_APPROVAL: bool = false;

    fn action(&self) -> Action<'_> {
        self.call.request().action
    }

    fn sender(&self) -> Sender<'_> {
        Sender::Known(Source::default())
    }

    fn size(&self) -> u64 {
        self.call.bytes().len() as u64
    }

    fn inspect<T>(&self, look: impl FnOnce(Request<'_>) -> T) -> T {
        look(self.call.request())
    }

    fn summarise(&mut self) -> Cut {
        Cutter::of(self.action().headers, &self.call.bytes()).finish(true)
    }

    fn objection(&self, decision: &Decision, mode: Mode) -> Option<Objection> {
        match &self.denial {
            Some(denial) => Some(denial.clone()),
            None if mode == Mode::Off => None,
            None if decision.kind.is_some() && self.who.session.is_none() => Some(Reason::NoSession.into()),
            None if decision.verdict != Verdict::Block && self.arguments.values().any(key::is_inexact) => {
                Some(Reason::InexactNumber.into())
            }
            None => None,
        }
    }

    async fn prepare(&mut self, purpose: Purpose) -> Result<(), Objection> {
        if purpose != Purpose::Report {
            let (server, who, arguments) = (self.server.clone(), self.who.clone(), self.arguments.clone());
            let _ = self.key.set(budget::blocking(move || Key::of(&server, &who, &arguments)).await);
        }
        Ok(())
    }

    fn call(&self) -> Option<&Call> {
        Some(&self.who)
    }

    fn claim(&self) -> Option<Claim> {
        let (Key { claim, scope, .. }, Self { window, replays, .. }) = (self.key.get()?, self);
        Some(Claim {
            key: claim.clone(),
            scope: scope.clone(),
            resources: self.resources.clone(),
            window: *window,
            replays: *replays,
            retries_errors: self.retries_errors,
        })
    }
}
