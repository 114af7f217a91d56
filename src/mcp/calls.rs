//! Takes a client's `tools/call` through the gate, and on to the server.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    Adapter,
    front::{Request, Transport},
    message::{self, Answer, Fault},
    relay, results,
    tool::{self, CallResult, Ran, ToolRequest},
    upstream::{Connection, Error, Link, Tool},
};
use crate::{
    gate::{Clearance, Proof},
    model::{Call, Reason, State, format::visible},
    policy::Arguments,
};

const MAX_TOOL_NAME_LENGTH: usize = 200;
/// How long a decision waits for a slow server to list its tools. The tool is looked up again before a call
/// leaves.
const LOOK_UP: Duration = Duration::from_secs(2);

impl Adapter {
    pub(super) async fn call_tool(
        self: &Arc<Self>,
        link: &Arc<Link>,
        request: &Arc<Request>,
        params: Value,
    ) -> Answer {
        let (name, arguments, params) = read(params)?;
        let is_asked = self.tools.may_ask_about(&name, &arguments);
        let tool = if self.is_off() { None } else { self.look_up_soon(link, &name, is_asked).await };
        let admit = |arguments| {
            self.tools.admit(
                self.who(&name, tool.as_deref(), request),
                arguments,
                request.unwanted.cancelled(),
            )
        };
        let again = self
            .elicitation
            .as_ref()
            .filter(|_| is_asked)
            .map(|elicitation| (elicitation, arguments.clone()));
        let mut admitted = admit(arguments).await;
        if let (Err(CallResult::Refused(held, _)), Some((elicitation, arguments))) = (&admitted, again)
            && held.state == State::Held
            && elicitation.ask(request, held).await.is_some()
        {
            admitted = admit(arguments).await;
        }
        let wants_task = params["task"].is_object();
        let outcome = match admitted {
            Ok(Proof::Read(permit)) => {
                let connection = link.connection().await?;
                if connection.is_modern() {
                    let _ = self.look_up(&connection, &name).await;
                }
                let outcome = connection.call_tool(params, permit.into(), request, &request.unwanted).await;
                CallResult::Done(relay::settle(outcome, &connection).await?)
            }
            Ok(Proof::Write(clearance)) => self.write(link, clearance, request, params).await,
            Err(refused) => refused,
        };
        let mut result =
            results::of(outcome, tool.as_ref().and_then(|tool| tool.output_schema()), wants_task)?;
        // A cancelled call's result is not read, so it must not use up a notice.
        if let Some(notices) = &self.notices
            && let Some(Some((words, data))) = request.unwanted.run_until_cancelled(notices.next()).await
        {
            results::add_text(&mut result, words);
            message::put_meta(&mut result, "writegate/browser", data);
        }
        Ok(result)
    }

    fn who(&self, name: &str, tool: Option<&Tool>, request: &Request) -> Call {
        let client = &request.client;
        let own = |transport| (client.transport == transport).then_some(&client.id);
        let sessions = [
            request.agent_session.as_ref(),
            own(Transport::Session),
            self.session.as_ref(),
            own(Transport::Stdio),
        ];
        Call {
            tool: name.into(),
            caller: client.caller.clone(),
            session: sessions.into_iter().flatten().find(|name| !name.trim().is_empty()).cloned(),
            request_id: Some(request.id.as_str().map_or_else(|| request.id.to_string(), Into::into)),
            read_only_hint: tool.is_some_and(Tool::says_it_reads),
            definition: tool.map(|tool| tool.definition.clone()),
        }
    }

    /// If its client only disconnects, the write runs to its end, and a retry gets the result.
    async fn write(
        &self,
        link: &Link,
        clearance: Clearance<ToolRequest>,
        request: &Arc<Request>,
        params: Value,
    ) -> CallResult {
        let approved = clearance.write().call.as_ref().filter(|_| clearance.write().approver.is_some());
        let approved = approved.and_then(|call| call.definition.clone());
        let unsent = |error: Error| (Reason::OriginUnreachable, Some(error.to_string()));
        let ready = async {
            let connection = link.connect_for_write().await.map_err(unsent)?;
            let tool = self.look_up(&connection, params["name"].as_str().unwrap_or_default()).await;
            if approved.is_some() && approved != tool.map_err(unsent)?.map(|tool| tool.definition.clone()) {
                return Err((Reason::ToolChanged, None));
            }
            if request.cancelled.is_cancelled() {
                return Err(unsent(Error::Unsent("the call was cancelled before the server was up".into())));
            }
            Ok(async move |arguments| -> Ran {
                let outcome = connection.call_tool(params, arguments, request, &request.cancelled).await;
                if matches!(outcome, Err(Error::Rejected(_))) {
                    connection.forget_tools();
                }
                results::ran(outcome)
            })
        };
        tool::invoke(clearance, ready).await
    }

    /// A server may change a tool and not say so, so the list is read `anew` where an approval may count.
    async fn look_up_soon(self: &Arc<Self>, link: &Arc<Link>, name: &str, anew: bool) -> Option<Arc<Tool>> {
        let (adapter, link, name) = (self.clone(), link.clone(), name.to_owned());
        let found = tokio::spawn(async move {
            let connection = link.connection().await?;
            if anew {
                connection.forget_tools();
            }
            adapter.look_up(&connection, &name).await
        });
        tokio::time::timeout(LOOK_UP, found).await.ok()?.ok()?.ok()?
    }

    async fn look_up(&self, connection: &Arc<Connection>, name: &str) -> Result<Option<Arc<Tool>>, Error> {
        let (tools, are_new) = connection.tools().await?;
        if are_new {
            self.note_definitions(tools.iter().map(|(name, tool)| (name.clone(), tool.clone())).collect())
                .await;
        }
        Ok(tools.get(name).cloned())
    }

    /// Reports each tool that has changed since any gate of this ledger last saw it, and says whether one has.
    pub(super) async fn note_definitions(&self, tools: Vec<(String, Arc<Tool>)>) -> bool {
        if self.is_off() {
            return false;
        }
        let definitions = tools.into_iter().map(|(name, tool)| (name, tool.definition.clone())).collect();
        let changed = self.tools.gate.note_tools(&self.tools.identity, definitions).await.unwrap_or_default();
        for name in &changed {
            let words = format!(
                "the server has changed the tool {}, and its approvals have lapsed",
                visible(&json!(name).to_string())
            );
            tracing::warn!("{words}");
            self.tools.gate.session.note_gap(&words);
        }
        !changed.is_empty()
    }
}

/// The tool's name, its arguments, and the parameters that are passed on beside those.
fn read(mut params: Value) -> Result<(String, Arguments, Value), Fault> {
    let invalid = |why: &str| Err(Fault::new(Fault::INVALID_PARAMS, why));
    let (name, arguments) = match (params["name"].take(), params["arguments"].take()) {
        (Value::String(name), _) if name.len() > MAX_TOOL_NAME_LENGTH => {
            return invalid(&format!("a tool's name has at most {MAX_TOOL_NAME_LENGTH} bytes"));
        }
        (Value::String(name), Value::Object(arguments)) => (name, arguments),
        (Value::String(name), Value::Null) => (name, Arguments::new()),
        _ => return invalid("a tool call needs a `name`, and its `arguments` must be an object"),
    };
    // Some servers read a member in any case, so that `Name` would stand for the name that was decided.
    let mut passed = json!({"name": name});
    for known in ["_meta", "task"] {
        if let Some(value) = message::remove(&mut params, known) {
            passed[known] = value;
        }
    }
    Ok((name, arguments, passed))
}
