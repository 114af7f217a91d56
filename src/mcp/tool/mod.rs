//! Takes one call of a tool through the gate: permit, claim, invoke, receipt. It knows no protocol.

mod invoke;
mod key;
mod paths;
mod refusal;
mod request;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde_json::Value;

pub use self::{
    invoke::{Approved, Ran, invoke},
    key::canonical,
    paths::check_own_files,
    refusal::Refusal,
    request::ToolRequest,
};
use crate::{
    gate::{Admitted, Gate, Objection, Proof},
    model::{Call, Holder, Reason, State, Verdict},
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

pub enum CallResult {
    Done(Value),
    /// With the first result, unless that was not kept.
    Replayed(Refusal, Option<Value>),
    /// With the tool's own report of an error, if it made one.
    Refused(Refusal, Option<Value>),
    /// A made-up result, with the id of the write unless the call only reads.
    MadeUp(Value, Option<String>),
}

pub fn check_deny_rules(rules: &Rules, tool: &str, arguments: &Arguments) -> Result<(), Objection> {
    match rules.decide(&ToolCall::new("", tool, Some(arguments)).request(), Holder::Guard) {
        Decision { reason: reason @ Reason::DenyRule, rule, .. } => {
            Err(Objection { reason, rule, detail: None })
        }
        _ => Ok(()),
    }
}

/// Applies the `deny` rules and the permits, which hold in every mode.
pub fn check(rules: &Rules, caller: &str, tool: &str, arguments: &Arguments) -> Result<Permitted, Objection> {
    check_deny_rules(rules, tool, arguments)?;
    let permitted = (rules.permit(caller, tool, arguments, SystemTime::now(), &paths::resolve))
        .map_err(|cause| Objection { reason: Reason::NoPermit, rule: None, detail: Some(cause) })?;
    // A symbolic link may lead to a path that a rule denies.
    if permitted.arguments != *arguments {
        check_deny_rules(rules, tool, &permitted.arguments)?;
    }
    Ok(permitted)
}

impl Tools {
    /// Whether such a call may be put to a person.
    pub fn may_ask_about(&self, tool: &str, arguments: &Arguments) -> bool {
        let verdict =
            || self.gate.preview(&ToolCall::new(&self.name, tool, Some(arguments)).request()).verdict;
        self.gate.may_hold() && matches!(verdict(), Verdict::Ask | Verdict::Judge)
    }

    /// Returns the proof that the call may run, or what its caller gets instead. `gone` ends if the
    /// caller stops waiting for a duplicate that is running.
    pub async fn admit(
        &self,
        who: Call,
        arguments: Arguments,
        gone: impl Future<Output = ()>,
    ) -> Result<Proof<ToolRequest>, CallResult> {
        let (arrival, request) = (self.gate.arrive(), ToolRequest::new(self, who, arguments).await);
        let key = request.key.clone();
        match self.gate.admit(arrival, request, gone).await {
            Admitted::Allowed(proof) => Ok(proof),
            Admitted::Refused(write) if write.state == State::Replayed => {
                let result = self.gate.result_for(&write).await.and_then(|sealed| key.get()?.open(&sealed));
                Err(CallResult::Replayed(Refusal::of(*write), result))
            }
            Admitted::Refused(write) => Err(CallResult::Refused(Refusal::of(*write), None)),
            Admitted::MadeUp(made_up) => {
                let result = serde_json::from_slice(&made_up.answer.body).unwrap_or_default();
                Err(CallResult::MadeUp(result, made_up.write.map(|write| write.id)))
            }
            Admitted::RefusedRead(reason, cause) => {
                Err(CallResult::Refused(Refusal::unrecorded(reason, cause), None))
            }
        }
    }
}
