//! Takes one call of a tool through the gate: permit, claim, invoke, receipt. It knows no protocol.

mod key;
mod paths;
mod refusal;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde_json::Value;

use self::key::Key;
pub use self::{paths::check_own_files, refusal::Refusal};
use crate::{
    body::cutter::Cutter,
    gate::{Arrival, Clearance, Gate, Ruling, SendOutcome},
    ledger::Claim,
    model,
    model::{Holder, Mode, Reason, State, Verdict},
    policy::{Arguments, Decision, Permitted, Rules, ToolCall},
};

/// One server's tools, behind one gate.
pub struct Tools {
    pub gate: Arc<Gate>,
    /// The server's name in the record.
    pub name: String,
    /// What tells this server from all others, in a call's key.
    pub identity: String,
    /// How long a duplicate gets the first result.
    pub window: Duration,
}

pub enum Ruled<'a> {
    /// A read, or mode `off`: to be sent with these arguments, and with no record.
    Pass(Arguments),
    Refused(Refusal),
    Write(Box<Pending<'a>>),
}

/// A write that may run, if the ledger agrees.
pub struct Pending<'a> {
    tools: &'a Tools,
    arrival: Arrival,
    ruling: Ruling,
    call: ToolCall,
    arguments: Arguments,
    key: Key,
}

/// What came of invoking a tool.
pub enum Ran {
    Done(Value),
    /// The tool's own report of an error.
    Failed(Value),
    /// There is proof that the call did not leave.
    Unsent(String),
    Lost(String),
}

pub enum CallResult {
    Done(Value),
    /// With the first result, unless that was not kept.
    Replayed(Refusal, Option<Value>),
    /// With the tool's own report of an error, if it made one.
    Refused(Refusal, Option<Value>),
}

/// Why a call is refused in every mode.
pub struct Denial {
    reason: Reason,
    rule: Option<Arc<str>>,
    cause: Option<String>,
}

impl std::fmt::Display for Denial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason.explain_with(self.cause.as_deref().or(self.rule.as_deref())))
    }
}

pub fn check_deny_rules(rules: &Rules, tool: &str, arguments: &Arguments) -> Result<(), Denial> {
    match rules.decide(&ToolCall::new("", tool, Some(arguments)).request(), Holder::Guard) {
        Decision { reason: reason @ Reason::DenyRule, rule, .. } => Err(Denial { reason, rule, cause: None }),
        _ => Ok(()),
    }
}

/// Applies the `deny` rules and the permits, which hold in every mode.
pub fn check(rules: &Rules, caller: &str, tool: &str, arguments: &Arguments) -> Result<Permitted, Denial> {
    check_deny_rules(rules, tool, arguments)?;
    let permitted = (rules.permit(caller, tool, arguments, SystemTime::now(), &paths::resolve))
        .map_err(|cause| Denial { reason: Reason::NoPermit, rule: None, cause: Some(cause) })?;
    // A symbolic link may lead to a path that a rule denies.
    if permitted.arguments != *arguments {
        check_deny_rules(rules, tool, &permitted.arguments)?;
    }
    Ok(permitted)
}

impl Tools {
    pub async fn rule(&self, who: model::Call, arguments: Arguments) -> Ruled<'_> {
        let (gate, rules) = (&self.gate, &self.gate.session.rules().clone());
        let mut arrival = gate.arrive();
        let (Permitted { arguments, resources }, refused) =
            match check(rules, &who.caller, &who.tool, &arguments) {
                Ok(permitted) => (permitted, None),
                Err(Denial { reason, rule, cause }) => {
                    arrival.detail = cause;
                    (Permitted { arguments, resources: Vec::new() }, Some((reason, rule)))
                }
            };
        let call = ToolCall::new(&self.name, &who.tool, Some(&arguments));
        let mut ruling = gate.decide(&mut arrival, &call.request(), None).await;
        let is_open = !matches!(ruling.decision.verdict, Verdict::Block) && rules.mode() != Mode::Off;
        let is_write = ruling.decision.kind.is_some() && rules.mode() != Mode::Off;
        ruling.decision = match refused {
            Some((reason, rule)) => Decision { rule, ..ruling.decision.refused(reason) },
            None if is_write && who.session.is_none() => ruling.decision.refused(Reason::NoSession),
            None if is_open && arguments.values().any(key::is_inexact) => {
                ruling.decision.refused(Reason::InexactNumber)
            }
            None => ruling.decision,
        };
        match ruling.decision.verdict {
            Verdict::Pass => Ruled::Pass(arguments),
            Verdict::Block if ruling.decision.kind.is_none() => {
                Ruled::Refused(Refusal::unrecorded(&ruling.decision, arrival.detail))
            }
            Verdict::Block => {
                arrival.call = Some(who);
                let action = call.request().action;
                let cut = Cutter::of(action.headers, &call.bytes()).finish(true);
                Ruled::Refused(Refusal::of(gate.block(arrival, &action, &cut, &ruling.decision).await))
            }
            _ => {
                let key = Key::of(&self.identity, &who, &arguments);
                arrival.claim = Some(self.claim(&key, &call, &resources));
                arrival.call = Some(who);
                Ruled::Write(Box::new(Pending { tools: self, arrival, ruling, call, arguments, key }))
            }
        }
    }

    fn claim(&self, key: &Key, call: &ToolCall, resources: &[PathBuf]) -> Claim {
        Claim {
            key: key.claim.clone(),
            scope: key.scope.clone(),
            resources: resources.iter().map(|path| key::of_path(path)).collect(),
            window: self.window,
            replays: self.gate.session.rules().replays(&call.request()),
            awaited: None,
        }
    }
}

impl Pending<'_> {
    /// `ready` gets the tool ready, and fails only if nothing has left. It is not begun unless the
    /// call is cleared. `gone` ends if the caller stops waiting for a duplicate.
    pub async fn run<F, R>(
        self,
        ready: impl Future<Output = Result<F, String>>,
        gone: impl Future<Output = ()>,
    ) -> CallResult
    where
        F: FnOnce(Arguments) -> R,
        R: Future<Output = Ran>,
    {
        let Self { tools: Tools { gate, .. }, arrival, ruling, call, arguments, key } = self;
        let action = call.request().action;
        let cut = Cutter::of(action.headers, &call.bytes()).finish(true);
        let clearance = match gate.admit(arrival, &action, &cut, ruling, gone).await {
            Ok(clearance) => clearance,
            Err(write) if write.state == State::Replayed => {
                let result = gate.result_for(&write).await.and_then(|sealed| key.open(&sealed));
                return CallResult::Replayed(Refusal::of(*write), result);
            }
            Err(write) => return CallResult::Refused(Refusal::of(*write), None),
        };
        let (outcome, result) = invoke(gate, &clearance, ready, arguments).await;
        let is_done = matches!(outcome, SendOutcome::Sent(_));
        if let Some(sealed) = result.as_ref().filter(|_| is_done).and_then(|result| key.seal(result)) {
            gate.keep_result(&clearance, sealed);
        }
        // Settled before it is answered, so that a retry always finds the outcome.
        let write = clearance.settle(outcome, None).await;
        match result {
            Some(result) if is_done => CallResult::Done(result),
            result => CallResult::Refused(Refusal::of(write), result),
        }
    }
}

async fn invoke<F, R>(
    gate: &Gate,
    clearance: &Clearance,
    ready: impl Future<Output = Result<F, String>>,
    arguments: Arguments,
) -> (SendOutcome, Option<Value>)
where
    F: FnOnce(Arguments) -> R,
    R: Future<Output = Ran>,
{
    let ended = &gate.session.ended;
    let unreachable = |cause| SendOutcome::NotSent(Reason::OriginUnreachable, Some(cause));
    let tool = match (ended.run_until_cancelled(ready).await, clearance.lease()) {
        (_, Err(outcome)) => return (outcome, None),
        (None, _) => return (SendOutcome::NotSent(Reason::SessionEnded, None), None),
        (Some(Err(cause)), _) => return (unreachable(cause), None),
        (Some(Ok(tool)), Ok(_)) => tool,
    };
    match ended.run_until_cancelled(tool(arguments)).await {
        Some(Ran::Done(result)) => (SendOutcome::Sent(None), Some(result)),
        Some(Ran::Failed(result)) => (SendOutcome::Failed, Some(result)),
        Some(Ran::Unsent(cause)) => (unreachable(cause), None),
        Some(Ran::Lost(cause)) => (SendOutcome::Unknown(cause), None),
        None => (SendOutcome::Unknown("the session ended first".into()), None),
    }
}
